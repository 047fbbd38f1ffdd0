import { CALL_AT_ONCE_BYTES, CALL_INPUT_PARTS, RUNNING_TOOLS } from '../../shared/limits.ts';
import type { Outcomes } from '../../shared/link/messages.ts';
import { checkKey, keyUsedForOtherCall } from '../../shared/requests.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Apps } from '../apps/apps.ts';
import type { LoadedTool } from '../apps/load.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import { accountsFor } from '../policy/daily-limits.ts';
import { LARGE_VALUE, type NewEvent } from '../state/journal.ts';
import { chargeFor, type LiveTask } from '../state/live-task.ts';
import type { Payload } from '../state/payload.ts';
import type { Settings } from '../system/settings.ts';
import { Claim } from './claim.ts';
import { type CutOffCall, cutOffCalls, giveUp, planRepeat } from './cut-off.ts';
import { type Call, type CallRequest, callToShow, detailsOf, type Plan, parseInput, planCall } from './plan.ts';
import { approvalIdOf, questionFor, type RuleParts } from './rules.ts';
import { type RunnerParts, ToolRun } from './runner.ts';
import { ScrubbedJson } from './scrubbed-json.ts';

/** A call on its way to a result. A retry joins it. */
interface Job {
  tool: string;
  digest: string;
  /** Counted against the budget until the result is on disk. */
  cents: number;
  run?: ToolRun;
  claim?: Claim;
  /** Resolves to the number of the `tool.result` line. */
  result: Promise<number>;
}

interface TaskCalls {
  jobs: Map<string, Job>;
  slots: Semaphore;
  /** The parts of the inputs that the core holds parsed, which take twenty times the memory of their text. */
  inputParts: Semaphore;
  /** One output is scrubbed at a time, so that a task's tools keep only one thread busy and little memory in use. */
  scrubbing: Semaphore;
}

/** For the broker, with the stored line that goes with it. */
interface CallAnswer {
  outcome: Outcomes['call'];
  line?: number;
}

const PENDING: CallAnswer = { outcome: { is: 'pending' } };
const NEEDS_BODY: CallAnswer = { outcome: { is: 'needsBody' } };
const resultAt = (line: number): CallAnswer => ({ outcome: { is: 'result' }, line });

/** What a call has come to: an answer, a job to join, or the id of the approval that it waits for. */
type Standing = CallAnswer | Job | string;

/**
 * Takes each call to at most one run. `tool.call` is on disk before the tool starts, so after a crash the log alone
 * tells a call that never ran from one whose outcome is unknown.
 */
export class Calls {
  private readonly parts: RunnerParts & RuleParts & { apps: Apps; settings: Settings };
  private readonly byTask = new WeakMap<LiveTask, TaskCalls>();
  private readonly running = new Set<Promise<unknown>>();

  constructor(parts: Calls['parts']) {
    this.parts = parts;
  }

  /** A large input is released before any wait, and asked for again if the call is approved. */
  async call(task: LiveTask, request: CallRequest, payload: Payload): Promise<CallAnswer> {
    for (;;) {
      const standing = this.known(task, request) ?? (await this.admitInRoom(task, request, payload.bytes));
      if (payload.bytes.length > CALL_AT_ONCE_BYTES) payload.release();
      if (typeof standing !== 'string') return 'outcome' in standing ? standing : this.join(standing);
      // An approved call runs only while its request waits, so a task never pays for what it has given up on.
      if ((await this.parts.approvals.outcome(standing)) === 'pending') return PENDING;
    }
  }

  /** At boot: settles each call that has a `tool.call` and no result. */
  async recover(live: ReadonlyMap<string, LiveTask>): Promise<void> {
    const { journal, apps } = this.parts;
    const settling = cutOffCalls(journal).map(async (event) => {
      const { key, digest, cents = 0 } = event;
      const [task, tool] = [live.get(event.task), apps.tool(event.tool)];
      const repeats = task && tool?.definition.idempotent;
      const result = repeats ? this.repeat(task, tool, event) : giveUp(this.parts, task, event);
      if (task) this.track(task, key, { tool: event.tool, digest, cents, result });
      if (!repeats) await result;
    });
    await journal.waitBriefly(Promise.all(settling));
  }

