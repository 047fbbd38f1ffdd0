import { hash } from 'node:crypto';
import { asBuffer } from '../system/json/jobs.ts';
import { HASH_BYTES, type Subtree, sizeOf, subtreesOf } from './merkle.ts';
import { isStored, storedBelow, writeHashes } from './tree-file.ts';

const NEWLINE = 0x0a;
const [LEFT, RIGHT] = [1, 1 + HASH_BYTES];

/** A digest is taken as one byte to a character, and copied by hand, since that takes the least time by far. */
function put(digest: string, into: Buffer, at: number): void {
  for (let byte = 0; byte < HASH_BYTES; byte++) into[at + byte] = digest.charCodeAt(byte);
}

/** Adds lines, given by their SHA-256s, to a tree and to its open file. Gives its new peaks. */
export function hashEntries(fd: number, peaks: Subtree[], entries: Uint8Array): Subtree[] {
  const before = sizeOf(peaks);
  const after = before + entries.length / HASH_BYTES;
  // Every line that is written passes through here, so it makes no object. At each height, a subtree waits for its
  // right neighbour in the very bytes that are then hashed.
  const leaf = Buffer.alloc(1 + HASH_BYTES, 0);
  const nodes = Array.from({ length: after.toString(2).length }, () => Buffer.alloc(1 + 2 * HASH_BYTES, 1));
  const isKept = nodes.map((_, height) => isStored(2 ** height));
  const nodeOf = (width: number) => nodes[width.toString(2).length - 1] as Buffer;
  for (const peak of peaks) nodeOf(peak.width).write(peak.hash, LEFT, 'base64');

  const made = Buffer.alloc((storedBelow(after) - storedBelow(before)) * HASH_BYTES);
  for (let at = 0, index = before, madeBytes = 0; index < after; index++) {
    for (let byte = 1; byte <= HASH_BYTES; byte++) leaf[byte] = entries[at++] as number;
    let digest = hash('sha256', leaf, 'binary');
    for (let height = 0, place = index; ; height++, place = (place - 1) / 2) {
      const node = nodes[height] as Buffer;
      if (isKept[height]) {
        put(digest, made, madeBytes);
        madeBytes += HASH_BYTES;
      }
      const isLeft = place % 2 === 0;
      put(digest, node, isLeft ? LEFT : RIGHT);
      if (isLeft) break;
      digest = hash('sha256', node, 'binary');
    }
  }
  writeHashes(fd, before, 1, made);
  return subtreesOf([0, after]).map((peak) => ({ ...peak, hash: nodeOf(peak.width).toString('base64', LEFT, RIGHT) }));
}

/** As `hashEntries`, for whole lines, each with its newline. */
export function hashLines(fd: number, peaks: Subtree[], run: Uint8Array): Subtree[] {
  const lines = asBuffer(run);
  let entries = '';
  for (let start = 0, end = lines.indexOf(NEWLINE); end !== -1; end = lines.indexOf(NEWLINE, start)) {
    entries += hash('sha256', run.subarray(start, end), 'binary');
    start = end + 1;
  }
  return hashEntries(fd, peaks, Buffer.from(entries, 'binary'));
}
