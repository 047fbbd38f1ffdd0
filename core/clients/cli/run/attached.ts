import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { codeOf, messageOf, Refusal } from '../../../../shared/errors.ts';
import type { Task } from '../../../../shared/events.ts';
import { ATTACH, type FromCaller, joinPath, type ToCaller, type Viewed } from '../../../../shared/link/attach.ts';
import { Link } from '../../../../shared/link/link.ts';
import type { SpecInput } from '../../../../shared/spec.ts';
import type { Admin } from '../../admin.ts';
import { clearProgress, whileShowingProgress } from '../file-notices.ts';
import { followLog } from '../follow.ts';
import { taskPath } from '../options.ts';
import { printJson, warn } from '../output.ts';
import { DETACH_HINT } from '../terminal/keys.ts';
import { followQuestions } from '../terminal/questions.ts';
import { terminalSize } from '../terminal/raw-mode.ts';
import { Relay } from '../terminal/relay.ts';
import { TerminalRelay } from '../terminal/terminal-relay.ts';
import { rememberOutput } from '../toolchains/missing.ts';
import { type External, startExternal } from './external.ts';
import { printEnding, warnUnconfined } from './notices.ts';
import { withOtelRelay } from './otel-relay.ts';

interface Caller {
  argv: string[];
  env?: Record<string, string>;
  json?: boolean;
  seed?: string;
  wantsIsolation?: boolean;
}

export interface Ending {
  /** The exit code for this process. */
  code: number;
  /** Undefined if the task goes on. */
  task?: Task;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const LAST_WORDS = ['ended', 'refused', 'detached'];
/** How long an external command gets to end by itself once its task has. */
const KILL_AFTER_MS = 10_000;

const codeOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** A task with this process at the other end of its input and output. If it starts the task, its death ends that too. */
class AttachedRun {
  private readonly admin: Admin;
  private readonly link: Link<ToCaller, FromCaller>;
  /** The one of `LAST_WORDS` that the core sent, or undefined if the link closed first. */
  private readonly last: Promise<ToCaller | undefined>;
  private caller: Caller = { argv: [] };
  private relay: Relay;
  private id: string | undefined;
  /** Whether it only joins a task, and so never ends that. */
  private joins = false;
  /** Whose progress to show: the folder's until there is a task. */
  private about: { task?: string; folder?: string } = {};
  /** What has to be over before the ending is shown. */
  private readonly pending: Promise<unknown>[] = [];
  private readonly over = new AbortController();
  private hasOutput = (): void => {};
  private external: { child: External; gone: Promise<void> } | undefined;
  /**
   * Set after a signal, or when an external command ends. It takes the place of the exit code that the core reports.
   */
  private exitCode: number | undefined;

  constructor(admin: Admin, socket: Duplex) {
    this.admin = admin;
    let end: (last?: ToCaller) => void;
    this.last = new Promise((resolve) => {
      end = resolve;
    });
    this.link = new Link(socket, {
      message: (message, body) => (LAST_WORDS.includes(message.op) ? end(message) : this.handle(message, body)),
      close: () => end(),
    });
    this.relay = new Relay(this.link);
  }

  /** Has the core begin the view of the task that `start` is to name. */
  announce({ folder, hide }: Viewed): void {
    this.link.send({ op: 'view', folder, hide });
    this.link.flush();
  }

  start(spec: SpecInput, caller: Caller): Promise<Ending> {
    this.caller = caller;
    return this.run({ op: 'start', spec, size: terminalSize() });
  }

  async run(first: FromCaller): Promise<Ending> {
    const spec = first.op === 'start' ? first.spec : undefined;
    this.joins = !spec;
    const last = await this.converse(first, spec?.folder);
    if (last?.op === 'refused') throw new Error(last.error);
    // An external command that may resume carries on beside the next core's broker.
    if (!last && spec?.resume && this.external) await this.external.gone;
    await this.stopExternal();
    const { isMidLine } = this.relay;
    if (isMidLine && process.stdout.isTTY) process.stdout.write('\n');
    if (!last) return this.lostCore(spec);
    const ended = last.op === 'ended' ? last : undefined;
    if (ended) await printEnding(this.admin, ended.task, ended.leavings, this.caller.argv);
    else warn(`Task ${this.id} goes on. To join it again: boxlog attach ${this.id}`);
    if (ended && this.caller.json) printJson(`${isMidLine ? '\n' : ''}${JSON.stringify(ended.task)}`);
    for (const stream of [process.stdout, process.stderr]) await new Promise((done) => stream.write('', done));
    if (!ended) return { code: this.exitCode ?? 0 };
    return { code: this.exitCode || ended.exitCode || (ended.task.state === 'done' ? 0 : 1), task: ended.task };
  }

  /** Talks to the core until its last word. By then the caller has their terminal back. */
  private async converse(first: FromCaller, folder: string | undefined): Promise<ToCaller | undefined> {
    const interrupt = (signal: NodeJS.Signals) => this.interrupt(signal);
    for (const signal of SIGNALS) process.on(signal, interrupt);
    // As in a shell's pipeline, the task is stopped when the reader of its output leaves, and the exit code is not 0.
    for (const stream of [process.stdout, process.stderr]) {
      stream.removeAllListeners('error').on('error', (error) => this.lostReader(error));
    }
    this.link.send(first, this.caller.seed);
    this.about.folder = folder;
    const output = new Promise<void>((resolve) => {
      this.hasOutput = resolve;
    });
    if (folder) await whileShowingProgress(this.admin, this.about, Promise.race([output, this.last]));
    const last = await this.last;
    this.over.abort();
    await Promise.all(this.pending);
    this.relay.stop();
    if (!this.external) for (const signal of SIGNALS) process.off(signal, interrupt);
    return last;
  }