  /** Resolves once every tool that is running has its result on disk. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.running);
  }

  private of(task: LiveTask): TaskCalls {
    const calls = this.byTask.get(task) ?? {
      jobs: new Map(),
      slots: new Semaphore(RUNNING_TOOLS),
      inputParts: new Semaphore(CALL_INPUT_PARTS),
      scrubbing: new Semaphore(1),
    };
    this.byTask.set(task, calls);
    return calls;
  }

  /** Runs an idempotent tool again. */
  private async repeat(task: LiveTask, tool: LoadedTool, event: CutOffCall): Promise<number> {
    const claim = new Claim(this.of(task).inputParts);
    try {
      const again = await planRepeat(this.parts.secrets, tool, event, claim);
      if (!again) return await giveUp(this.parts, task, event);
      return await this.start(task, again.call, again.plan, undefined).result.catch((error) =>
        task.record.live ? Promise.reject(error) : giveUp(this.parts, task, event),
      );
    } finally {
      claim.release();
    }
  }

  /**
   * How the call stands, if its key is known: that can be told without its input. Throws if the key had another call.
   */
  private known(task: LiveTask, { key, digest, masks }: CallRequest): Standing | undefined {
    const job = this.of(task).jobs.get(key);
    const record = task.live.calls.get(key);
    const first = job?.digest ?? record?.digest;
    if (first !== undefined && first !== digest) {
      // A secret that was added since the first call changes the digest of the same input. Comparing the two inputs is
      // long work, so the broker is given the first call's line and does it.
      if (masks > 0 && record?.inputLine)
        return { outcome: { is: 'otherDigest', digest: first }, line: record.inputLine };
      throw keyUsedForOtherCall();
    }
    if (job) return job;
    if (record?.resultLine) return resultAt(record.resultLine);
    return record?.approval && this.parts.approvals.stateOf(record.approval) === 'pending'
      ? record.approval
      : undefined;
  }

  private isDenied({ spec }: LiveTask, tool: string): boolean {
    return spec.tools.includes(tool) && this.parts.policy.lists('deny', tool);
  }

  /** Why the call will not run, whatever its input. */
  private obstacle(task: LiveTask, { key, tool }: CallRequest): string | undefined {
    const { apps, approvals } = this.parts;
    if (!task.spec.tools.includes(tool)) return `The tool ${tool} is not among this task's tools.`;
    if (this.isDenied(task, tool)) return `The box's policy denies the tool ${tool}.`;
    if (!apps.tool(tool)) return `This box has no tool ${tool}. Is its app enabled?`;
    return approvals.stateOf(task.live.calls.get(key)?.approval ?? '') === 'denied' ? 'not approved' : undefined;
  }

  /**
   * Admits the call. If that starts it, its parsed input keeps its share of `inputParts` until the call has a result.
   */
  private async admitInRoom(task: LiveTask, request: CallRequest, body: Buffer): Promise<Standing> {
    const { inputParts, jobs } = this.of(task);
    const claim = new Claim(inputParts);
    try {
      return await this.admit(task, request, body, claim);
    } finally {
      const job = jobs.get(request.key);
      if (job?.claim === claim) job.result.then(claim.release, claim.release);
      else claim.release();
    }
  }

  /** `body` is empty if the broker withheld it. */
  private async admit(task: LiveTask, request: CallRequest, body: Buffer, claim: Claim): Promise<Standing> {
    const { apps, taskLocks, approvals } = this.parts;
    // Within the task's lock, so that calls made at once cannot each find room in the same budget.
    const decide = (decision: () => Standing | Promise<Standing>) =>
      taskLocks.run(task.id, async () => {
        await approvals.logHeldDenials(task.record);
        const known = this.known(task, request);
        if (known) return known;
        task.checkRunning();
        checkKey(request.key, this.parts.vault.scrubber);
        const obstacle = this.obstacle(task, request);
        return obstacle === undefined ? decision() : this.refuse(task, request, obstacle);
      });
    const tool = this.obstacle(task, request) === undefined ? apps.tool(request.tool) : undefined;
    if (!tool) return decide(() => NEEDS_BODY);
    // Before the input is parsed, so that a call that cannot fit costs the core nothing.
    task.checkRunning();
    task.quota.check(request.loggedBytes);
    if (body.length === 0) return NEEDS_BODY;
    const [logged, real] = [body.subarray(0, request.loggedBytes), body.subarray(request.loggedBytes)];
    // The core does not trust a broker, so the input that will be logged is parsed too, to show that it is JSON.
    if (real.length > 0) await parseInput(logged, claim);
    const plan = await planCall(tool, real.length > 0 ? real : logged, claim);
    const call = {
      ...request,
      logged: new ScrubbedJson(logged, request.version),
      real: real.length > 0 ? real : undefined,
    };
    const details = plan.cents > 0 ? await detailsOf(plan, task) : undefined;
    return decide(async () => {
      const bytes = chargeFor([this.callDraft(task, call, plan, Buffer.alloc(0))]) + call.logged.bytes;
      task.quota.check(bytes);
      const asked = questionFor(task, call, plan.cents, this.parts);
      // The policy may have changed since a person said yes, and the box may now ask another kind of question. A yes of
      // either kind covers this very call.
      const isApproved = () =>
        (['budget', 'shadow'] as const).some(
          (kind) => approvals.stateOf(approvalIdOf(kind, task.id, call, plan.cents)) === 'approved',
        );
      if (!asked || isApproved()) return Object.assign(this.start(task, call, plan, bytes), { claim });
      await call.logged.use(task, this.parts.vault, (input) =>
        approvals.ask(task, {
          ...asked,
          costCents: plan.cents,
          ...details,
          from: 'box',
          call: callToShow(call, input),
        }),
      );
      return asked.id;
    });
  }

