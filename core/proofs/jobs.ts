import { Frontier } from './frontier.ts';
import { HASH_BYTES, type Hash, type Subtree } from './merkle.ts';
import { isStored } from './tree-file.ts';

const NEWLINE = 0x0a;

/** Adds whole lines, each with its newline, to a tree. Gives its new peaks, and the hashes for its file. */
export function hashLines(peaks: Subtree[], run: Uint8Array): { peaks: Subtree[]; hashes: Uint8Array } {
  const made: Hash[] = [];
  const frontier = new Frontier(peaks, ({ width, hash }) => isStored(width) && made.push(hash));
  const lines = Buffer.from(run.buffer, run.byteOffset, run.length);
  for (let start = 0, end = lines.indexOf(NEWLINE); end !== -1; end = lines.indexOf(NEWLINE, start)) {
    frontier.addLine(run.subarray(start, end));
    start = end + 1;
  }
  const hashes = Buffer.alloc(made.length * HASH_BYTES);
  for (const [at, hash] of made.entries()) hashes.write(hash, at * HASH_BYTES, 'base64');
  return { peaks: frontier.peaks, hashes };
}
