// The Merkle tree of RFC 6962, section 2.1. Its entry n is the SHA-256 of line n + 1.
import { hash } from 'node:crypto';
import { type Hash, leafHash, nodeHash, rangeSizes } from '../log/subtrees.ts';

// These stand in log/, since an archive's outline needs them too.
export { HASH_BYTES, type Hash, nodeHash } from '../log/subtrees.ts';

/** The leaves from `start` up to, but not including, `end`. */
export type Range = [start: number, end: number];

/** The whole subtree of `width` leaves from leaf `start`. The width is a power of two, and divides the start. */
export interface Subtree {
  start: number;
  width: number;
  hash: Hash;
}

const EMPTY_ROOT = hash('sha256', '', 'base64');

export const isHash = (text: unknown): text is Hash =>
  typeof text === 'string' && /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/.test(text);

export const leafOfLine = (line: Uint8Array): Hash => leafHash(hash('sha256', line));

/** How many leaves a tree has, given its subtrees from left to right. */
export function sizeOf(subtrees: Subtree[]): number {
  const last = subtrees.at(-1);
  return last ? last.start + last.width : 0;
}

/** The root over whole subtrees that stand side by side, widest first. */
export function rootOver(hashes: Hash[]): Hash {
  return hashes.length === 0 ? EMPTY_ROOT : hashes.reduceRight((right, left) => nodeHash(left, right));
}

/** The fewest whole subtrees that cover a range, from left to right. */
export function subtreesOf([from, end]: Range): Omit<Subtree, 'hash'>[] {
  let start = from;
  return rangeSizes(from, end).map((width) => {
    start += width;
    return { start: start - width, width };
  });
}

/** Where the tree over a range of two or more leaves divides. */
function middleOf(start: number, end: number): number {
  let width = 1;
  while (2 * width < end - start) width *= 2;
  return start + width;
}

/** The ranges whose roots prove that leaf `index` is among the first `size`, in the order of the proof. */
export function inclusionRanges(index: number, size: number): Range[] {
  const ranges: Range[] = [];
  for (let start = 0, end = size; end - start > 1; ) {
    const middle = middleOf(start, end);
    ranges.push(index < middle ? [middle, end] : [start, middle]);
    if (index < middle) end = middle;
    else start = middle;
  }
  return ranges.reverse();
}

/** The ranges whose roots prove that the first `to` leaves begin with the first `from`, in the order of the proof. */
export function consistencyRanges(from: number, to: number): Range[] {
  if (from === 0) return [];
  const ranges: Range[] = [];
  let [start, end] = [0, to];
  while (end !== from) {
    const middle = middleOf(start, end);
    ranges.push(from <= middle ? [middle, end] : [start, middle]);
    if (from <= middle) end = middle;
    else start = middle;
  }
  // From 0, this range is the old tree itself, whose root the verifier has.
  if (start > 0) ranges.push([start, end]);
  return ranges.reverse();
}

/** Whether `hashes` prove that `leaf` stands at `index` in the tree. */
export function isIncluded(leaf: Hash, index: number, hashes: Hash[], tree: { size: number; root: Hash }): boolean {
  const ranges = inclusionRanges(index, tree.size);
  if (index >= tree.size || hashes.length !== ranges.length) return false;
  const climb = (below: Hash, [start]: Range, at: number): Hash =>
    start > index ? nodeHash(below, hashes[at] as Hash) : nodeHash(hashes[at] as Hash, below);
  return ranges.reduce(climb, leaf) === tree.root;
}
