import { FRAME_BYTES, MIB } from '../../shared/limits.ts';
import type { Readable } from '../system/disk.ts';

const CHUNK_BYTES = MIB;
/** More than any line that the box writes. */
export const LONGEST_LINE_BYTES = 2 * FRAME_BYTES;
const NEWLINE = 0x0a;

/** Where the last complete line before `end` ends, with its newline; 0 if there is none. */
export function endOfLastLine(file: Readable, end: number): number {
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES / 16);
  for (let stop = end; stop > 0; stop -= chunk.length) {
    const start = Math.max(0, stop - chunk.length);
    const count = file.read(chunk.subarray(0, stop - start), start);
    const newline = chunk.subarray(0, count).lastIndexOf(NEWLINE);
    if (newline !== -1) return start + newline + 1;
  }
  return 0;
}

export function readBytes(file: Readable, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  if (file.read(bytes, position) < length) {
    throw new Error(`The log ends before byte ${position + length}: it was cut short while it was being read.`);
  }
  return bytes;
}

/**
 * Whole lines between two line boundaries, with their newlines, as many at a time as fit `into`. A longer line gets a
 * buffer of its own. Memory is reused, so each run is good only until the next is asked for.
 */
export function* scanRuns(file: Readable, from: number, to: number, into?: Buffer): Generator<Buffer> {
  let buffer = into ?? Buffer.allocUnsafe(Math.min(CHUNK_BYTES, to - from));
  for (let position = from; position < to; ) {
    const wanted = Math.min(buffer.length, to - position);
    const chunk = buffer.subarray(0, file.read(buffer.subarray(0, wanted), position));
    const length = chunk.lastIndexOf(NEWLINE) + 1;
    if (length > 0) yield chunk.subarray(0, length);
    else if (position + chunk.length < to && chunk.length === wanted) buffer = Buffer.allocUnsafe(buffer.length * 2);
    else throw new Error(`The log has no line that ends at byte ${to}: it was changed while it was being read.`);
    position += length;
  }
}

/** As `scanRuns`, with each run split into lines without their newlines. */
export function* scanLines(file: Readable, from: number, to: number): Generator<Buffer[]> {
  for (const run of scanRuns(file, from, to)) {
    const lines: Buffer[] = [];
    for (let start = 0, end = 0; start < run.length; start = end + 1) {
      end = run.indexOf(NEWLINE, start);
      lines.push(run.subarray(start, end));
    }
    yield lines;
  }
}

/** The line whose newline is the byte before `end`. */
export function lineEndingAt(file: Readable, end: number): Buffer {
  const start = endOfLastLine(file, end - 1);
  return readBytes(file, start, end - 1 - start);
}

/** Undefined if the file has no complete line. */
export function firstLine(file: Readable): Buffer | undefined {
  for (let length = CHUNK_BYTES / 256; ; length *= 4) {
    const start = Buffer.allocUnsafe(length);
    const count = file.read(start, 0);
    const newline = start.subarray(0, count).indexOf(NEWLINE);
    if (newline !== -1) return start.subarray(0, newline);
    if (count < length || length > LONGEST_LINE_BYTES) return undefined;
  }
}
