import { Refusal } from '../../shared/errors.ts';
import type { Approval, EventOf } from '../../shared/events.ts';
import { sameContent } from '../../shared/fields.ts';
import { parseStored } from '../../shared/json/parse.ts';
import { PENDING_APPROVALS } from '../../shared/limits.ts';
import type { Request } from '../../shared/link/messages.ts';
import type { Who } from '../../shared/people.ts';
import { checkKey } from '../../shared/requests.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import { formatCents } from '../../shared/text.ts';
import { inForceButUnlogged, isDiskTrouble } from '../state/disk-trouble.ts';
import type { Journal, NewEvent } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Payload } from '../state/payload.ts';
import type { TaskRecord } from '../state/records.ts';
import type { Settings } from '../system/settings.ts';
import type { Vault } from '../vault/vault.ts';

export type Question = Omit<Approval, 'task' | 'state' | 'by'>;
/** `who` is absent where the box itself answers. */
type Answerer = { by: string; who?: Who };
type Words = Pick<Approval, 'question' | 'payee' | 'purpose'>;

/** The event, if any, that makes a started task `waiting` exactly while it has a pending approval. */
function stateFor({ state }: TaskRecord, pending: number): NewEvent[] {
  if (state === 'running' && pending > 0) return [['task.state', { state: 'waiting' }]];
  if (state === 'waiting' && pending === 0) return [['task.state', { state: 'running' }]];
  return [];
}

function asking(task: LiveTask, { id, ...question }: Question): NewEvent[] {
  const approval: Approval = { id, task: task.id, ...question, state: 'pending' };
  return [['approval.asked', { approval }], ...stateFor(task.record, task.live.pendingApprovals.size + 1)];
}

/** Questions for a person, and their answers. Both live in the log alone, so a restart loses neither. */
export class Approvals {
  private readonly journal: Journal;
  private readonly vault: Vault;
  private readonly taskLocks: KeyedLock;
  private readonly settings: Settings;
  /** Denials that are in force while the disk has no room for them: who gave each, by the approval's id. */
  private readonly heldDenials = new Map<string, Answerer>();

  constructor(parts: { journal: Journal; vault: Vault; taskLocks: KeyedLock; settings: Settings }) {
    this.journal = parts.journal;
    this.vault = parts.vault;
    this.taskLocks = parts.taskLocks;
    this.settings = parts.settings;
  }

  stateOf(id: string): Approval['state'] | undefined {
    const state = this.journal.state.approvals.get(id)?.state;
    return state === 'pending' && this.heldDenials.has(id) ? 'denied' : state;
  }

  /** As it stands now. Throws a 404 if there is none. */
  view(id: string): Approval {
    const record = this.journal.state.approvals.get(id);
    if (!record) throw new Refusal('not_found', 'There is no such approval. List them with: boxlog approvals');
    const { approval } = parseStored<EventOf<'approval.asked'>>(this.journal.line(record.line));
    const state = this.stateOf(id) ?? record.state;
    const view = { ...approval, state, by: record.by ?? this.heldDenials.get(id)?.by };
    if (state !== 'pending' || approval.spentCents === undefined) return view;
    // A person may read it long after it was asked, and the task goes on spending meanwhile.
    const nowSpentCents = this.taskOf(id)?.costCents ?? 0;
    return {
      ...view,
      question: `${approval.question} It has now spent ${formatCents(nowSpentCents)} in all.`,
      nowSpentCents,
    };
  }

  /** Logs a new question. The caller holds the task's lock. */
  async ask(task: LiveTask, question: Question): Promise<void> {
    if (task.live.pendingApprovals.size >= PENDING_APPROVALS) {
      throw new Refusal('too_many_pending', `The task has ${PENDING_APPROVALS} approvals pending; wait for an answer.`);
    }
    await task.append(task.drafts(...asking(task, question)));
  }

  /** As `ask`, for a question of the box's own that must be asked even when the task has used up its limits. */
  async askOutsideQuota(task: LiveTask, question: Question): Promise<void> {
    await this.journal.write(task.id, ...asking(task, question));
  }

