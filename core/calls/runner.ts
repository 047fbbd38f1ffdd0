import { hash } from 'node:crypto';
import { Refusal } from '../../shared/errors.ts';
import type { EventFields } from '../../shared/events.ts';
import { LARGE_BODY_BYTES, MIB, STEP_BYTES } from '../../shared/limits.ts';
import type { KeyedLock, Semaphore } from '../../shared/semaphore.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { scrubAndClip } from '../../shared/truncate.ts';
import { describeThrown } from '../apps/thrown.ts';
import type { StartTask, ToolContext } from '../apps/types.ts';
import { toolAccess } from '../apps/vault-access.ts';
import type { Line } from '../log/line.ts';
import { type Journal, LARGE_VALUE } from '../state/journal.ts';
import { chargeFor, type LiveTask } from '../state/live-task.ts';
import type { TaskViews } from '../state/views.ts';
import { JobDied } from '../system/job.ts';
import { garbageCollected } from '../system/memory.ts';
import { scrubLarge, type Written } from '../vault/large.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { Vault } from '../vault/vault.ts';
import type { Approvals } from './approvals.ts';
import { Claim } from './claim.ts';
import { type Call, callToShow, isAmount, type Plan } from './plan.ts';
import { ScrubbedJson } from './scrubbed-json.ts';

export interface RunnerParts {
  journal: Journal;
  vault: Vault;
  secrets: TaskSecrets;
  views: TaskViews;
  approvals: Approvals;
  taskLocks: KeyedLock;
  startTask: StartTask;
}

type Result = EventFields['tool.result'];

const TOOL_ERROR_BYTES = 2000;
/** A tool often takes its words from its input, whose size the task chooses. */
const WORDS_BYTES = STEP_BYTES;
const BRACES = 2;
/** Scrubbing and logging each copy an output several times. Past this size, each waits until the last copies are gone. */
const LARGE_OUTPUT_BYTES = 4 * MIB;

/** One run of a tool, whose `tool.call` is already on disk. */
export class ToolRun {
  /** The tool's own questions that are waiting for an answer. */
  readonly questions = new Set<string>();
  private readonly parts: RunnerParts;
  private readonly task: LiveTask;
  private readonly call: Call;
  private readonly plan: Plan;
  private readonly scrubbing: Semaphore;
  private readonly timesAsked = new Map<string, number>();

  constructor(parts: RunnerParts, task: LiveTask, call: Call, plan: Plan, scrubbing: Semaphore) {
    this.parts = parts;
    this.task = task;
    this.call = call;
    this.plan = plan;
    this.scrubbing = scrubbing;
  }

  /** Runs the tool and resolves to the number of its `tool.result` line, however long the disk takes to have room for it. */
  async run(): Promise<number> {
    const { secrets, approvals } = this.parts;
    const { tool, input, cents, problem } = this.plan;
    const { key } = this.call;
    let result: Result;
    try {
      if (problem !== undefined) throw new Error(problem);
      const output = await tool.definition.run(input, this.context());
      result = { key, ok: true, output, cents: cents > 0 ? cents : undefined };
    } catch (error) {
      result = { key, ok: false, error: describeThrown(error) };
    }
    const turn = new Claim(this.scrubbing);
    const [line] = await (result.ok
      ? this.logOutput(result, turn).finally(turn.release)
      : this.logResult({ ...result, error: scrubAndClip(result.error ?? '', TOOL_ERROR_BYTES, this.task.scrubber) }));
    for (const id of this.questions) void approvals.withdraw(id);
    if (this.call.real && tool.definition.idempotent) await secrets.dropInput(this.task.id, key);
    return (line as Line).number;
  }

  private scrub(value: unknown, limitBytes: number): Promise<Written> {
    return scrubLarge(value, limitBytes, () => this.task.scrubber);
  }

  private logResult(result: Result): Promise<Line[]> {
    const { task } = this;
    return this.parts.journal.retryUntilWritten(() => task.appendAlways(task.drafts(['tool.result', result])));
  }