  private callDraft(task: LiveTask, { key, tool, digest }: Call, { cents }: Plan, input: Buffer): Draft {
    const fields = { key, tool, input: LARGE_VALUE, cents: cents > 0 ? cents : undefined, digest };
    return this.parts.journal.draft(task.id, ['tool.call', fields], input);
  }

  private async logCall(task: LiveTask, call: Call, plan: Plan, reservedBytes: number): Promise<void> {
    const { vault, secrets, journal } = this.parts;
    let reserved = reservedBytes;
    try {
      if (call.real && plan.tool.definition.idempotent) await secrets.saveInput(task.id, call.key, call.real);
      await call.logged.use(task, vault, (input) => {
        task.quota.release(reserved);
        reserved = 0;
        task.checkOpen();
        return task.append([this.callDraft(task, call, plan, input)]);
      });
      journal.masks += call.masks;
    } finally {
      task.quota.release(reserved);
    }
  }

  private refuse(task: LiveTask, { key, tool, digest }: CallRequest, error: string): Job {
    const events: NewEvent[] = [['tool.result', { key, ok: false, error, tool, digest }]];
    if (this.isDenied(task, tool))
      events.push(['note', { track: 'permissions', data: { denied: tool, key }, text: error }]);
    const written = task.append(task.drafts(...events));
    return this.track(task, key, { tool, digest, cents: 0, result: written.then(firstLine) });
  }

  /** `callBytes` is what its `tool.call` will cost; undefined if that line is on disk from before a crash. */
  private start(task: LiveTask, call: Call, plan: Plan, callBytes: number | undefined): Job {
    const { journal } = this.parts;
    const run = new ToolRun(this.parts, task, call, plan, this.of(task).scrubbing);
    task.quota.reserve(callBytes ?? 0);
    const result = this.of(task).slots.run(async () => {
      if (journal.isPaused) await journal.until(() => !journal.isPaused || !task.record.live);
      if (callBytes === undefined) task.checkOpen();
      const logged = callBytes === undefined ? Promise.resolve() : this.logCall(task, call, plan, callBytes);
      const ran = logged.then(() => run.run());
      this.running.add(ran);
      return ran.finally(() => this.running.delete(ran));
    });
    return this.track(task, call.key, { tool: call.tool, digest: call.digest, cents: plan.cents, run, result });
  }

  private track(task: LiveTask, key: string, job: Job): Job {
    const { jobs } = this.of(task);
    jobs.set(key, job);
    const release = task.ledger.hold('tools', job.cents);
    const releaseDaily = this.parts.dailyLimits.hold(accountsFor(task.record, `tool ${job.tool}`), job.cents);
    const forget = (): void => {
      jobs.delete(key);
      release();
      releaseDaily();
    };
    job.result.then(forget, forget);
    return job;
  }

  /** A slow tool is waited for. Only one that is waiting for a person makes the request answer `pending`. */
  private join(job: Job): Promise<CallAnswer> {
    return new Promise((resolve, reject) => {
      const timer = setInterval(() => {
        if (!job.run?.questions.size) return;
        clearInterval(timer);
        resolve(PENDING);
      }, this.parts.settings.approvalWaitMs);
      job.result.then((line) => resolve(resultAt(line)), reject).finally(() => clearInterval(timer));
    });
  }
}

function firstLine([line]: Line[]): number {
  return (line as Line).number;
}
