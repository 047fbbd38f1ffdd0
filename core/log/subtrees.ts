// What an RFC 6962 tree needs to know of a run of lines, so that it can still be built once they are gone.
import { hash } from 'node:crypto';

const LEAF = Buffer.alloc(33, 0);
const NODE = Buffer.alloc(65, 1);

/** `entry` is a line's SHA-256. */
function leafHash(entry: Uint8Array): Buffer {
  LEAF.set(entry, 1);
  return hash('sha256', LEAF, 'buffer');
}

function nodeHash(left: Uint8Array, right: Uint8Array): Buffer {
  NODE.set(left, 1);
  NODE.set(right, 33);
  return hash('sha256', NODE, 'buffer');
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
  private readonly roots: { size: number; hash: Buffer }[] = [];
  private leaves: number;

  /** `before` is how many leaves stand to the left of the first. */
  constructor(before: number) {
    this.leaves = before;
  }

  /** Takes the next line's hash, in hex. */
  add(lineHash: string): void {
    const { roots } = this;
    let root = { size: 1, hash: leafHash(Buffer.from(lineHash, 'hex')) };
    this.leaves++;
    while (roots.at(-1)?.size === root.size && this.leaves % (root.size * 2) === 0) {
      root = { size: root.size * 2, hash: nodeHash(roots.pop()?.hash as Buffer, root.hash) };
    }
    roots.push(root);
  }

  toBase64(): string[] {
    return this.roots.map((root) => root.hash.toString('base64'));
  }
}
