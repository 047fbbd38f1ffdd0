import { HASH_BYTES } from './merkle.ts';

/** The tree takes in this many in about ten milliseconds. */
const CHUNK_LINES = 8192;
/** 8 MiB in all. If the tree falls further behind, the oldest are dropped, and it reads their lines. */
const MOST_CHUNKS = 32;

interface Chunk {
  /** How many lines of the log come before it. */
  after: number;
  lines: number;
  hashes: Buffer;
}

/** The hashes of the latest lines, as the chain made them, so that the tree need not read and hash those lines again. */
export class RecentHashes {
  private chunks: Chunk[] = [];

  /** Takes the hashes, in hex, of the lines after line `after`, which must go on from those that it has. */
  add(after: number, hashes: string[]): void {
    let chunk = this.chunks.at(-1);
    if (!chunk || (chunk.lines + hashes.length) * HASH_BYTES > chunk.hashes.length) {
      chunk = { after, lines: 0, hashes: Buffer.allocUnsafeSlow(Math.max(CHUNK_LINES, hashes.length) * HASH_BYTES) };
      if (this.chunks.push(chunk) > MOST_CHUNKS) this.chunks.shift();
    }
    chunk.hashes.write(hashes.join(''), chunk.lines * HASH_BYTES, 'hex');
    chunk.lines += hashes.length;
  }

  /** How many lines come before the first that it has. */
  get start(): number {
    return this.chunks[0]?.after ?? Number.POSITIVE_INFINITY;
  }

  /** The hashes of some lines from the one after line `after` on, if it has that. Earlier chunks are let go. */
  following(after: number): Buffer | undefined {
    this.chunks = this.chunks.filter((chunk) => chunk.after + chunk.lines > after);
    const [chunk] = this.chunks;
    if (!chunk || chunk.after > after) return undefined;
    return chunk.hashes.subarray((after - chunk.after) * HASH_BYTES, chunk.lines * HASH_BYTES);
  }
}
