// A frame is two 32-bit lengths, a JSON head and a body of raw bytes. The body passes through unparsed.
import { FRAME_BYTES } from '../limits.ts';

const PREFIX_BYTES = 8;
/** The most bytes that UTF-8 takes for one UTF-16 unit. */
const BYTES_PER_UNIT = 3;

export interface Frame {
  head: string;
  body: string | Buffer;
}

export function encodeFrames(frames: Frame[]): Buffer {
  let room = 0;
  for (const { head, body } of frames) room += PREFIX_BYTES + head.length * BYTES_PER_UNIT + Buffer.byteLength(body);
  const bytes = Buffer.allocUnsafe(room);
  let end = 0;
  for (const { head, body } of frames) {
    const headBytes = bytes.write(head, end + PREFIX_BYTES);
    const bodyStart = end + PREFIX_BYTES + headBytes;
    let bodyBytes = 0;
    if (body.length > 0)
      bodyBytes = typeof body === 'string' ? bytes.write(body, bodyStart) : body.copy(bytes, bodyStart);
    bytes.writeUInt32LE(headBytes, end);
    bytes.writeUInt32LE(bodyBytes, end + 4);
    end = bodyStart + bodyBytes;
  }
  return bytes.subarray(0, end);
}

/** Puts frames together from chunks that may end anywhere. */
export class FrameReader<Head> {
  private chunks: Buffer[] = [];
  private held = 0;
  /** Nothing is joined until this much is held, so that a large frame is copied once. */
  private needed = PREFIX_BYTES;
  private readonly onFrame: (head: Head, body: Buffer) => void;
  private readonly headLimitBytes: number;

  constructor(onFrame: (head: Head, body: Buffer) => void, headLimitBytes = FRAME_BYTES) {
    this.headLimitBytes = headLimitBytes;
    this.onFrame = onFrame;
  }

  /** Throws on bytes that are no frame; the stream is then beyond repair. */
  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.held += chunk.length;
    if (this.held < this.needed) return;
    const bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks, this.held);
    let start = 0;
    for (this.needed = PREFIX_BYTES; bytes.length - start >= PREFIX_BYTES; this.needed = PREFIX_BYTES) {
      const bodyStart = start + PREFIX_BYTES + bytes.readUInt32LE(start);
      const end = bodyStart + bytes.readUInt32LE(start + 4);
      this.needed = end - start;
      if (this.needed > FRAME_BYTES) throw new Error(`A frame of ${this.needed} bytes is over ${FRAME_BYTES}.`);
      if (bytes.readUInt32LE(start) > this.headLimitBytes)
        throw new Error(`The head of a frame is over ${this.headLimitBytes} bytes.`);
      if (end > bytes.length) break;
      this.onFrame(parseHead(bytes.toString('utf8', start + PREFIX_BYTES, bodyStart)), bytes.subarray(bodyStart, end));
      start = end;
    }
    this.held = bytes.length - start;
    this.chunks = this.held === 0 ? [] : [bytes.subarray(start)];
  }
}

function parseHead<Head>(text: string): Head {
  let head: Head;
  try {
    head = JSON.parse(text);
  } catch {
    // JSON.parse quotes its input, and a head may hold secrets.
    throw new Error('The head of a frame is not JSON.');
  }
  if (typeof head !== 'object' || head === null) throw new Error('The head of a frame is not an object.');
  return head;
}
