import { Frontier } from './frontier.ts';
import type { Hash, Subtree } from './merkle.ts';
import { isStored, writeHashes } from './tree-file.ts';

const NEWLINE = 0x0a;

/** Adds whole lines, each with its newline, to a tree and to its open file. Gives its new peaks. */
export function hashLines(fd: number, peaks: Subtree[], run: Uint8Array): Subtree[] {
  const made: Hash[] = [];
  const frontier = new Frontier(peaks, ({ width, hash }) => isStored(width) && made.push(hash));
  const { size } = frontier;
  const lines = Buffer.from(run.buffer, run.byteOffset, run.length);
  for (let start = 0, end = lines.indexOf(NEWLINE); end !== -1; end = lines.indexOf(NEWLINE, start)) {
    frontier.addLine(run.subarray(start, end));
    start = end + 1;
  }
  writeHashes(fd, size, 1, made);
  return frontier.peaks;
}
