import { Refusal } from '../../shared/errors.ts';
import type { Gap, StoredLog } from '../log/stored-log.ts';
import { subtreesOfGap } from './frontier.ts';
import { type Hash, nodeHash, type Range, rootOver, type Subtree, subtreesOf } from './merkle.ts';
import { type HashReader, isStored, type TreeFile } from './tree-file.ts';

/** The tree's file does not hold what was written to it. */
export class TreeDamaged extends Error {}

/** A hash lies among lines that were taken away, and the tree's file does not have it. */
export class HashGone extends Refusal {
  constructor({ first, last, file }: Gap) {
    super('not_found', `That proof needs lines ${first} to ${last}, which were taken away. Put ${file} back.`);
  }
}

/**
 * Reads the hashes of a tree whose peaks are known. Two halves count only if they give the hash above them, so a
 * damaged file never leads to a wrong proof or a wrong signature.
 */
export class CheckedHashes {
  private readonly read: HashReader;
  private readonly peaks: Subtree[];
  private readonly log: StoredLog;
  private readonly ofGaps: Map<string, Hash>;
  /** The last pair that was checked at each width. Proofs for lines in rising order need no more than that. */
  private readonly pairs = new Map<number, { start: number; halves: [Hash, Hash] }>();

  constructor(file: TreeFile, peaks: Subtree[], log: StoredLog) {
    this.read = file.reader();
    this.peaks = peaks;
    this.log = log;
    const ofGaps = log.gaps().flatMap(subtreesOfGap);
    this.ofGaps = new Map(ofGaps.map(({ start, width, hash }) => [`${start} ${width}`, hash]));
  }

  /** The root over a range, as `inclusionRanges` and `consistencyRanges` give them. Throws TreeDamaged or HashGone. */
  rootOf(range: Range): Hash {
    return rootOver(subtreesOf(range).map(({ start, width }) => this.checked(start, width)));
  }

  private checked(start: number, width: number): Hash {
    const pairStart = start - (start % (2 * width));
    let pair = this.pairs.get(width);
    if (pair?.start !== pairStart) {
      const peak = this.peaks.find((each) => each.start === start && each.width === width);
      if (peak) return peak.hash;
      pair = { start: pairStart, halves: this.checkedHalves(pairStart, 2 * width) };
      this.pairs.set(width, pair);
    }
    return pair.halves[start === pairStart ? 0 : 1];
  }

  private checkedHalves(start: number, width: number): [Hash, Hash] {
    const whole = this.checked(start, width);
    const halves = this.halves(start, width);
    if (nodeHash(...halves) === whole) return halves;
    const gap = this.log.gapAt(start + 1);
    if (gap && start + width <= gap.last) throw new HashGone(gap);
    throw new TreeDamaged(`its hashes of lines ${start + 1} to ${start + width} are wrong`);
  }

  private halves(start: number, width: number): [Hash, Hash] {
    return [this.stored(start, width / 2), this.stored(start + width / 2, width / 2)];
  }

  private stored(start: number, width: number): Hash {
    const ofGap = this.ofGaps.size > 0 && this.ofGaps.get(`${start} ${width}`);
    return ofGap || (isStored(width) ? this.read(start, width) : nodeHash(...this.halves(start, width)));
  }
}
