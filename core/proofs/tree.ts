import { KIB, MIB } from '../../shared/limits.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Gap, StoredLog } from '../log/stored-log.ts';
import { jobRunner } from '../system/threads.ts';
import { CheckedHashes, HashGone, TreeDamaged } from './checked-hashes.ts';
import { Frontier, subtreesOfGap } from './frontier.ts';
import { hashEntries, hashLines } from './jobs.ts';
import { type Hash, leafOfLine, type Range, type Subtree, sizeOf } from './merkle.ts';
import { RecentHashes } from './recent.ts';
import { isStored, TreeFile, writeHashes } from './tree-file.ts';

/** How much of the log is read in one turn of the event loop. */
const RUN_BYTES = MIB;
/** This little is hashed in less time than a thread takes to answer. */
const IN_PLACE_BYTES = { hashLines: 16 * KIB, hashEntries: 2 * KIB };
/** The most lines that a boot after a crash has to hash again. */
export const SAVE_AFTER_LINES = 100_000;

const jobs = { hashEntries, hashLines };
const inThread = jobRunner<typeof jobs>();

/** The Merkle tree over the log's lines. It follows the log only when it is told to, so no commit waits for it. */
export class Tree {
  readonly recent = new RecentHashes();
  private readonly file: TreeFile;
  private readonly log: StoredLog;
  private readonly damage: string;
  private readonly oneAtATime = new Semaphore(1);
  /**
   * Lines reach the thread through this shared buffer. Copies would pile up on both threads until the next collection.
   */
  private readonly shared = Buffer.from(new SharedArrayBuffer(RUN_BYTES));
  private frontier = new Frontier();
  private hashes: CheckedHashes | undefined;
  private savedSize: number;

  /** Goes on from the saved tree if that is of this log, with this `damage` accepted. Otherwise it starts empty. */
  constructor(path: string, log: StoredLog, damage: string) {
    this.file = new TreeFile(path);
    this.log = log;
    this.damage = damage;
    const saved = this.file.saved();
    if (saved?.damage === damage && this.isOfThisLog(saved.peaks)) this.moveTo(saved.peaks);
    this.savedSize = this.size;
  }

  /** How many lines it has taken in. */
  get size(): number {
    return this.frontier.size;
  }

  /** How many lines it has yet to read from the log, because their hashes are not at hand. */
  get linesToRead(): number {
    return Math.max(0, Math.min(this.recent.start, this.log.lines) - this.size);
  }

  /** Takes in some more lines, if the log has any. */
  grow(): Promise<void> {
    return this.oneAtATime.run(async () => {
      if (this.size >= this.log.lines) return;
      const gap = this.log.gapAt(this.size + 1);
      if (gap) this.addGap(gap);
      else await this.addLines();
      if (this.size - this.savedSize >= SAVE_AFTER_LINES) await this.saveNow();
    });
  }

  /** The roots over ranges of the log's lines. It first takes in those lines, and anew if its file is damaged. */
  async rootsOf(ranges: Range[]): Promise<Hash[]> {
    const end = Math.max(0, ...ranges.map((range) => range[1]));
    if (end > this.log.lines) throw new Error(`The log has no line ${end}.`);
    for (let isAnew = false; ; isAnew = true) {
      while (this.size < end) await this.grow();
      this.hashes ??= new CheckedHashes(this.file, this.frontier.peaks, this.log);
      const { hashes } = this;
      try {
        return ranges.map((range) => hashes.rootOf(range));
      } catch (error) {
        if (isAnew || !(error instanceof TreeDamaged)) throw error;
        await this.forget();
      }
    }
  }

  async rootAt(size: number): Promise<Hash> {
    return (await this.rootsOf([[0, size]]))[0] as Hash;
  }

  /** Starts again from the first line. The file keeps its hashes, since those of lines that are gone may be good. */
  forget(): Promise<void> {
    return this.oneAtATime.run(() => {
      this.moveTo([]);
      return this.saveNow();
    });
  }

  /** Spares the next boot the lines that were taken in. */
  async save(): Promise<void> {
    if (this.size !== this.savedSize) await this.oneAtATime.run(() => this.saveNow());
  }

  private async saveNow(): Promise<void> {
    await this.file.save({ peaks: this.frontier.peaks, damage: this.damage });
    this.savedSize = this.size;
  }

  /** Each line holds the hash of the one before, so the last stands for them all. */
  private isOfThisLog(peaks: Subtree[]): boolean {
    const size = sizeOf(peaks);
    if (size === 0 || size > this.log.lines || this.log.gapAt(size)) return false;
    try {
      return new CheckedHashes(this.file, peaks, this.log).rootOf([size - 1, size]) === leafOfLine(this.log.line(size));
    } catch (error) {
      if (error instanceof TreeDamaged || error instanceof HashGone) return false;
      throw error;
    }
  }

  private async addLines(): Promise<void> {
    const { peaks, size } = this.frontier;
    const entries = this.recent.following(size);
    const [job, bytes] = [entries ? 'hashEntries' : 'hashLines', entries ?? this.log.run(size, this.shared)] as const;
    const args = [this.file.fd, peaks, bytes] as const;
    this.moveTo(bytes.length <= IN_PLACE_BYTES[job] ? jobs[job](...args) : await inThread(job, ...args));
  }

  private addGap(gap: Gap): void {
    const made: Subtree[] = [];
    const frontier = new Frontier(this.frontier.peaks, (subtree) => isStored(subtree.width) && made.push(subtree));
    for (const subtree of subtreesOfGap(gap)) frontier.add(subtree);
    for (const { start, width, hash } of made) writeHashes(this.file.fd, start, width, Buffer.from(hash, 'base64'));
    this.moveTo(frontier.peaks);
  }

  private moveTo(peaks: Subtree[]): void {
    this.frontier = new Frontier(peaks);
    this.hashes = undefined;
  }
}
