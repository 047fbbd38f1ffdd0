import { parseJson } from '../../shared/json/parse.ts';
import { BATCH_STEPS, BLOCKED_EVENTS, BLOCKED_REPEAT_MS } from '../../shared/limits.ts';
import type { Request } from '../../shared/link/messages.ts';
import { checkKey } from '../../shared/requests.ts';
import { KeyedLock } from '../../shared/semaphore.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import type { Sandbox } from '../sandbox/types.ts';
import type { Journal, NewEvent } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { chargeFor } from '../state/live-task.ts';
import { isMetered } from '../state/model-calls.ts';
import { eventSlot } from '../state/reducer.ts';
import type { Vault } from '../vault/vault.ts';
import { BrokenBroker, checkFields, checkText } from './checks.ts';
import type { Served } from './replies.ts';

type Append = Extract<Request, { op: 'append' }>;

const NEWLINE = 0x0a;

function split(body: Buffer, type: string, task: string): Draft[] {
  const drafts: Draft[] = [];
  let start = 0;
  for (let end = body.indexOf(NEWLINE); end !== -1; end = body.indexOf(NEWLINE, start)) {
    if (drafts.push({ type, task, fields: body.subarray(start, end) }) >= BATCH_STEPS)
      throw new BrokenBroker('it sent too long a batch');
    start = end + 1;
  }
  drafts.push({ type, task, fields: start === 0 ? body : body.subarray(start) });
  return drafts;
}

const REPORTED = Buffer.from(',"reported":true');

/** Marks a worker's cost for a model that the box meters, so that it is not added twice. Returns whether it did. */
function markIfMetered(task: LiveTask, draft: Draft): boolean {
  const { model } = JSON.parse(`{${draft.fields}}`);
  if (!isMetered(task.live.metered, model)) return false;
  draft.fields = Buffer.concat([draft.fields, REPORTED]);
  return true;
}

/** Logs what a broker forwards. The broker has scrubbed it, so once their shape is checked the bytes go through as they are. */
export class WorkerEvents {
  private readonly journal: Journal;
  private readonly vault: Vault;
  private readonly taskLocks: KeyedLock;
  private readonly sandbox: Sandbox;
  private readonly keys = new KeyedLock();
  private readonly lastBlocked = new WeakMap<LiveTask, { count: number; quietUntil: Map<string, number> }>();

  constructor(
    { journal, vault, taskLocks }: { journal: Journal; vault: Vault; taskLocks: KeyedLock },
    sandbox: Sandbox,
  ) {
    this.taskLocks = taskLocks;
    this.journal = journal;
    this.vault = vault;
    this.sandbox = sandbox;
  }

  append(task: LiveTask, request: Append, body: Buffer): Promise<Served> {
    if (request.key === undefined) return this.write(task, request, body);
    const slot = eventSlot(request.type, request.key);
    return this.keys.run(task.id + slot, (): Served | Promise<Served> => {
      const line = task.live.keys.get(slot);
      if (line !== undefined) return { outcome: { is: 'replayed' }, line };
      if (request.withheldBytes === undefined) return this.write(task, request, body);
      task.quota.check(request.withheldBytes);
      return { outcome: { is: 'needsBody' } };
    });
  }

  /** Outside the quota, since a task that has used it up must not be able to probe the network unseen. */
  async blocked(task: LiveTask, host: string): Promise<void> {
    const seen = this.lastBlocked.get(task) ?? {
      count: task.live.blockedEvents,
      quietUntil: new Map<string, number>(),
    };
    this.lastBlocked.set(task, seen);
    const now = performance.now();
    if (!task.isOpen || seen.count >= BLOCKED_EVENTS || now < (seen.quietUntil.get(host) ?? 0)) return;
    seen.count++;
    seen.quietUntil.set(host, now + BLOCKED_REPEAT_MS);
    await this.journal.write(task.id, ['net.blocked', { host }]);
  }

  private async write(task: LiveTask, { type, key, version, masks }: Append, body: Buffer): Promise<Served> {
    if (type === 'task.step' && task.spec.worker !== 'external') await this.sandbox.flush(task.id);
    // An end that is under way may yet fail, on a full disk, and the task go on. Its lock is held until that is known.
    if (!task.isOpen) await this.taskLocks.run(task.id, () => {});
    // A cost or a result tells of something that has happened, so the kill switch lets it through.
    if (type === 'cost' || type === 'tool.result') task.checkOpen();
    else task.checkRunning();
    const isStale = version !== this.vault.version;
    const drafts = split(body, type, task.id);
    // Before the bytes are looked at, so that what cannot fit costs the core nothing.
    task.quota.check(chargeFor(drafts));
    checkText(body, 'between lines');
    for (const { fields } of drafts) checkFields(type, fields);
    const isCountedAlready = type === 'cost' && drafts.map((draft) => markIfMetered(task, draft)).includes(true);
    const first = (await task.append(isStale ? this.scrubAgain(task, key, drafts) : drafts))[0] as Line;
    this.journal.masks += masks;
    const { seq, at, prev } = first;
    if (isStale || isCountedAlready) return { outcome: { is: 'rewritten', seq }, line: first.number };
    return { outcome: { is: 'logged', seq, at, prev: prev as string } };
  }

  /** A secret was added while these were on their way. This leaves no moment in which it could be logged. */
  private scrubAgain(task: LiveTask, key: string | undefined, drafts: Draft[]): Draft[] {
    if (key !== undefined) checkKey(key, this.vault.scrubber);
    return task.drafts(...drafts.map(({ type, fields }) => [type, parseJson(`{${fields}}`)] as NewEvent));
  }
}
