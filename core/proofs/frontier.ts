import type { Gap } from '../log/stored-log.ts';
import { type Hash, leafOfLine, nodeHash, rootOver, type Subtree, sizeOf, subtreesOf } from './merkle.ts';

/** The subtrees that stand for the lines of an archive that was taken away. */
export function subtreesOfGap({ first, last, subtrees }: Gap): Subtree[] {
  return subtreesOf([first - 1, last]).map((place, at) => ({ ...place, hash: subtrees[at] as Hash }));
}

/** The widest whole subtrees of a tree: all that it takes to know its root, and to add to it. */
export class Frontier {
  readonly peaks: Subtree[];
  private readonly made: ((subtree: Subtree) => void) | undefined;

  /** `made` is told of each subtree as it becomes whole, narrowest first. */
  constructor(peaks: Subtree[] = [], made?: (subtree: Subtree) => void) {
    this.peaks = [...peaks];
    this.made = made;
  }

  get size(): number {
    return sizeOf(this.peaks);
  }

  get root(): Hash {
    return rootOver(this.peaks.map(({ hash }) => hash));
  }

  addLine(line: Uint8Array): void {
    this.add({ start: this.size, width: 1, hash: leafOfLine(line) });
  }

  /** Adds the next subtree. If the tree ends inside it, it takes the place of that part. */
  add(subtree: Subtree): void {
    const { peaks } = this;
    while (this.size > subtree.start) peaks.pop();
    let right = subtree;
    this.made?.(right);
    while (peaks.at(-1)?.width === right.width) {
      const left = peaks.pop() as Subtree;
      right = { start: left.start, width: 2 * left.width, hash: nodeHash(left.hash, right.hash) };
      this.made?.(right);
    }
    peaks.push(right);
  }
}
