import type { ModelOutcomes } from '../../shared/link/model.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import type { Approvals } from '../calls/approvals.ts';
import { addCents } from '../state/ledger.ts';
import type { LiveTask } from '../state/live-task.ts';

/** So that a yes is worth asking for, however small the task's own cap. */
const LEAST_GRANT_CENTS = 100;

export type Capped = Extract<ModelOutcomes['modelCall'], { is: 'capped' }>;

const shown = (cents: number): string => `${Number(cents.toFixed(2))} cents`;

/**
 * Holds one task's model calls to its cap. The spend and the answers that raised the cap are all in the log, so a
 * restart changes nothing.
 */
export class Cap {
  private readonly task: LiveTask;
  private readonly parts: { approvals: Approvals; taskLocks: KeyedLock };
  /** Calls that wait for those in flight, oldest first. */
  private readonly waiting = new Set<() => void>();

  constructor(task: LiveTask, parts: Cap['parts']) {
    this.task = task;
    this.parts = parts;
  }

  /**
   * Resolves once a call may start, with its worst case set aside, to what frees that again; or to why it may not.
   * Rejects if the task is paused or ending, or once `withdrawn` aborts.
   */
  async admit(worstCents: number, withdrawn: AbortSignal): Promise<(() => void) | Capped> {
    const { task } = this;
    const { approvals } = this.parts;
    for (;;) {
      withdrawn.throwIfAborted();
      task.checkRunning();
      const { capCents, id } = this.standing();
      if (task.ledger.committed('models') < capCents) return this.hold(worstCents);
      if (task.ledger.spent('models') < capCents) await this.callEnded(withdrawn);
      else if (approvals.stateOf(id) === undefined) await this.ask(id, capCents);
      else if (approvals.stateOf(id) === 'denied') return this.capped(402, capCents, 'A person refused to raise it.');
      else if ((await approvals.outcome(id)) === 'pending') {
        return this.capped(429, capCents, `Try again once a person has allowed more with: boxlog approve ${id}`);
      }
    }
  }

  /** Counts a call's worst case against the cap until what it returns is called. */
  private hold(worstCents: number): () => void {
    const release = this.task.ledger.hold('models', worstCents);
    return () => {
      release();
      for (const wake of this.waiting) wake();
    };
  }

  private get grantCents(): number {
    return Math.max(this.task.spec.modelBudgetCents, LEAST_GRANT_CENTS);
  }

  /** The cap with all that was granted, and the id of the question that would raise it next. */
  private standing(): { capCents: number; id: string } {
    const idOf = (n: number): string => `${this.task.id}.budget.model:${n}`;
    let grants = 0;
    while (this.parts.approvals.stateOf(idOf(grants + 1)) === 'approved') grants++;
    return { capCents: addCents(this.task.spec.modelBudgetCents, grants * this.grantCents), id: idOf(grants + 1) };
  }

  private callEnded(withdrawn: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.waiting.delete(wake);
        withdrawn.removeEventListener('abort', wake);
        resolve();
      };
      this.waiting.add(wake);
      withdrawn.addEventListener('abort', wake);
    });
  }

  private ask(id: string, capCents: number): Promise<void> {
    const { task, grantCents } = this;
    const { approvals, taskLocks } = this.parts;
    return taskLocks.run(task.id, async () => {
      if (approvals.stateOf(id) !== undefined) return;
      task.checkRunning();
      const spent = shown(task.ledger.spent('models'));
      const question = `Allow ${shown(grantCents)} more for model calls? The task has spent ${spent}, and its cap is ${shown(capCents)}.`;
      await approvals.askOutsideQuota(task, { id, question, costCents: grantCents, from: 'box' });
    });
  }

  private capped(status: Capped['status'], capCents: number, next: string): Capped {
    const spent = shown(this.task.ledger.spent('models'));
    const error = `boxlog holds this task to a cap of ${shown(capCents)} for model calls, and it has spent ${spent}. ${next}`;
    return { is: 'capped', status, error };
  }
}
