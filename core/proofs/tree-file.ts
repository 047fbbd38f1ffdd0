import { hash } from 'node:crypto';
import fs from 'node:fs';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import { KIB } from '../../shared/limits.ts';
import { HASH_BYTES, type Hash, type Subtree } from './merkle.ts';

/** Where the tree ended when it was last saved. */
export interface SavedTree {
  peaks: Subtree[];
  /** The log's accepted damage at that time. Other damage means other lines. */
  damage: string;
}

const HEADER_BYTES = 8 * KIB;
const SUM_CHARS = 64;
/** Only the subtrees whose width is a power of this are stored, which takes 34 bytes a line where all would take 64. */
const FAN_OUT = 16;

/** The header's size is a multiple of this, and this of a hash's, so no hash lies on two pages. */
const PAGE_BYTES = 2 * KIB;
const CACHED_PAGES = 64;

export type HashReader = (start: number, width: number) => Hash;

const datasync = promisify(fs.fdatasync);

export function isStored(width: number): boolean {
  return width === 1 || (width % FAN_OUT === 0 && isStored(width / FAN_OUT));
}

/** How many hashes are stored for a tree of this size. */
export const storedBelow = (size: number): number => size && size + storedBelow(Math.floor(size / FAN_OUT));

/** Subtrees stand in the order in which they become whole, so the file only grows at its end. */
function positionOf(start: number, width: number): number {
  let before = storedBelow(start + width - 1);
  for (let narrower = 1; narrower < width; narrower *= FAN_OUT) before++;
  return HEADER_BYTES + before * HASH_BYTES;
}

function writeAt(fd: number, position: number, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(fd, bytes, done, bytes.length - done, position + done);
}

/** Any thread may call this. `hashes` are of this subtree and of the stored ones that became whole after it. */
export function writeHashes(fd: number, start: number, width: number, hashes: Buffer): void {
  writeAt(fd, positionOf(start, width), hashes);
}

/** The stored hashes of the tree. Any of them may be missing or wrong, so whoever reads one must check it. */
export class TreeFile {
  readonly fd: number;

  constructor(path: string) {
    this.fd = fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600);
  }

  /** For the hashes that are written by now. It keeps pages, since a proof needs many hashes that stand together. */
  reader(): HashReader {
    const pages = new LRUCache<number, Buffer>({
      max: CACHED_PAGES,
      memoMethod: (page) => this.bytesAt(page * PAGE_BYTES, PAGE_BYTES),
    });
    return (start, width) => {
      const position = positionOf(start, width);
      const at = position % PAGE_BYTES;
      return pages.memo(Math.floor(position / PAGE_BYTES)).toString('base64', at, at + HASH_BYTES);
    };
  }

  /** Undefined if it was never saved, or if that was cut off. */
  saved(): SavedTree | undefined {
    const header = this.bytesAt(0, HEADER_BYTES).toString('latin1');
    const json = header.slice(SUM_CHARS);
    return header.startsWith(hash('sha256', json)) ? JSON.parse(json) : undefined;
  }

  /** The header is written once the hashes are on disk. A crash that loses it costs only time. */
  async save(tree: SavedTree): Promise<void> {
    await datasync(this.fd);
    const json = JSON.stringify(tree).padEnd(HEADER_BYTES - SUM_CHARS);
    writeAt(this.fd, 0, Buffer.from(hash('sha256', json) + json));
  }

  private bytesAt(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length).fill(0);
    fs.readSync(this.fd, bytes, 0, length, position);
    return bytes;
  }
}