  /** Resolves to the approval's state once it is answered or, with `limited`, once a request has waited long enough. */
  async outcome(id: string, limited = true): Promise<Approval['state'] | undefined> {
    await this.journal.until(() => this.stateOf(id) !== 'pending', limited ? this.settings.approvalWaitMs : undefined);
    return this.stateOf(id);
  }

  /** A task's own question: `POST /ask`. */
  async question(task: LiveTask, request: Extract<Request, { op: 'ask' }>, payload: Payload): Promise<object> {
    const { key, costCents } = request;
    const id = `${task.id}.task.${key}`;
    await this.taskLocks.run(task.id, async () => {
      const words: Words = JSON.parse(`{${payload.bytes}}`);
      payload.release();
      if (this.stateOf(id) === undefined) {
        task.checkRunning();
        checkKey(key, this.vault.scrubber);
        await this.ask(task, { id, ...words, costCents, from: 'task' });
        this.journal.masks += request.masks;
        return;
      }
      const { question, payee, purpose, costCents: asked } = this.view(id);
      if (asked !== costCents || !sameContent({ question, payee, purpose }, words, task.scrubber)) {
        throw new Refusal('conflict', 'This key was used for another question; use a new key.');
      }
    });
    const state = await this.outcome(id);
    return state === 'pending' ? { pending: true } : { approved: state === 'approved' };
  }

  /** Only the first answer counts. A denial that the disk has no room for is in force all the same, and rejects. */
  async answer(id: string, approved: boolean, who: Who): Promise<void> {
    const by = { by: who.approver ?? '', who };
    const { journal, taskLocks } = this;
    const record = this.taskOf(id);
    if (!record) return;
    await taskLocks.run(record.id, async () => {
      try {
        if (this.heldDenials.has(id)) await this.logHeldDenials(record);
        else await this.log(record, id, approved, by);
      } catch (error) {
        if (!isDiskTrouble(error) || (approved && !this.heldDenials.has(id))) throw error;
        if (!this.heldDenials.has(id)) {
          this.heldDenials.set(id, by);
          journal.wakeWaiters();
          void journal.retryUntilWritten(() => taskLocks.run(record.id, () => this.logHeldDenials(record)));
        }
        throw inForceButUnlogged('The denial', error);
      }
    });
  }

  /** For a caller that holds the task's lock, and is about to log what follows from a denial. */
  async logHeldDenials(record: TaskRecord): Promise<void> {
    for (const [id, by] of this.heldDenials) {
      if (this.taskOf(id) !== record) continue;
      await this.log(record, id, false, by);
      this.heldDenials.delete(id);
    }
  }

  /** The events that deny all that an ending task has pending. */
  closingEvents({ live }: LiveTask, by: string): NewEvent[] {
    return [...live.pendingApprovals].map((id) => [
      'approval.answered',
      { id, approved: false, ...(this.heldDenials.get(id) ?? { by }) },
    ]);
  }

  /** Denies a question that nothing waits for any more. */
  async withdraw(id: string): Promise<void> {
    const record = this.taskOf(id);
    if (!record) return;
    const deny = () => this.log(record, id, false, this.heldDenials.get(id) ?? { by: 'call ended' });
    await this.journal.retryUntilWritten(() => this.taskLocks.run(record.id, deny));
  }

  /** A crash can keep an approval's line and lose the change of state that was written with it. */
  reconcile({ record, live }: LiveTask): Promise<unknown> {
    const { journal } = this;
    return journal.retryUntilWritten(() =>
      this.taskLocks.run(record.id, () => journal.write(record.id, ...stateFor(record, live.pendingApprovals.size))),
    );
  }

  private taskOf(id: string): TaskRecord | undefined {
    const { approvals, tasks } = this.journal.state;
    return tasks.get(approvals.get(id)?.task ?? '');
  }

  private async log(record: TaskRecord, id: string, approved: boolean, by: Answerer): Promise<void> {
    if (this.journal.state.approvals.get(id)?.state !== 'pending') return;
    const left = (record.live?.pendingApprovals.size ?? 1) - 1;
    await this.journal.write(record.id, ['approval.answered', { id, approved, ...by }], ...stateFor(record, left));
  }
}
