// The Merkle tree of RFC 6962, section 2.1. Its entry n is the SHA-256 of line n + 1.
import { hash } from 'node:crypto';
import { rangeSizes } from '../log/subtrees.ts';

/** In base64. Node makes a short string much sooner than a Buffer. */
export type Hash = string;

export const HASH_BYTES = 32;

/** The leaves from `start` up to, but not including, `end`. */
export type Range = [start: number, end: number];

/** The whole subtree of `width` leaves from leaf `start`. The width is a power of two, and divides the start. */
export interface Subtree {
  start: number;
  width: number;
  hash: Hash;
}

const EMPTY_ROOT = hash('sha256', '', 'base64');
const leafInput = Buffer.alloc(1 + HASH_BYTES, 0);
const nodeInput = Buffer.alloc(1 + 2 * HASH_BYTES, 1);

export const isHash = (text: unknown): text is Hash =>
  typeof text === 'string' && /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/.test(text);

/** `entry` is a line's SHA-256. */
function leafOfEntry(entry: Hash): Hash {
  leafInput.write(entry, 1, 'base64');
  return hash('sha256', leafInput, 'base64');
}

export const leafOfLine = (line: Uint8Array): Hash => leafOfEntry(hash('sha256', line, 'base64'));

export function nodeHash(left: Hash, right: Hash): Hash {
  nodeInput.write(left, 1, 'base64');
  nodeInput.write(right, 1 + HASH_BYTES, 'base64');
  return hash('sha256', nodeInput, 'base64');
}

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
