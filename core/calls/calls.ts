import { Refusal } from '../../shared/errors.ts';
import type { EventOf } from '../../shared/events.ts';
import { NO_SECRETS } from '../../shared/fields.ts';
import { parseStored } from '../../shared/json/parse.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { RUNNING_TOOLS } from '../../shared/limits.ts';
import { checkKey } from '../../shared/requests.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Apps } from '../apps/apps.ts';
import type { LoadedTool } from '../apps/load.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import { chargeFor, type LiveTask } from '../state/live-task.ts';
import { addCents } from '../state/reducer.ts';
import type { Settings } from '../system/settings.ts';
import { budgetApprovalId, type Call, detailsOf, inputToLog, inputToShow, type Plan, planCall } from './plan.ts';
import { asFirstSent } from './retry.ts';
import { type RunnerParts, ToolRun } from './runner.ts';

/** A call on its way to a result. A retry joins it. */
interface Job {
  digest: string;
  /** Counted against the budget until the result is on disk. */
  cents: number;
  run?: ToolRun;
  /** Resolves to the `tool.result` line. */
  result: Promise<Buffer>;
}

type CutOffCall = EventOf<'tool.call'> & { task: string };

interface TaskCalls {
  jobs: Map<string, Job>;
  slots: Semaphore;
}

/** What a call has come to: its result line, a job to join, or the id of the approval that it waits for. */
type Standing = Buffer | Job | string;

/**
 * Takes each call to at most one run. `tool.call` is on disk before the tool starts, so after a crash the log alone
 * tells a call that never ran from one whose outcome is unknown.
 */
export class Calls {
  private readonly parts: RunnerParts & { apps: Apps; settings: Settings };
  private readonly byTask = new WeakMap<LiveTask, TaskCalls>();
  private readonly running = new Set<Promise<unknown>>();

  constructor(parts: Calls['parts']) {
    this.parts = parts;
  }

  /** Resolves to the `tool.result` line, or to undefined if a person has yet to answer. */
  async call(task: LiveTask, sent: Call): Promise<Buffer | undefined> {
    const call = asFirstSent(task, sent, this.parts);
    let standing: Standing = this.known(task, call) ?? (await this.admit(task, call));
    while (typeof standing === 'string') {
      // An approved call runs only while its request waits, so a task never pays for what it has given up on.
      if ((await this.parts.approvals.outcome(standing)) === 'pending') return undefined;
      standing = this.known(task, call) ?? (await this.admit(task, call));
    }
    return Buffer.isBuffer(standing) ? standing : this.join(standing);
  }

  /** At boot: settles each call that has a `tool.call` and no result. */
  async recover(live: ReadonlyMap<string, LiveTask>): Promise<void> {
    const { journal, apps } = this.parts;
    const settling = [...journal.state.openCalls.values()].map(async (line) => {
      const event = parseStored<CutOffCall>(journal.line(line));
      const { key, digest, cents = 0 } = event;
      // A call from elsewhere was not this box's to run, nor is its outcome this box's to state.
      if (!digest) return;
      const [task, tool] = [live.get(event.task), apps.tool(event.tool)];
      const repeats = task && tool?.definition.idempotent;
      const result = repeats ? this.repeat(task, tool, event) : this.giveUp(task, event);
      if (task) this.track(task, key, { digest, cents, result });
      if (!repeats) await result;
    });
    await journal.waitBriefly(Promise.all(settling));
  }

  /** Resolves once every tool that is running has its result on disk. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.running);
  }

  private of(task: LiveTask): TaskCalls {
    const calls = this.byTask.get(task) ?? { jobs: new Map(), slots: new Semaphore(RUNNING_TOOLS) };
    this.byTask.set(task, calls);
    return calls;
  }

  /** Runs an idempotent tool again, at the cost that was allowed the first time. */
  private async repeat(task: LiveTask, tool: LoadedTool, event: CutOffCall): Promise<Buffer> {
    const { key, digest = '', cents = 0 } = event;
    const input = new JsonWriter(NO_SECRETS).write(event.input);
    const plan = await planCall(tool, input);
    // A call that failed its checks has a `tool.call` too, with no cost, and must not run now as if it had passed.
    if (cents === 0 && plan.cents > 0) return this.giveUp(task, event);
    if (cents > 0 && plan.problem !== undefined) return this.giveUp(task, event);
    const call = { key, tool: event.tool, digest, input, version: -1, masks: 0 };
    return this.start(task, call, { ...plan, cents }, undefined).result.catch((error) =>
      task.record.live ? Promise.reject(error) : this.giveUp(task, event),
    );
  }

  private async giveUp(task: LiveTask | undefined, { task: id, key, cents }: CutOffCall): Promise<Buffer> {
    const { journal, approvals } = this.parts;
    // Its questions go first, since a call that has its result is not looked at by a later boot.
    for (const asked of [...(task?.live.pendingApprovals ?? [])]) {
      if (approvals.view(asked).call?.key === key) await approvals.withdraw(asked);
    }
    const error = 'The core stopped while this tool was running, so its outcome is unknown. It was not run again.';
    return firstLine(
      await journal.retryUntilWritten(() => journal.write(id, ['tool.result', { key, ok: false, error, cents }])),
    );
  }

