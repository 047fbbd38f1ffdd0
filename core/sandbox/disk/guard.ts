import { GIB, KIB } from '../../../shared/limits.ts';
import type { Usage } from '../../system/own-disk.ts';
import { roomAt } from '../../system/space.ts';
import { report } from '../report.ts';
import { Account, type Guarded } from './account.ts';
import { minus, NOTHING, plus } from './use.ts';

/** The fastest that tasks are assumed to write and to make files. It sets how soon the next look must come. */
const PER_MS: Usage = { bytes: (4 * GIB) / 1000, files: 500 };
const MIN_WAIT_MS = 4;
const MAX_WAIT_MS = 250;
/** With many tasks the looks are further apart, so that they take at most about a tenth of the core's time. */
const MIN_WAIT_PER_TASK_MS = 0.1;
/** A task may grow while this share of what it holds is still spare. So the largest stops first, and others have room. */
const LEFT_FOR_OTHERS = 1 / 8;
/** What a task may add once it is short of room, and still count as not writing. */
const TRICKLE: Usage = { bytes: 256 * KIB, files: 16 };

/**
 * What must be spare for a task of this size to grow. A small one may use up to half of the reserve, so that it
 * outlives a large one whose files stay.
 */
const neededBy = (taken: number, reserve: number): number =>
  taken * LEFT_FOR_OTHERS - Math.max(reserve / 2 - 2 * taken, 0);

const KINDS = ['bytes', 'files'] as const;
type Kind = (typeof KINDS)[number];

/** Ends the tasks that pass their disk limits, or that would take the log's reserve of bytes or inodes. */
export class DiskGuard {
  private readonly path: string;
  private readonly accounts = new Set<Account>();
  private timer: NodeJS.Timeout | undefined;
  private free: Usage | undefined;
  private hasFailed = false;

  constructor(path: string) {
    this.path = path;
  }

  /** Watches a task that now takes `used`. Once it is stopped, its space counts as about to be freed. */
  watch(task: Guarded, used: Usage): { lookLast(): Promise<void>; end(): Promise<void> } {
    if (this.accounts.size === 0) this.free = undefined;
    const account = new Account(task, used, () => this.look());
    this.accounts.add(account);
    this.look();
    return {
      lookLast: () => account.countLast(),
      end: () => {
        this.accounts.delete(account);
        return account.counted();
      },
    };
  }

  private look(): void {
    clearTimeout(this.timer);
    if (this.accounts.size === 0) return;
    let waitMs = MAX_WAIT_MS;
    try {
      waitMs = Math.min(Math.max(this.enforce(), MIN_WAIT_MS), MAX_WAIT_MS);
      this.hasFailed = false;
    } catch (error) {
      if (!this.hasFailed) report("The disk's free space cannot be watched")(error);
      this.hasFailed = true;
    }
    this.timer = setTimeout(() => this.look(), Math.max(waitMs, this.accounts.size * MIN_WAIT_PER_TASK_MS)).unref();
  }

  /** Returns the milliseconds in which the next rule could be broken. */
  private enforce(): number {
    const room = roomAt(this.path);
    const free = { bytes: room.free, files: Math.min(room.freeFiles, Number.MAX_SAFE_INTEGER) };
    const reserve = { bytes: room.reserve, files: room.reserveFiles };
    const lost = minus(this.free ?? free, free);
    this.free = free;

    let [owedBytes, comingBack, marginMs] = [0, NOTHING, MAX_WAIT_MS];
    for (const account of this.accounts) {
      account.update({ bytes: Math.max(lost.bytes, 0), files: Math.max(lost.files, 0) });
      if (account.isStopped) comingBack = plus(comingBack, account.taken);
      owedBytes += account.owedBytes;
    }
    const spare = plus(minus(free, reserve), { ...comingBack, bytes: comingBack.bytes - owedBytes });
    const writing = [...this.accounts].filter(({ isStopped }) => !isStopped);
    // A stopped task's space takes a moment to come back, in which a second fast writer could use up the reserve.
    const mustWait = KINDS.some((kind) => comingBack[kind] > 0 && spare[kind] < comingBack[kind]);
    for (const account of writing) account.waitForRoom(mustWait, TRICKLE);
    if (mustWait) marginMs = 0;
    for (const kind of KINDS) {
      this.shareOut(kind, writing, spare[kind], reserve[kind]);
      for (const account of writing) {
        const beforeShort = spare[kind] - comingBack[kind] - neededBy(account.taken[kind], reserve[kind]);
        marginMs = Math.min(marginMs, Math.min(beforeShort, account.beforeLimit(kind)) / PER_MS[kind]);
      }
    }
    return marginMs;
  }

  /** Ends, largest first, the tasks that grow while they are short of room. */
  private shareOut(kind: Kind, accounts: Account[], spareNow: number, reserve: number): void {
    let spare = spareNow;
    // All trickles together must fit in what is left of the reserve.
    const trickle = Math.min(TRICKLE[kind], reserve / 16 / accounts.length);
    const isShort = (account: Account) => spare < neededBy(account.mayHaveTaken(kind), reserve);
    const grownBy = (account: Account) => Math.max(account.taken[kind] - account.calm[kind].taken, 0);
    const short = accounts.filter(isShort).sort((one, other) => other.taken[kind] - one.taken[kind]);
    const allGrown = short.reduce((sum, account) => sum + grownBy(account), 0);
    for (const account of accounts) {
      if (!isShort(account)) account.calm[kind] = { taken: account.mayHaveTaken(kind), spare };
    }
    for (const account of short) {
      if (account.isStopped || !isShort(account)) continue;
      const calm = account.calm[kind];
      if (!account.isExact) {
        if (calm.spare !== undefined || account.mayHaveTaken(kind) - calm.taken >= trickle) account.recountFrozen();
      } else if (calm.spare !== undefined && allGrown < (calm.spare - spare) / 2) {
        // Another program took the room, and what this task wrote until now did no harm.
        account.calm[kind] = { taken: account.taken[kind] };
      } else if (grownBy(account) >= trickle && spare < neededBy(account.taken[kind], reserve)) {
        // Its work is dropped only if the log would have next to no room, and this task's last writes are the cause.
        const left = spare + reserve;
        const isCause = grownBy(account) > Math.max(left, reserve / 16) / short.length;
        if (left < reserve / 4 && isCause) account.stop('reserve');
        else account.halt();
        if (account.isStopped) spare += account.taken[kind];
      } else {
        account.calm[kind] = { taken: Math.min(calm.taken, account.taken[kind]) };
      }
    }
  }
}
