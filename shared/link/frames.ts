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
  /** Room for the whole of an unfinished frame, or for its lengths, so that a large frame is held only once. */
  private unfinished: Buffer | undefined;
  private held = 0;
  private readonly onFrame: (head: Head, body: Buffer) => void;
  private readonly headLimitBytes: number;

  constructor(onFrame: (head: Head, body: Buffer) => void, headLimitBytes = FRAME_BYTES) {
    this.headLimitBytes = headLimitBytes;
    this.onFrame = onFrame;
  }

  /** Throws on bytes that are no frame; the stream is then beyond repair. */
  push(chunk: Buffer): void {
    let from = 0;
    while (this.unfinished) {
      const { unfinished } = this;
      const copied = chunk.copy(unfinished, this.held, from);
      from += copied;
      this.held += copied;
      if (this.held < unfinished.length) return;
      this.unfinished = undefined;
      this.read(unfinished, 0);
    }
    this.read(chunk, from);
  }

  private read(bytes: Buffer, from: number): void {
    for (let start = from, needed = 0; start < bytes.length; start += needed) {
      needed = bytes.length - start < PREFIX_BYTES ? PREFIX_BYTES : this.lengthAt(bytes, start);
      if (start + needed > bytes.length) {
        this.unfinished = Buffer.allocUnsafe(needed);
        this.held = bytes.copy(this.unfinished, 0, start);
        return;
      }
      const bodyStart = start + PREFIX_BYTES + bytes.readUInt32LE(start);
      const head = parseHead<Head>(bytes.toString('utf8', start + PREFIX_BYTES, bodyStart));
      this.onFrame(head, bytes.subarray(bodyStart, start + needed));
    }
  }

  private lengthAt(bytes: Buffer, start: number): number {
    const headBytes = bytes.readUInt32LE(start);
    const length = PREFIX_BYTES + headBytes + bytes.readUInt32LE(start + 4);
    if (length > FRAME_BYTES) throw new Error(`A frame of ${length} bytes is over ${FRAME_BYTES}.`);
    if (headBytes > this.headLimitBytes) throw new Error(`The head of a frame is over ${this.headLimitBytes} bytes.`);
    return length;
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
