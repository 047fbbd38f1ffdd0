import { type KeyedLock, Semaphore } from '../../shared/semaphore.ts';
import { formatCents } from '../../shared/text.ts';
import { accountsFor } from '../policy/daily-limits.ts';
import type { Account } from '../state/daily.ts';
import type { LiveTask } from '../state/live-task.ts';
import { type Limit, type LimitParts, limitsOn } from './limits.ts';

/** A limit is spent, and a person has yet to answer (429) or has said no (402). */
export interface Capped {
  status: 402 | 429;
  /** For the task, and for its owner should it fail. */
  error: string;
  trouble: string;
}

type Release = () => void;

function describe({ raises, spentCents, limitCents }: Limit): string {
  const [spent, limit] = [formatCents(spentCents), formatCents(limitCents)];
  if (raises) return `${raises.limit} had spent ${spent} of its daily cap of ${limit} for ${raises.day}`;
  return `the task had spent ${spent} of its cap of ${limit} for model calls`;
}

function capped(status: Capped['status'], limit: Limit): Capped {
  const next = status === 402 ? 'A person refused to raise it.' : `Try again after: boxlog approve ${limit.id}`;
  const answer = status === 402 ? 'a person refused more' : 'nobody allowed more in time';
  const [what, where] = limit.raises
    ? [`the daily cap of ${limit.raises.limit}`, 'dailyCents in policy.json']
    : ['its cap on model spending', '--model-budget-cents'];
  return {
    status,
    error: `boxlog held this call back: ${describe(limit)}. ${next}`,
    trouble: `The task hit ${what}, and ${answer}. Raise the cap with ${where}.`,
  };
}

/** Lets one task's model calls start only while what is spent, and what those in flight may cost, is under each limit. */
export class Cap {
  private readonly task: LiveTask;
  private readonly parts: LimitParts & { taskLocks: KeyedLock };
  /** Only the oldest waiting call looks at the limits, so the end of a call is no more work for there being many. */
  private readonly queue = new Semaphore(1);

  constructor(task: LiveTask, parts: Cap['parts']) {
    this.task = task;
    this.parts = parts;
  }

  /**
   * Resolves once a call may start, with its worst case set aside, to what frees that again; or to why it may not.
   * Rejects if the task is paused or ending, or once `withdrawn` aborts.
   */
  async admit(upstream: string, worstCents: number, withdrawn: AbortSignal): Promise<Release | Capped> {
    const { approvals } = this.parts;
    const accounts = accountsFor(this.task.record, `upstream ${upstream}`);
    // A daily limit may have been raised meanwhile for another task, so the limits are looked at again after a wait.
    for (let waitedFor: string | undefined; ; ) {
      const spent = await this.queue.run(() => this.holdOrFindSpent(accounts, worstCents, withdrawn));
      if (typeof spent === 'function') return spent;
      const state = approvals.stateOf(spent.id);
      if (state === 'denied') return capped(402, spent);
      if (waitedFor === spent.id) return capped(429, spent);
      if (state === undefined) await this.ask(spent);
      await approvals.outcome(spent.id);
      waitedFor = spent.id;
    }
  }

  private async holdOrFindSpent(
    accounts: Account[],
    worstCents: number,
    withdrawn: AbortSignal,
  ): Promise<Release | Limit> {
    const { task, parts } = this;
    for (; ; await this.anyCallEnded(withdrawn)) {
      withdrawn.throwIfAborted();
      task.checkRunning();
      const limits = limitsOn(task, accounts, parts);
      const spent = limits.find(({ spentCents, limitCents }) => spentCents >= limitCents);
      if (spent) return spent;
      if (limits.some(({ committedCents, limitCents }) => committedCents >= limitCents)) continue;
      const releases = [task.ledger.hold('models', worstCents), parts.dailyLimits.hold(accounts, worstCents)];
      return () => {
        for (const release of releases) release();
      };
    }
  }

  /**
   * Resolves when any task's call ends, or `withdrawn` aborts. Every call sets its worst case aside in `dailyLimits`,
   * whose listeners therefore hear of each end.
   */
  private anyCallEnded(withdrawn: AbortSignal): Promise<void> {
    const { listeners } = this.parts.dailyLimits;
    return new Promise((resolve) => {
      const wake = (): void => {
        listeners.delete(wake);
        withdrawn.removeEventListener('abort', wake);
        resolve();
      };
      listeners.add(wake);
      withdrawn.addEventListener('abort', wake);
    });
  }

  private ask(limit: Limit): Promise<void> {
    const { task } = this;
    const { approvals, taskLocks } = this.parts;
    const { id, grantCents: costCents, raises } = limit;
    return taskLocks.run(task.id, async () => {
      if (approvals.stateOf(id) !== undefined) return;
      task.checkRunning();
      const question = `Allow ${formatCents(costCents)} more for model calls? When asked, ${describe(limit)}.`;
      const spentCents = task.record.costCents;
      await approvals.askOutsideQuota(task, { id, question, costCents, spentCents, raises, from: 'box' });
    });
  }
}
