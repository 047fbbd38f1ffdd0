import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../../../shared/limits.ts';
import type { Usage } from '../../system/own-disk.ts';
import { report } from '../report.ts';
import { exceeds, NOTHING, plus } from './use.ts';

/** Plain folders are counted this often even if the free space gives no cause: others may be freeing as it writes. */
const RECOUNT_MS = 5000;
const RETRY_MS = 1000;
/** What the disk may lose during the count of a task that may be past its limit, before that task is frozen. */
const LOST_IN_A_COUNT: Usage = { bytes: 16 * MIB, files: 512 };

export type Breach = 'bytes' | 'files' | 'reserve';

/** What a task's own disk says of itself. */
export interface Reading {
  used: Usage;
  /** What it takes of the box's disk, or will once it is written out. */
  takenBytes: number;
  /** The part of that which the box's disk does not know of yet. */
  owedBytes: number;
}

export interface Guarded {
  /** With what it was given. */
  limit: Usage;
  /** False if its files are only scratch, which the next prune would remove. */
  hasWork: boolean;
  /** A task's own disk is read at once. Plain folders are counted, which takes long. */
  gauge: { read(): Reading } | { count(): Promise<Usage> };
  hold(held: boolean): void;
  /** Ends the task, and drops its files. */
  stop(why: Breach): void;
  /** Ends the task, and leaves its files. */
  halt(): void;
}

/** What the guard knows of one task. */
export class Account {
  /** What it takes of the box's disk, as last read or counted. */
  taken: Usage;
  owedBytes = 0;
  /** Whether `taken` is true of this moment. */
  isExact = false;
  isStopped = false;
  /**
   * The mark from which its growth is measured once it is short of room: the most that it had taken when it last had
   * room, and what was spare then. The guard drops `spare` once it has judged the task against it.
   */
  readonly calm: Record<keyof Usage, { taken: number; spare?: number }>;
  private readonly task: Guarded;
  private readonly look: () => void;
  private used: Usage;
  /** All that the disk has lost since the last count began, which is the most that this task can have added. */
  private lost = NOTHING;
  private counting: { done: Promise<void>; lost: Usage } | undefined;
  /** The most that it had taken when the box began to wait for a stopped task's space. */
  private beforeWait: Usage | undefined;
  private readonly heldFor = new Set<'count' | 'room'>();
  private isJustCounted = true;
  private countAgainAt = performance.now() + RECOUNT_MS;

  constructor(task: Guarded, used: Usage, look: () => void) {
    [this.task, this.used, this.look] = [task, used, look];
    this.taken = 'read' in task.gauge ? { bytes: task.gauge.read().takenBytes, files: 0 } : used;
    this.calm = { bytes: { taken: this.taken.bytes }, files: { taken: this.taken.files } };
  }

  mayHaveTaken(kind: keyof Usage): number {
    return this.taken[kind] + this.lost[kind];
  }

  /** How much more it may add before it is past its limit. */
  beforeLimit(kind: keyof Usage): number {
    return this.task.limit[kind] - this.used[kind] - this.lost[kind];
  }

  stop(why: Breach): void {
    if (!this.isStopped) this.task.stop(why);
    this.isStopped = true;
  }

  /** Ends it for want of room. If its files stay, it is watched as before, since it may still write as it dies. */
  halt(): void {
    if (this.task.hasWork) this.task.halt();
    else this.stop('reserve');
  }

  /** Brings the figures up to date, given what the box's disk has lost since the last call, and enforces the limit. */
  update(lost: Usage): void {
    const { gauge, limit } = this.task;
    if (this.isStopped) return;
    if ('read' in gauge) {
      const { used, takenBytes, owedBytes } = gauge.read();
      Object.assign(this, { used, owedBytes, taken: { bytes: takenBytes, files: 0 }, isExact: true });
    } else {
      this.lost = plus(this.lost, lost);
      [this.isExact, this.isJustCounted] = [this.isJustCounted, false];
      if (this.counting) this.counting.lost = plus(this.counting.lost, lost);
      const mayBeOver = exceeds(plus(this.used, this.lost), limit);
      if (!this.isExact && (mayBeOver || performance.now() > this.countAgainAt))
        this.recount(mayBeOver ? LOST_IN_A_COUNT : undefined);
    }
    if (exceeds(this.used, limit)) this.stop(this.used.bytes > limit.bytes ? 'bytes' : 'files');
  }

  /** Starts a count, unless one is under way. If the disk loses more than `allowed` meanwhile, the task is frozen. */
  recount(allowed?: Usage): void {
    const { gauge } = this.task;
    if (!('count' in gauge)) return;
    this.counting ??= { done: this.count(gauge), lost: NOTHING };
    if (allowed && exceeds(this.counting.lost, allowed)) this.hold('count', true);
  }

  /** Freezes the task until it has been counted. */
  recountFrozen(): void {
    this.recount();
    this.hold('count', true);
  }

  /** While `mustWait`, freezes the task if it adds more than `trickle`. */
  waitForRoom(mustWait: boolean, trickle: Usage): void {
    const most = plus(this.taken, this.lost);
    this.beforeWait = mustWait ? (this.beforeWait ?? most) : undefined;
    this.hold('room', this.beforeWait !== undefined && exceeds(most, plus(this.beforeWait, trickle)));
  }

  /** Judges the task once more, now that its processes are gone. */
  async countLast(): Promise<void> {
    await this.counted();
    if (!this.isStopped) this.recount();
    await this.counted();
    this.look();
  }

  /** Resolves once the count that is under way is over. */
  async counted(): Promise<void> {
    await this.counting?.done;
  }

  private hold(why: 'count' | 'room', held: boolean): void {
    if (held === this.heldFor.has(why)) return;
    if (held) this.heldFor.add(why);
    else this.heldFor.delete(why);
    this.task.hold(this.heldFor.size > 0);
  }

  private async count(gauge: { count(): Promise<Usage> }): Promise<void> {
    const began = performance.now();
    try {
      this.used = await gauge.count();
      // A tree too deep to count has no size to give back.
      if (Number.isFinite(this.used.bytes)) this.taken = this.used;
      [this.lost, this.isJustCounted] = [this.counting?.lost ?? NOTHING, true];
    } catch (error) {
      // The old figures stand, and all that the disk loses is still counted as this task's.
      report("A task's files could not be counted")(error);
      await sleep(RETRY_MS);
    }
    // Counting many files takes long, so the routine counts of such a task come further apart.
    this.countAgainAt = performance.now() + RECOUNT_MS + 10 * (performance.now() - began);
    this.counting = undefined;
    this.look();
    this.hold('count', false);
  }
}