  /** The tool has done its work, so `ok` and `cents` stand whatever becomes of its output. */
  private async logOutput({ key, ok, output, cents }: Result, turn: Claim): Promise<Line[]> {
    const { task } = this;
    const { vault, journal } = this.parts;
    await turn.take(1);
    const { version } = vault;
    const withOutput = (output: unknown): Result => ({ key, ok, output, cents });
    const logWithout = (error: unknown): Promise<Line[]> => {
      const why = error instanceof JobDied ? 'could not be searched for secrets' : 'is not JSON';
      return this.logResult(withOutput({ truncated: true, error: `The output ${why}: ${describeThrown(error)}` }));
    };
    let written: Written;
    try {
      written = await this.scrub(output, Math.min(LARGE_BODY_BYTES, task.quota.freeBytes));
    } catch (error) {
      return logWithout(error);
    }
    const isLarge = written.bytes > LARGE_OUTPUT_BYTES;
    if (isLarge) turn.keepUntilCollected();
    else turn.release();
    journal.masks += written.masks;
    const standIn = withOutput({ truncated: true, bytes: written.bytes, sha256: written.sha256 });
    if (!written.json) return this.logResult(standIn);
    if (isLarge) await garbageCollected();
    const json = new ScrubbedJson(written.json, version);
    const logged = journal.retryUntilWritten(() =>
      json.use(task, vault, (bytes) => {
        const whole = [journal.draft(task.id, ['tool.result', withOutput(LARGE_VALUE)], bytes)];
        return task.appendAlways(
          chargeFor(whole) <= task.quota.freeBytes ? whole : task.drafts(['tool.result', standIn]),
        );
      }),
    );
    return logged.catch((error) => (error instanceof JobDied ? logWithout(error) : Promise.reject(error)));
  }

  private context(): ToolContext {
    const { task, call, plan } = this;
    const { journal, vault, views } = this.parts;
    return {
      key: `${task.id}.${call.key}`,
      get task() {
        return structuredClone(views.view(task.record));
      },
      signal: task.ended,
      ...toolAccess(plan.tool.definition, vault),
      log: (text, data) => this.log(String(text), data),
      async cost(cents, what) {
        if (!isAmount(cents)) throw new Error('A cost must be a finite number of zero or more.');
        await journal.retryUntilWritten(() =>
          task.appendAlways(
            task.drafts([
              'cost',
              { cents, what: scrubAndClip(String(what), WORDS_BYTES, task.scrubber), tool: call.tool },
            ]),
          ),
        );
      },
      start: (spec) => this.parts.startTask(plan.tool.app, spec),
      ask: (question) => this.ask(scrubAndClip(String(question), WORDS_BYTES, task.scrubber)),
    };
  }

  /**
   * Logs a step of the tool's. A step that is refused is counted and left out, and this does not reject. If it did, the
   * tool would throw, and a tool that throws is not charged: a task could fill its quota on purpose, and get for free
   * whatever the tool had paid for before it logged.
   */
  private async log(text: string, data: unknown): Promise<void> {
    const { task } = this;
    const { vault } = this.parts;
    const { stepBytes } = task.spec.quota;
    try {
      await this.parts.journal.retryUntilWritten(async () => {
        const { version } = vault;
        const { json } = await this.scrubbing.run(() => this.scrub({ text, data }, stepBytes + BRACES));
        if (!json) throw tooLarge('The step', stepBytes);
        await new ScrubbedJson(json, version).use(task, vault, (step) =>
          task.isEnding ? undefined : task.append([{ type: 'task.step', task: task.id, fields: step.subarray(1, -1) }]),
        );
      });
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof JobDied)) throw error;
      const code = error instanceof Refusal ? error.code : 'unavailable';
      task.refused[code] = (task.refused[code] ?? 0) + 1;
    }
  }

  /** The id follows from the call and the words, so a run after a crash finds the answer that was given before it. */
  private async ask(question: string): Promise<boolean> {
    const { task, call } = this;
    const { approvals, taskLocks, vault } = this.parts;
    const time = (this.timesAsked.get(question) ?? 0) + 1;
    this.timesAsked.set(question, time);
    const words = hash('sha256', `${time} ${vault.scrubber.scrub(question)}`).slice(0, 8);
    const id = `${task.id}.tool.${call.key}.ask.${words}`;
    await taskLocks.run(task.id, async () => {
      if (approvals.stateOf(id) !== undefined || !task.isOpen) return;
      await call.logged.use(task, vault, (input) =>
        approvals.ask(task, { id, question, costCents: this.plan.cents, from: 'tool', call: callToShow(call, input) }),
      );
    });
    if (approvals.stateOf(id) === undefined) task.checkOpen();
    this.questions.add(id);
    const state = await approvals.outcome(id, false);
    this.questions.delete(id);
    return state === 'approved';
  }
}