  private known(task: LiveTask, { key, digest }: Call): Buffer | Job | undefined {
    const job = this.of(task).jobs.get(key);
    const record = task.live.calls.get(key);
    const first = job?.digest ?? record?.digest;
    if (first !== undefined && first !== digest) {
      throw new Refusal('conflict', 'This key was used for another tool or input; use a new key.');
    }
    return job ?? (record?.resultLine ? this.parts.journal.line(record.resultLine) : undefined);
  }

  private async admit(task: LiveTask, call: Call): Promise<Standing> {
    const { apps, taskLocks, approvals } = this.parts;
    const isListed = task.spec.tools.includes(call.tool);
    const tool = isListed ? apps.tool(call.tool) : undefined;
    // Before the input is parsed, so that a call that cannot fit costs the core nothing.
    if (tool && !task.live.calls.has(call.key)) {
      task.checkRunning();
      task.quota.check(call.input.length);
    }
    const plan = tool && (await planCall(tool, call.input));
    const details = plan && plan.cents > 0 ? await detailsOf(plan, this.parts.vault) : undefined;
    // Within the task's lock, so that calls made at once cannot each find room in the same budget.
    return taskLocks.run(task.id, async () => {
      const known = this.known(task, call);
      if (known) return known;
      const id = plan?.cents ? budgetApprovalId(task.id, call, plan.cents) : '';
      const state = approvals.stateOf(id);
      if (state === 'pending') return id;
      task.checkRunning();
      checkKey(call.key, this.parts.vault.scrubber);
      if (!isListed) return this.refuse(task, call, `The tool ${call.tool} is not among this task's tools.`);
      if (!plan) return this.refuse(task, call, `This box has no tool ${call.tool}. Is its app enabled?`);
      if (state === 'denied') return this.refuse(task, call, 'not approved');
      const bytes = chargeFor(this.callDrafts(task, call, plan));
      task.quota.check(bytes);
      if (state === 'approved' || plan.cents === 0) return this.start(task, call, plan, bytes);
      const spent = this.spent(task);
      if (addCents(spent, plan.cents) <= task.spec.budgetCents) return this.start(task, call, plan, bytes);
      const { key, digest } = call;
      await approvals.ask(task, {
        id,
        question: `Allow ${call.tool} to spend ${plan.cents} cents? The task has spent ${spent} of its ${task.spec.budgetCents}.`,
        costCents: plan.cents,
        ...details,
        from: 'box',
        call: { key, tool: call.tool, input: inputToShow(call, this.parts.vault), digest },
      });
      return id;
    });
  }

  private spent(task: LiveTask): number {
    return [...this.of(task).jobs.values()].reduce((sum, job) => addCents(sum, job.cents), task.record.costCents);
  }

  private callDrafts(task: LiveTask, call: Call, plan: Plan): Draft[] {
    const { key, tool, digest } = call;
    const input = inputToLog(call, this.parts.vault);
    return task.drafts(['tool.call', { key, tool, input, cents: plan.cents > 0 ? plan.cents : undefined, digest }]);
  }

  private refuse(task: LiveTask, { key, tool, digest }: Call, error: string): Job {
    const written = task.append(task.drafts(['tool.result', { key, ok: false, error, tool, digest }]));
    return this.track(task, key, { digest, cents: 0, result: written.then(firstLine) });
  }

  /** `callBytes` is what its `tool.call` will cost; undefined if that line is on disk from before a crash. */
  private start(task: LiveTask, call: Call, plan: Plan, callBytes: number | undefined): Job {
    const { journal } = this.parts;
    const run = new ToolRun(this.parts, task, call, plan);
    task.quota.reserve(callBytes ?? 0);
    const result = this.of(task).slots.run(async () => {
      if (journal.state.paused) await journal.until(() => !journal.state.paused || !task.record.live);
      task.quota.release(callBytes ?? 0);
      task.checkOpen();
      const logged = callBytes === undefined ? Promise.resolve() : task.append(this.callDrafts(task, call, plan));
      const ran = logged.then(() => {
        journal.masks += call.masks;
        return run.run();
      });
      this.running.add(ran);
      return ran.finally(() => this.running.delete(ran));
    });
    return this.track(task, call.key, { digest: call.digest, cents: plan.cents, run, result });
  }

  private track(task: LiveTask, key: string, job: Job): Job {
    const { jobs } = this.of(task);
    jobs.set(key, job);
    const forget = (): boolean => jobs.delete(key);
    job.result.then(forget, forget);
    return job;
  }

  /** A slow tool is waited for. Only one that is waiting for a person makes the request answer `pending`. */
  private join(job: Job): Promise<Buffer | undefined> {
    return new Promise((resolve, reject) => {
      const timer = setInterval(() => {
        if (!job.run?.questions.size) return;
        clearInterval(timer);
        resolve(undefined);
      }, this.parts.settings.approvalWaitMs);
      job.result.then(resolve, reject).finally(() => clearInterval(timer));
    });
  }
}

function firstLine([line]: Line[]): Buffer {
  return (line as Line).bytes;
}
