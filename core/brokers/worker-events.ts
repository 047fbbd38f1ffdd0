import { Refusal } from '../../shared/errors.ts';
import type { Request, WorkerEvent } from '../../shared/link/messages.ts';
import { KeyedLock } from '../../shared/semaphore.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import type { Observers } from '../observed/index.ts';
import type { Sandbox } from '../sandbox/types.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { chargeFor } from '../state/live-task.ts';
import { isMetered } from '../state/model-calls.ts';
import { eventSlot } from '../state/records.ts';
import { SKIM_ON_LOOP_BYTES, SMALL_JSON_BYTES } from '../system/json/skim.ts';
import { jobRunner } from '../system/threads.ts';
import type { Vault } from '../vault/vault.ts';
import { type checkAndOutline, checkedOutline, checkFields, checkText, splitEvents } from './check-fields.ts';
import type { Served } from './replies.ts';

type Append = Extract<Request, { op: 'append' }>;

interface Parts {
  journal: Journal;
  vault: Vault;
  taskLocks: KeyedLock;
  sandbox: Sandbox;
  observers: Observers;
}

const inThread = jobRunner<{ checkAndOutline: typeof checkAndOutline }>();

const typeAt = ({ type, types }: Append, at: number): WorkerEvent => types?.[at] ?? type;

/** A cost or a result tells of something that has happened, so the kill switch lets it through. */
const passesPause = ({ type }: Draft): boolean => type === 'cost' || type === 'tool.result';

const REPORTED = Buffer.from(',"reported":true');

/** Marks a worker's cost for a model that the box meters, so that it is not added twice. Returns whether it did. */
function markIfMetered(task: LiveTask, draft: Draft): boolean {
  const { model } = JSON.parse(draft.outline?.toString() ?? `{${draft.fields}}`);
  if (!isMetered(task.live.metered, model)) return false;
  draft.fields = Buffer.concat([draft.fields, REPORTED]);
  draft.outline &&= Buffer.concat([draft.outline.subarray(0, -1), REPORTED, Buffer.from('}')]);
  return true;
}

/** Logs what a broker forwards. The broker has scrubbed it, so once their shape is checked the bytes go through as they are. */
export class WorkerEvents {
  private readonly parts: Parts;
  /** Held from looking up a task's keys until their events are on disk, so that no key is written twice. */
  private readonly keyLocks = new KeyedLock();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  append(task: LiveTask, request: Append, body: Buffer): Promise<Served> {
    const { keys } = request;
    if (keys.length === 0) return this.write(task, request, body);
    const slots = keys.map((key, at) => eventSlot(typeAt(request, at), key));
    // A task's steps come in groups, one group at a time, so they all share one lock.
    const locks = new Set(slots.map((slot, at) => (typeAt(request, at) === 'task.step' ? 'steps' : slot)));
    return this.holding(task, [...locks].sort(), () => {
      const line = slots.map((slot) => task.live.keys.get(slot)).find((known) => known !== undefined);
      if (line !== undefined && !body.includes('\n')) return { outcome: { is: 'replayed' }, line };
      if (line !== undefined || new Set(slots).size < slots.length) {
        throw new Refusal('conflict', 'An event whose key was used before must come alone.');
      }
      if (request.withheldBytes === undefined) return this.write(task, request, body);
      task.quota.check(request.withheldBytes);
      return { outcome: { is: 'needsBody' } };
    });
  }

  /** Takes the locks from the list's end. If every list is sorted, no two requests can wait for each other. */
  private holding(task: LiveTask, locks: string[], job: () => Served | Promise<Served>): Promise<Served> {
    const lock = task.id + locks.pop();
    return this.keyLocks.run(lock, locks.length === 0 ? job : () => this.holding(task, locks, job));
  }

  private async write(task: LiveTask, request: Append, body: Buffer): Promise<Served> {
    const { version, masks } = request;
    const { journal, vault, taskLocks, sandbox, observers } = this.parts;
    const drafts: (Draft & { type: WorkerEvent })[] = splitEvents(body).map((fields, at) => ({
      type: typeAt(request, at),
      task: task.id,
      fields,
    }));
    if (body.length > SKIM_ON_LOOP_BYTES) {
      // First, so that what cannot fit costs the core nothing.
      task.quota.check(chargeFor(drafts));
      const outlines = await inThread(
        'checkAndOutline',
        drafts.map(({ type }) => type),
        body,
      );
      for (const [at, draft] of drafts.entries()) draft.outline = Buffer.from(outlines[at] as string);
    } else {
      checkText(body, 'between lines');
      for (const draft of drafts) {
        if (draft.fields.length <= SMALL_JSON_BYTES) checkFields(draft.type, draft.fields);
        else draft.outline = Buffer.from(checkedOutline(draft.type, draft.fields));
      }
    }
    // What the task did before a step is on disk before that step: its files, and what the box saw of it.
    if (!drafts.some(({ type }) => type === 'task.step')) observers.of(task).beforeEvent();
    else {
      const seen = observers.of(task).beforeStep();
      if (task.spec.worker !== 'external') await Promise.all([seen, sandbox.flush(task.id)]);
      else if (seen) await seen;
    }
    // If the task is ending, wait for its lock, which is held until the outcome is known. On a full disk the end can
    // fail, and the task then goes on.
    if (!task.isOpen) await taskLocks.run(task.id, () => {});
    if (drafts.every(passesPause)) task.checkOpen();
    else task.checkRunning();
    // Nothing waits between here and the append, so there is no moment in which a new secret could be logged.
    if (version !== vault.version) return { outcome: { is: 'stale' } };
    let isMarked = false;
    for (const draft of drafts) if (draft.type === 'cost' && markIfMetered(task, draft)) isMarked = true;
    const lines = await task.append(drafts);
    const { number, seq, at } = lines[0] as Line;
    journal.masks += masks;
    if (isMarked) return { outcome: { is: 'rewritten' }, line: number };
    return { outcome: { is: 'logged', seq, at }, body: lines.map(({ prev }) => prev).join('') };
  }
}
