import { hash } from 'node:crypto';
import { Refusal } from '../../shared/errors.ts';
import type { EventFields } from '../../shared/events.ts';
import { JsonWriter, WrittenJson } from '../../shared/json/write.ts';
import { LARGE_BODY_BYTES } from '../../shared/limits.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { truncated } from '../../shared/truncate.ts';
import { describeThrown } from '../apps/thrown.ts';
import type { ToolContext } from '../apps/types.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import type { Journal } from '../state/journal.ts';
import { chargeFor, type LiveTask } from '../state/live-task.ts';
import type { TaskViews } from '../state/views.ts';
import type { Vault } from '../vault/vault.ts';
import type { Approvals } from './approvals.ts';
import { type Call, inputToShow, isAmount, type Plan } from './plan.ts';

export interface RunnerParts {
  journal: Journal;
  vault: Vault;
  views: TaskViews;
  approvals: Approvals;
  taskLocks: KeyedLock;
}

const TOOL_ERROR_CHARS = 2000;

/** One run of a tool, whose `tool.call` is already on disk. */
export class ToolRun {
  /** The tool's own questions that are waiting for an answer. */
  readonly questions = new Set<string>();
  private readonly parts: RunnerParts;
  private readonly task: LiveTask;
  private readonly call: Call;
  private readonly plan: Plan;
  private readonly timesAsked = new Map<string, number>();

  constructor(parts: RunnerParts, task: LiveTask, call: Call, plan: Plan) {
    this.parts = parts;
    this.task = task;
    this.call = call;
    this.plan = plan;
  }

  /** Runs the tool and resolves to the number of its `tool.result` line, however long the disk takes to have room for it. */
  async run(): Promise<number> {
    const { journal, approvals } = this.parts;
    const { tool, input, cents, problem } = this.plan;
    const { key } = this.call;
    let result: EventFields['tool.result'];
    try {
      if (problem !== undefined) throw new Error(problem);
      const output = await tool.definition.run(input, this.context());
      result = { key, ok: true, output, cents: cents > 0 ? cents : undefined };
    } catch (error) {
      result = { key, ok: false, error: describeThrown(error) };
    }
    const [line] = await journal.retryUntilWritten(() => this.task.appendAlways(this.resultDrafts(result)));
    for (const id of this.questions) void approvals.withdraw(id);
    return (line as Line).number;
  }

  private resultDrafts(result: EventFields['tool.result']): Draft[] {
    const { task } = this;
    const { vault, journal } = this.parts;
    const { scrubber } = vault;
    const draft = (fields: object): Draft[] => task.drafts(['tool.result', { ...result, ...fields }]);
    if (result.error !== undefined) return draft({ error: scrubber.scrubAndCut(result.error, TOOL_ERROR_CHARS) });
    let json: string;
    try {
      const written = scrubber.counting(() => new JsonWriter(scrubber).write(result.output));
      json = written.result;
      journal.masks += written.masks;
    } catch (error) {
      // The tool has done its work, so `ok` and `cents` stand.
      return draft({ output: { truncated: true, error: `The output is not JSON: ${describeThrown(error)}` } });
    }
    const whole = Buffer.byteLength(json) <= LARGE_BODY_BYTES ? draft({ output: new WrittenJson(json) }) : undefined;
    return whole && chargeFor(whole) <= task.quota.freeBytes ? whole : draft({ output: truncated(json) });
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
      secret(name) {
        if (!plan.tool.definition.secrets?.includes(name)) {
          throw new Error(`The tool ${call.tool} did not declare ${name} in its "secrets".`);
        }
        const value = vault.get(name);
        if (value === undefined) throw new Error(`${name} is not in the vault. Add it with: boxlog vault set ${name}`);
        return value;
      },
      log: (text, data) => this.log(String(text), data),
      async cost(cents, what) {
        if (!isAmount(cents)) throw new Error('A cost must be a finite number of zero or more.');
        await journal.retryUntilWritten(() => task.appendAlways(task.drafts(['cost', { cents, what: String(what) }])));
      },
      ask: (question) => this.ask(String(question)),
    };
  }

  /**
   * A refused step is counted and left out, and does not reject. A tool that throws costs nothing, so a task that
   * filled its quota could otherwise have for free whatever a tool pays for before it logs.
   */
  private async log(text: string, data: unknown): Promise<void> {
    const { task } = this;
    const { stepBytes } = task.spec.quota;
    try {
      await this.parts.journal.retryUntilWritten(async () => {
        if (task.isEnding) return;
        const drafts = task.drafts(['task.step', { text, data }]);
        if ((drafts[0] as Draft).fields.length > stepBytes) throw tooLarge('The step', stepBytes);
        await task.append(drafts);
      });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      task.refused[error.code] = (task.refused[error.code] ?? 0) + 1;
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
      const { key, tool, digest } = call;
      const shown = { key, tool, input: inputToShow(call, vault), digest };
      await approvals.ask(task, { id, question, costCents: this.plan.cents, from: 'tool', call: shown });
    });
    if (approvals.stateOf(id) === undefined) task.checkOpen();
    this.questions.add(id);
    const state = await approvals.outcome(id, false);
    this.questions.delete(id);
    return state === 'approved';
  }
}
