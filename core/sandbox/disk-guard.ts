import { GIB, KIB, MIB } from '../../shared/limits.ts';
import { roomAt } from '../system/space.ts';

/** The fastest that tasks are assumed to write. It sets how soon the next look must come. */
const BYTES_PER_MS = (4 * GIB) / 1000;
const MIN_WAIT_MS = 4;
const MAX_WAIT_MS = 200;
/** A task is counted this often even if the disk's free space gives no cause: others may be freeing as it writes. */
const RECOUNT_MS = 5000;
/** Inside the reserve: the loss of space that starts a search, and the growth that makes a task the cause. */
const SEARCH_AFTER_BYTES = MIB;
const CULPRIT_BYTES = 256 * KIB;

export interface Guarded {
  limitBytes: number;
  measure(): Promise<number>;
  hold(held: boolean): void;
  stop(why: 'limit' | 'reserve'): void;
}

interface Account {
  usedBytes: number;
  /** All that the disk has lost since the count, which is the most that this task can have added. */
  lostBytes: number;
  countedAt: number;
  counting: boolean;
}

/** Whether a task's growth is most of what the disk has lost since its count. */
const explains = (grownBytes: number, { lostBytes }: Account) => grownBytes >= Math.max(lostBytes / 2, CULPRIT_BYTES);

/**
 * Holds tasks to their disk limits and out of the log's reserve. Counting a task's files is slow and asking the disk
 * for its free space is not, so the second decides when the first is needed.
 */
export class DiskGuard {
  private readonly path: string;
  private readonly accounts = new Map<Guarded, Account>();
  private timer: NodeJS.Timeout | undefined;
  private free = 0;
  private reserve = 0;
  private lostInReserve = 0;
  private searching = false;
  private searched = false;

  constructor(path: string) {
    this.path = path;
  }

  /** Watches a task that now takes `usedBytes`, until the result is called, which counts it a last time. */
  watch(task: Guarded, usedBytes: number): () => Promise<void> {
    this.look();
    const account = { usedBytes, lostBytes: 0, countedAt: performance.now(), counting: false };
    this.accounts.set(task, account);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.look(), MIN_WAIT_MS).unref();
    return async () => {
      this.look();
      const before = { ...account };
      this.accounts.delete(task);
      await this.count(task, account);
      if (this.free < this.reserve && explains(account.usedBytes - before.usedBytes, before)) task.stop('reserve');
    };
  }

  private look(): void {
    clearTimeout(this.timer);
    let room: ReturnType<typeof roomAt>;
    try {
      room = roomAt(this.path);
    } catch {
      // The home is gone, which the log reports.
      return;
    }
    const { free, reserve } = room;
    const lost = Math.max(this.free - free, 0);
    [this.free, this.reserve] = [free, reserve];
    if (free >= reserve) this.searched = false;
    if (this.accounts.size === 0) return;

    let margin = free - reserve;
    for (const [task, account] of this.accounts) {
      account.lostBytes += lost;
      const left = task.limitBytes - account.usedBytes - account.lostBytes;
      const due = left < 0 || (free >= reserve && performance.now() - account.countedAt > RECOUNT_MS);
      if (due && !account.counting) void this.count(task, account);
      margin = Math.min(margin, left);
    }
    this.lostInReserve = free < reserve ? this.lostInReserve + lost : 0;
    if (this.lostInReserve >= Math.min(SEARCH_AFTER_BYTES, free + 1) && !this.searching) void this.search();
    const wait = Math.min(Math.max(margin / BYTES_PER_MS, MIN_WAIT_MS), MAX_WAIT_MS);
    this.timer = setTimeout(() => this.look(), wait).unref();
  }

  private async count(task: Guarded, account: Account): Promise<void> {
    Object.assign(account, { counting: true, lostBytes: 0 });
    const started = performance.now();
    account.usedBytes = await task.measure().catch(() => account.usedBytes);
    // A task with many files waits longer for a count that nothing calls for.
    account.countedAt = performance.now() + 10 * (performance.now() - started);
    account.counting = false;
    if (account.usedBytes > task.limitBytes) task.stop('limit');
  }

  /**
   * Holds every task still, and stops the one that has grown most. The first search after the reserve was reached may
   * find growth that did no harm before another program filled the disk; later ones find only growth inside it.
   */
  private async search(): Promise<void> {
    const first = !this.searched;
    [this.searching, this.searched] = [true, true];
    for (const task of this.accounts.keys()) task.hold(true);
    const counts = await Promise.all(
      [...this.accounts].map(async ([task, account]) => {
        const before = { ...account };
        const usedBytes = await task.measure().catch(() => before.usedBytes);
        if (first) Object.assign(account, { usedBytes, lostBytes: 0 });
        if (usedBytes > task.limitBytes) task.stop('limit');
        const grown = usedBytes - before.usedBytes;
        return { task, grown, guilty: first ? explains(grown, before) : grown >= CULPRIT_BYTES };
      }),
    );
    const [culprit] = counts.filter(({ guilty }) => guilty).sort((one, other) => other.grown - one.grown);
    culprit?.task.stop('reserve');
    for (const { task } of counts) task.hold(false);
    this.lostInReserve = 0;
    this.searching = false;
  }
}
