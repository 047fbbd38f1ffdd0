// What an RFC 6962 tree needs to know of a run of lines, so that it can still be built once they are gone.
import { hash } from 'node:crypto';

/** In base64. Node makes a short string much sooner than a Buffer. */
export type Hash = string;

export const HASH_BYTES = 32;

const leafInput = Buffer.alloc(1 + HASH_BYTES, 0);
const nodeInput = Buffer.alloc(1 + 2 * HASH_BYTES, 1);

/** Takes a line's SHA-256, in hex. */
export function leafHash(lineHash: string): Hash {
  leafInput.write(lineHash, 1, 'hex');
  return hash('sha256', leafInput, 'base64');
}

export function nodeHash(left: Hash, right: Hash): Hash {
  nodeInput.write(left, 1, 'base64');
  nodeInput.write(right, 1 + HASH_BYTES, 'base64');
  return hash('sha256', nodeInput, 'base64');
}

/** The sizes of the largest perfect subtrees that cover the leaves from `from` up to `to`, from left to right. */
export function rangeSizes(from: number, to: number): number[] {
  const sizes: number[] = [];
  for (let at = from; at < to; at += sizes.at(-1) as number) {
    let size = 1;
    while (at % (size * 2) === 0 && at + size * 2 <= to) size *= 2;
    sizes.push(size);
  }
  return sizes;
}

/** Collects the roots of the subtrees that `rangeSizes` describes. */
export class Subtrees {
  private readonly roots: { size: number; hash: Hash }[] = [];
  private leaves: number;

  /** `before` is how many leaves stand to the left of the first. */
  constructor(before: number) {
    this.leaves = before;
  }

  /** Takes the next line's hash, in hex. */
  add(lineHash: string): void {
    const { roots } = this;
    let root = { size: 1, hash: leafHash(lineHash) };
    this.leaves++;
    while (roots.at(-1)?.size === root.size && this.leaves % (root.size * 2) === 0) {
      root = { size: root.size * 2, hash: nodeHash(roots.pop()?.hash as Hash, root.hash) };
    }
    roots.push(root);
  }

  toBase64(): Hash[] {
    return this.roots.map((root) => root.hash);
  }
}
