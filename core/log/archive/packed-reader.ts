import { LRUCache } from 'lru-cache';
import type { Disk, DiskFile } from '../../system/disk.ts';
import { BadPacking, BLOCK_BYTES, type Contents, readBlock, readContents, readSum } from './packed-file.ts';

/** The message names the file, and says what to do. */
export class ArchiveDamaged extends Error {}

const CACHED_BLOCKS = 24;

/** By the file's sum and the block's number. */
const blocks = new LRUCache<string, Buffer>({ max: CACHED_BLOCKS });

/** Reads a packed file. It holds no descriptor, so deleting the file frees its space at once. */
export class PackedReader<Label> {
  readonly path: string;
  private readonly disk: Disk;
  private readonly advice: string;
  private sum: string | undefined;
  private known: Contents<Label> | undefined;

  /** Without a `sum`, the file that is first found at `path` is the right one. */
  constructor(disk: Disk, path: string, advice: string, sum?: string) {
    this.disk = disk;
    this.path = path;
    this.advice = advice;
    this.sum = sum;
  }

  get contents(): Contents<Label> {
    return this.known ?? this.withFile((file) => this.load(file));
  }

  /** Throws ArchiveDamaged unless the file ends as the right one does. */
  checkEnd(): void {
    this.withFile(() => {});
  }

  /** Reads and checks every block. */
  checkAll(): void {
    const { offsets } = this.contents;
    this.withFile((file) => {
      for (let index = 0; index < offsets.length - 1; index++) readBlock(file, offsets, index);
    });
  }

  /** As DiskFile's, on the unpacked contents. */
  read(into: Buffer, position: number): number {
    const { offsets, sum } = this.contents;
    let filled = 0;
    for (let index = Math.floor(position / BLOCK_BYTES); filled < into.length && index < offsets.length - 1; index++) {
      let block = blocks.get(`${sum} ${index}`);
      if (!block) {
        block = this.withFile((file) => readBlock(file, offsets, index));
        blocks.set(`${sum} ${index}`, block);
      }
      filled += block.subarray(position + filled - index * BLOCK_BYTES).copy(into, filled);
    }
    return filled;
  }

  private load(file: DiskFile): Contents<Label> {
    this.known = readContents<Label>(file);
    this.sum = this.known.sum;
    return this.known;
  }

  private withFile<T>(use: (file: DiskFile) => T): T {
    const file = this.disk.open(this.path, 'read');
    try {
      if (this.sum !== undefined && readSum(file) !== this.sum) {
        // If the file is not whole, this throws, and says so.
        readContents(file);
        throw new ArchiveDamaged(`${this.path} is from another log. ${this.advice}`);
      }
      return use(file);
    } catch (error) {
      if (!(error instanceof BadPacking)) throw error;
      throw new ArchiveDamaged(`${this.path} is damaged: ${error.message}. ${this.advice}`);
    } finally {
      file.close();
    }
  }
}
