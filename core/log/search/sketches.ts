// A sketch tells which grams a run of lines has, so that a search can pass over most of the log without reading it.
// cache/sketches has one for each block of the log. A sketch only ever rules lines out, and one that is absent or fails
// its checksum rules out none, so whatever is wrong with the file costs only time.
import { crc32 } from 'node:zlib';
import { KIB } from '../../../shared/limits.ts';
import { lineTail } from '../../../shared/line.ts';
import { type DiskFile, writeAll } from '../../system/disk.ts';
import type { LogFile } from '../log-file.ts';
import { hashGram } from './grams.ts';

/** The sketch for a block is of the lines that start in it. */
const BLOCK_BYTES = 256 * KIB;
/** A bit for each gram's hash; then where the lines start and end, as doubles; then the checksum. */
const BITS_BYTES = 2 ** 16 / 8;
const SUM_AT = BITS_BYTES + 16;
const RECORD_BYTES = SUM_AT + 4;

/** A search does not look at `prev`, and its hashes would set most of the bits. */
const PREV = Buffer.from(',"prev":"');
const PREV_BYTES = lineTail('0'.repeat(64)).length;

export interface SketchFile {
  path: string;
  /** The index's salt, so that sketches count only for the log that they were made of. */
  salt: number;
}

export type Ranges = [from: number, to: number][];

const blockOf = (position: number): number => Math.floor(position / BLOCK_BYTES);
const sumOf = (record: Buffer, salt: number): number => crc32(record.subarray(0, SUM_AT), salt);

export const hasGram = (bits: Buffer, gram: number): boolean =>
  ((bits[gram >>> 3] as number) & (1 << (gram & 7))) !== 0;

function readRecord(
  file: DiskFile,
  block: number,
  salt: number,
  record: Buffer,
): [from: number, to: number] | undefined {
  const isWhole = file.read(record, block * RECORD_BYTES) === RECORD_BYTES;
  if (!isWhole || record.readUInt32LE(SUM_AT) !== sumOf(record, salt)) return undefined;
  return [record.readDoubleLE(BITS_BYTES), record.readDoubleLE(BITS_BYTES + 8)];
}

/** Drops the sketches of lines after the log's first so many bytes, which a restore may have replaced. */
export function cutSketches(file: DiskFile, salt: number, logBytes: number): void {
  const record = Buffer.allocUnsafe(RECORD_BYTES);
  let count = Math.min(Math.floor(file.size() / RECORD_BYTES), blockOf(logBytes));
  while (count > 0 && (readRecord(file, count - 1, salt, record)?.[1] ?? Number.POSITIVE_INFINITY) > logBytes) count--;
  file.truncate(count * RECORD_BYTES);
}

/** What is left of a range of whole lines, without those whose sketch does not pass. */
export function narrow(file: DiskFile, salt: number, [from, to]: Ranges[0], passes: (bits: Buffer) => boolean): Ranges {
  const record = Buffer.allocUnsafe(RECORD_BYTES);
  const left: Ranges = [];
  let at = from;
  for (let block = blockOf(from); block <= blockOf(to - 1); block++) {
    const lines = readRecord(file, block, salt, record);
    if (!lines || lines[1] <= at || lines[0] >= to || passes(record)) continue;
    if (lines[0] > at) left.push([at, lines[0]]);
    at = lines[1];
  }
  return at < to ? [...left, [at, to]] : left;
}

function mark(seen: Uint8Array, line: Buffer): void {
  const prevAt = line.length - PREV_BYTES;
  const hasPrev = prevAt > 0 && PREV.compare(line, prevAt, prevAt + PREV.length) === 0;
  const isHash = hasPrev && /^\w{64}"\}$/.test(line.toString('latin1', prevAt + PREV.length));
  let gram = 0;
  for (let at = 0, end = isHash ? prevAt : line.length; at < end; at++) {
    gram = (gram >>> 8) | ((line[at] as number) << 24);
    seen[hashGram(gram)] = 1;
  }
}

/** Adds the sketches that the file lacks, for the log up to byte `end`. Pauses after each megabyte. */
export async function extendSketches(file: DiskFile, salt: number, log: LogFile, end: number): Promise<void> {
  const record = Buffer.alloc(RECORD_BYTES);
  const count = Math.floor(file.size() / RECORD_BYTES);
  let from = (count > 0 && readRecord(file, count - 1, salt, record)?.[1]) || 0;
  if (from === 0) file.truncate(0);
  let at = from;
  const seen = new Uint8Array(BITS_BYTES * 8);

  function finish(): void {
    record.fill(0);
    for (let gram = 0; gram < seen.length; gram++) {
      record[gram >>> 3] = (record[gram >>> 3] as number) | ((seen[gram] as number) << (gram & 7));
    }
    record.writeDoubleLE(from, BITS_BYTES);
    record.writeDoubleLE(at, BITS_BYTES + 8);
    record.writeUInt32LE(sumOf(record, salt), SUM_AT);
    writeAll(file, record, blockOf(from) * RECORD_BYTES);
    seen.fill(0);
    from = at;
  }

  for (const part of log.walk(from, end)) {
    if (Array.isArray(part)) {
      for (const line of part) {
        mark(seen, line);
        at += line.length + 1;
        if (blockOf(at) > blockOf(from)) finish();
      }
    } else {
      finish();
      from = at = part.label.end.bytes;
    }
    await new Promise(setImmediate);
  }
}
