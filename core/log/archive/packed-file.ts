// A gzip file that can be read from any point. Any gzip tool gives back exactly the bytes that were put in.
//
// | Gzip members        | Hold                                                                  |
// | ------------------- | --------------------------------------------------------------------- |
// | One for each block  | BLOCK_BYTES of the contents; the last may have fewer                  |
// | Empty ones          | In their "extra" fields, JSON with each block's size and with a label |
// | One more empty one  | The SHA-256 and the length of that JSON                               |
import { hash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { KIB, MIB } from '../../../shared/limits.ts';
import { type DiskFile, writeAll } from '../../system/disk.ts';

/** Unpacking one takes under a millisecond. Smaller ones would compress worse. */
export const BLOCK_BYTES = 256 * KIB;
/** Flushed this often, a large file never makes the log's own fsync wait long. */
const SYNC_EVERY_BYTES = 4 * MIB;
/** An "extra" field holds less than 64 KiB. */
const EXTRA_BYTES = 60_000;

/** RFC 1952's header with FEXTRA set, then room for XLEN, a subfield's id ("BX") and its length. */
const EMPTY_START = Buffer.from('1f8b08040000000000ff000042580000', 'hex');
/** An empty deflate block, and the checksum and size of nothing. */
const EMPTY_END = Buffer.from('03000000000000000000', 'hex');
const EMPTY_BYTES = EMPTY_START.length + EMPTY_END.length;
const SUM_BYTES = 32;
const FOOTER_BYTES = EMPTY_BYTES + SUM_BYTES + 4;

/** The file is not one that PackedWriter wrote. */
export class BadPacking extends Error {}

export interface Contents<Label> {
  label: Label;
  /** Where each block starts in the file, and where the last one ends. */
  offsets: number[];
  /** Tells this file from any other. */
  sum: string;
}

function emptyMember(extra: Buffer): Buffer {
  const member = Buffer.concat([EMPTY_START, extra, EMPTY_END]);
  member.writeUInt16LE(extra.length + 4, 10);
  member.writeUInt16LE(extra.length, 14);
  return member;
}

function trailerOf(json: Buffer): Buffer {
  const members: Buffer[] = [];
  for (let at = 0; at < json.length; at += EXTRA_BYTES) members.push(emptyMember(json.subarray(at, at + EXTRA_BYTES)));
  const footer = Buffer.concat([hash('sha256', json, 'buffer')], SUM_BYTES + 4);
  footer.writeUInt32LE(json.length, SUM_BYTES);
  return Buffer.concat([...members, emptyMember(footer)]);
}

export class PackedWriter {
  /** How many bytes it has been given. */
  bytes = 0;
  private readonly file: DiskFile;
  private readonly block = Buffer.allocUnsafe(BLOCK_BYTES);
  private readonly sizes: number[] = [];
  private position = 0;
  private syncedAt = 0;

  constructor(file: DiskFile) {
    this.file = file;
  }

  add(bytes: Buffer): void {
    for (let done = 0; done < bytes.length; ) {
      const count = bytes.copy(this.block, this.bytes % BLOCK_BYTES, done);
      done += count;
      this.bytes += count;
      if (this.bytes % BLOCK_BYTES === 0) this.pack(this.block);
    }
  }

  async syncIfDue(): Promise<void> {
    if (this.position - this.syncedAt < SYNC_EVERY_BYTES) return;
    this.syncedAt = this.position;
    await this.file.sync();
  }

  /** Resolves to the file's `sum` once all of it is on disk. */
  async finish(label: object): Promise<string> {
    if (this.bytes % BLOCK_BYTES > 0) this.pack(this.block.subarray(0, this.bytes % BLOCK_BYTES));
    const json = Buffer.from(JSON.stringify({ label, sizes: this.sizes }));
    writeAll(this.file, trailerOf(json), this.position);
    await this.file.sync();
    return hash('sha256', json);
  }

  private pack(block: Buffer): void {
    const member = gzipSync(block);
    // The original lines are about to be deleted, so each block is checked to unpack to the same bytes.
    if (!gunzipSync(member).equals(block)) throw new Error('A compressed block did not unpack to the same bytes.');
    writeAll(this.file, member, this.position);
    this.position += member.length;
    this.sizes.push(member.length);
  }
}

function readEnd(file: DiskFile, length: number): Buffer {
  const start = file.size() - length;
  if (start < 0) throw new BadPacking('it is cut short');
  const bytes = Buffer.alloc(length);
  file.read(bytes, start);
  return bytes;
}

/** The `sum` that the file claims, which takes one small read. */
export function readSum(file: DiskFile): string {
  return readEnd(file, FOOTER_BYTES).toString('hex', EMPTY_START.length, EMPTY_START.length + SUM_BYTES);
}

export function readContents<Label>(file: DiskFile): Contents<Label> {
  const footer = readEnd(file, FOOTER_BYTES);
  const notOurs = new BadPacking('it does not end as the box wrote it, so it was cut short, changed or packed anew');
  const extra = footer.subarray(EMPTY_START.length, -EMPTY_END.length);
  if (!emptyMember(extra).equals(footer)) throw notOurs;
  const length = extra.readUInt32LE(SUM_BYTES);
  const trailer = readEnd(file, length + Math.ceil(length / EXTRA_BYTES) * EMPTY_BYTES + FOOTER_BYTES);
  const json = Buffer.alloc(length);
  for (let part = 0; part * EXTRA_BYTES < length; part++) {
    const from = part * (EXTRA_BYTES + EMPTY_BYTES) + EMPTY_START.length;
    trailer.copy(json, part * EXTRA_BYTES, from, from + EXTRA_BYTES);
  }
  if (!trailerOf(json).equals(trailer)) throw notOurs;
  const { label, sizes }: { label: Label; sizes: number[] } = JSON.parse(json.toString());
  const offsets = [0];
  for (const size of sizes) offsets.push((offsets.at(-1) as number) + size);
  if (offsets.at(-1) !== file.size() - trailer.length) throw new BadPacking('bytes were added to it or taken from it');
  return { label, offsets, sum: hash('sha256', json) };
}

export function readBlock(file: DiskFile, offsets: number[], index: number): Buffer {
  const start = offsets[index] as number;
  const member = Buffer.alloc((offsets[index + 1] as number) - start);
  file.read(member, start);
  try {
    return gunzipSync(member, { chunkSize: BLOCK_BYTES + 1, maxOutputLength: BLOCK_BYTES });
  } catch {
    throw new BadPacking(`the block at its byte ${start} does not unpack`);
  }
}
