import { randomBytes } from 'node:crypto';
import { codeOf, Refusal } from '../../shared/errors.ts';
import type { EventFields } from '../../shared/events.ts';
import type { CallReport, ModelOutcomes, ModelRequest, ResultReport } from '../../shared/link/model.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import type { ModelService } from '../../shared/upstream.ts';
import type { Apps } from '../apps/apps.ts';
import type { Observers } from '../observed/index.ts';
import type { Journal, NewEvent } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { Cap } from './cap.ts';
import type { LimitParts } from './limits.ts';
import { PriceList } from './price-list.ts';
import { Prices } from './prices.ts';
import { readCall, readResult } from './reports.ts';
import { settlement, usedCost, worstCost } from './settlement.ts';
import { type Ticket, Tickets } from './tickets.ts';
import { troubleWith } from './trouble.ts';

const NEVER_SENT: ResultReport = { status: 0, error: 'The call was given up before its request left.', used: [] };

/** How long an ending task's broker has to say how far each cut call got. */
const LAST_RESULTS_MS = 2000;

/** A call with a hosted tool may read its input once for each use of the tool, so this many worst cases are held for it. */
const HOSTED_ROUNDS = 10;

interface Parts extends LimitParts {
  journal: Journal;
  apps: Apps;
  taskLocks: KeyedLock;
  observers: Observers;
}

interface TaskCalls {
  cap: Cap;
  tickets: Tickets;
  /** What went wrong with its latest call. */
  trouble?: string;
}

/**
 * Takes each model call from its `model.call` to exactly one `model.result` and at most one `cost`. The first is on
 * disk before the request leaves and holds the worst case, so after a crash the log alone says what to charge.
 */
export class Metering {
  private readonly parts: Parts;
  private readonly byTask = new WeakMap<LiveTask, TaskCalls>();
  private list: Promise<PriceList> | undefined;
  /** Resolves once the calls that the last core left open are charged. */
  private recovered: Promise<unknown> = Promise.resolve();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  /** Starts to load the prices for a task that may call a model, so that the box's first call need not wait for them. */
  prepare({ spec }: LiveTask): void {
    const [service] = spec.upstreams.flatMap((name) => this.parts.apps.upstream(name)?.meter ?? []);
    // The call tries again, and tells the task if that fails too.
    if (service) this.prices(service).catch(() => {});
  }

  /** `brokerGone` stands for the broker that asks, and aborts when that process has ended. */
  async serve(task: LiveTask, { op, call }: ModelRequest, body: Buffer, brokerGone: AbortSignal) {
    const { tickets } = this.of(task);
    if (op === 'modelResult') {
      await tickets.find(brokerGone, call)?.end(readResult(body));
      return { is: 'noted' } as const;
    }
    const report = readCall(body);
    return tickets.issue(brokerGone, call, (ticket) => this.begin(task, report, ticket));
  }

  /** At boot: charges each call that the last core left open at its worst case. */
  async recover(): Promise<void> {
    const { journal } = this.parts;
    const error = 'The core stopped before the end of the reply was logged.';
    const settling = [...journal.state.openModelCalls.values()].map(({ callLine, hasResult }) => {
      const call = journal.event<'model.call'>(callLine);
      const ms = Math.max(Date.now() - Date.parse(call.at), 0);
      const events = hasResult ? worstCost(call) : settlement(call, { status: 0, error }, ms, worstCost(call));
      return journal.retryUntilWritten(() => journal.write(call.task, ...events));
    });
    this.recovered = Promise.all(settling);
    await journal.waitBriefly(this.recovered);
  }

  /** For a task whose worker is gone. Resolves once its calls are charged, or the disk has refused that for now. */
  async finish(task: LiveTask): Promise<void> {
    await this.byTask.get(task)?.tickets.close(LAST_RESULTS_MS);
  }

  /** A sentence on why the task's latest model call failed, if its key, its service's load or its cap was the cause. */
  trouble(task: LiveTask): string | undefined {
    return this.byTask.get(task)?.trouble;
  }

  private of(task: LiveTask): TaskCalls {
    const calls = this.byTask.get(task) ?? { cap: new Cap(task, this.parts), tickets: new Tickets() };
    this.byTask.set(task, calls);
    return calls;
  }

  /** As they stand now. The bundled ones are loaded when the box first needs them. */
  private async prices(service: ModelService): Promise<Prices> {
    this.list ??= PriceList.load().catch((error) => {
      this.list = undefined;
      throw new Refusal('unavailable', `The box could not load its model prices (${codeOf(error) ?? 'no reply'}).`);
    });
    return new Prices(service, await this.list, this.parts.policy.current.prices);
  }

  private async begin(task: LiveTask, report: CallReport, ticket: Ticket): Promise<ModelOutcomes['modelCall']> {
    const { upstream: name, path, model, bytes, sha256, input, demand } = report;
    const upstream = task.spec.upstreams.includes(name) ? this.parts.apps.upstream(name) : undefined;
    const service = upstream?.meter;
    if (!service) throw new Refusal('forbidden', 'The task has no such model upstream.');
    const calls = this.of(task);
    const worst = demand && (await this.prices(service)).worstCase(demand, model);
    await this.recovered;
    const rounds = demand?.loops ? HOSTED_ROUNDS : 1;
    const release = worst ? await calls.cap.admit(name, worst.cents * rounds, ticket.ended) : () => {};
    if (typeof release !== 'function') {
      calls.trouble = release.trouble;
      return { is: 'capped', status: release.status, error: release.error };
    }

    const key = `m${randomBytes(8).toString('hex')}`;
    const call = { key, upstream: name, path, model, bytes, sha256, worst, input };
    const logged = this.logCall(task, call, ticket);
    ticket.settled = logged.then(async () => {
      const started = performance.now();
      const result = ticket.ended.aborted ? NEVER_SENT : await ticket.report;
      const ms = performance.now() - started;
      // A call with no reply, such as a retry that the task's end cut off, must not erase why the one before it failed.
      if (worst && result.status !== 0) calls.trouble = troubleWith(upstream, result);
      const cost = worst ? usedCost(call, result, await this.prices(service)) : [];
      await this.logEnd(task, settlement(call, result, ms, cost), release);
    }, release);
    await logged;
    // The call may have been settled meanwhile as never sent. The broker must not send it then, or it would be free.
    ticket.ended.throwIfAborted();
    return { is: 'admitted' };
  }

  private async logCall(task: LiveTask, call: EventFields['model.call'], ticket: Ticket): Promise<void> {
    ticket.ended.throwIfAborted();
    task.checkRunning();
    const observer = this.parts.observers.of(task);
    observer.recorder.checkRoom('models');
    observer.beforeEvent();
    await observer.recorder.write(['model.call', call]);
  }

  /** Resolves after the first try, so that a full disk holds up no reply and no cancel. `written` runs when one works. */
  private logEnd(task: LiveTask, events: NewEvent[], written: () => void): Promise<void> {
    const { journal, observers } = this.parts;
    return new Promise((tried) => {
      void journal.retryUntilWritten(() =>
        observers
          .of(task)
          .recorder.write(...events)
          .then(written)
          .finally(tried),
      );
    });
  }
}