  private lostCore(spec: SpecInput | undefined): Ending {
    if (!spec) throw new Error(`The connection to task ${this.id} broke. To join it again: boxlog attach ${this.id}`);
    if (spec.resume && this.exitCode !== undefined) return { code: this.exitCode };
    if (!this.id) throw new Error('The core stopped before it had started the task.');
    const fate = spec.resume ? 'It resumes when a core starts.' : 'It will fail as interrupted when a core starts.';
    throw new Error(`The core stopped while task ${this.id} was running. ${fate}`);
  }

  private handle(message: ToCaller, body: Buffer): void {
    if (message.op === 'stdin-taken') this.relay.inputTaken();
    else if (message.op === 'started') this.pending.push(this.started(message));
    else if (message.op === 'notice') warn(message.text);
    else if (message.op === 'stdout' || message.op === 'stderr') {
      clearProgress();
      this.hasOutput();
      rememberOutput(body);
      this.relay.show(message.op, body);
    }
  }

  private async started({ task, isolated, warnings }: Extract<ToCaller, { op: 'started' }>): Promise<void> {
    const { admin, joins } = this;
    this.id = task.id;
    Object.assign(this.about, { task: task.id, folder: undefined });
    clearProgress();
    if (joins) warn(`Joined task ${task.id}. To leave it running, press ${task.terminal ? DETACH_HINT : 'Ctrl-C'}.`);
    if (task.state === 'queued') warn(`The box is paused, so task ${task.id} waits. Start it with: boxlog resume`);
    if (this.caller.wantsIsolation && !isolated) warnUnconfined();
    for (const warning of warnings) warn(warning);
    if (task.terminal) {
      const relay = new TerminalRelay(this.link, task.command?.[0] === 'boxlog' && task.command[1] === 'agent');
      this.relay = relay;
      // Until the task runs, Ctrl-C is for this process.
      await this.whenRunning(task);
      relay.start();
      if (joins) relay.redraw();
    } else if (task.worker === 'external') {
      void this.whenRunning(task).then((runs) => runs && this.startExternal(task));
    } else if (!joins) this.relay.start();
    await followQuestions(admin, task.id, this.relay, this.over.signal);
  }

  /** The kill switch holds an external command's start too. Resolves to false if the task ends first. */
  private async whenRunning({ id, state }: Task): Promise<boolean> {
    if (state !== 'queued') return true;
    try {
      for await (const lines of followLog(this.admin, { task: id, type: 'task.state' }, this.over.signal)) {
        return JSON.parse(lines.at(-1) as string).state === 'running' && this.exitCode === undefined;
      }
    } catch {
      // If the core has gone, the link closes too, and `run` reports that.
    }
    return false;
  }

  private startExternal({ id, socket, otel }: Task): void {
    const env = { ...process.env, ...this.caller.env, BOX_SOCKET: socket, BOX_TASK: id };
    const external = startExternal(this.caller.argv, otel ? withOtelRelay(env, socket as string) : env);
    const gone = external.ended.then(({ code, error }) => {
      this.exitCode ??= code;
      return this.finish(code === 0, error);
    });
    this.external = { child: external, gone };
  }

  private async stopExternal(): Promise<void> {
    if (!this.external) return;
    const { child, gone } = this.external;
    child.kill('SIGTERM');
    setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS).unref();
    await gone;
  }

  private interrupt(signal: NodeJS.Signals): void {
    // At a second signal, or before there is a task, leaving is enough: the core sees the connection close.
    if (this.id === undefined || this.exitCode !== undefined || this.joins) process.exit(codeOfSignal(signal));
    this.exitCode = codeOfSignal(signal);
    void this.finish(false, `The task was interrupted by ${signal === 'SIGINT' ? 'Ctrl-C' : signal}.`);
  }

  private lostReader(error: Error): void {
    if (this.exitCode !== undefined) return;
    const hasLeft = codeOf(error) === 'EPIPE';
    this.exitCode = hasLeft ? codeOfSignal('SIGPIPE') : 1;
    if (this.joins) process.exit(this.exitCode);
    const cause = hasLeft ? 'the reader of its output has gone' : `its output could not be written (${codeOf(error)})`;
    if (this.id !== undefined) void this.finish(false, `The task was stopped, because ${cause}.`);
  }

  private async finish(ok: boolean, error: string): Promise<void> {
    try {
      await this.admin.post(taskPath(this.id as string, '/finish'), ok ? { ok } : { ok, error });
    } catch (cause) {
      if (cause instanceof Refusal && cause.code === 'conflict') return;
      warn(`The end of task ${this.id} could not be logged: ${messageOf(cause)}`);
      process.exit(this.exitCode || 1);
    }
  }
}

export async function openRun(admin: Admin): Promise<Pick<AttachedRun, 'announce' | 'start'>> {
  return new AttachedRun(admin, await admin.upgrade(ATTACH.path, ATTACH.protocol));
}

export async function joinTask(admin: Admin, id: string): Promise<Ending> {
  const socket = await admin.upgrade(joinPath(id), ATTACH.protocol);
  return new AttachedRun(admin, socket).run({ op: 'join', size: terminalSize() });
}
