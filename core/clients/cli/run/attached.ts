import { constants } from 'node:os';
import { drained } from '../../../../shared/drained.ts';
import { codeOf, messageOf, Refusal } from '../../../../shared/errors.ts';
import type { Task } from '../../../../shared/events.ts';
import { ATTACH, type FromCaller, type ToCaller } from '../../../../shared/link/attach.ts';
import { Link } from '../../../../shared/link/link.ts';
import type { SpecInput } from '../../../../shared/spec.ts';
import type { Admin } from '../../admin.ts';
import { clearProgress, printViewWarnings, whileShowingProgress } from '../file-notices.ts';
import { followLog } from '../follow.ts';
import { taskPath } from '../options.ts';
import { forStream, printJson, warn } from '../output.ts';
import { type External, startExternal } from './external.ts';
import { announceApprovals, printEnding } from './notices.ts';

interface Caller {
  argv: string[];
  env?: Record<string, string>;
  json?: boolean;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** How long an external command gets to end by itself once its task has. */
const KILL_AFTER_MS = 10_000;

const codeOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** A task with this process at the other end of its input and output. The core ends the task if this process dies. */
class AttachedRun {
  private readonly admin: Admin;
  private readonly caller: Caller;
  private readonly decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  private link!: Link<ToCaller, FromCaller>;
  private id: string | undefined;
  /** Whose progress to show: the folder's until there is a task. */
  private about: { task?: string; folder?: string } = {};
  private warned: Promise<void> | undefined;
  private isMidLine = false;
  private external: { child: External; gone: Promise<void> } | undefined;
  /** Set when this process knows better than the core: after a signal, or from an external command. */
  private exitCode: number | undefined;

  constructor(admin: Admin, caller: Caller) {
    this.admin = admin;
    this.caller = caller;
  }

  async run(spec: SpecInput): Promise<number> {
    const socket = await this.admin.upgrade(ATTACH.path, ATTACH.protocol);
    for (const signal of SIGNALS) process.on(signal, () => this.interrupt(signal));
    // As in a shell, a reader that leaves ends the writer, and that is no success.
    for (const stream of [process.stdout, process.stderr]) {
      stream.removeAllListeners('error').on('error', (error) => this.lostReader(error));
    }
    const ending = new Promise<ToCaller | undefined>((resolve) => {
      this.link = new Link(socket, {
        message: (message, body) =>
          message.op === 'ended' || message.op === 'refused' ? resolve(message) : this.handle(message, body),
        close: () => resolve(undefined),
      });
      this.link.send({ op: 'start', spec });
    });
    this.about.folder = spec.folder;
    const last = await (spec.folder ? whileShowingProgress(this.admin, this.about, ending) : ending);
    await this.warned;
    if (last?.op === 'refused') throw new Error(last.error);
    // An external command that may resume carries on beside the next core's broker.
    if (!last && spec.resume && this.external) await this.external.gone;
    await this.stopExternal();
    if (last?.op !== 'ended') {
      const fate = spec.resume ? 'It resumes when a core starts.' : 'It will fail as interrupted when a core starts.';
      if (spec.resume && this.exitCode !== undefined) return this.exitCode;
      throw new Error(`The core stopped while ${this.id ? `task ${this.id}` : 'the task'} was running. ${fate}`);
    }
    if (this.isMidLine && process.stdout.isTTY) process.stdout.write('\n');
    await printEnding(this.admin, last.task, this.caller.argv);
    if (this.caller.json) printJson(`${this.isMidLine ? '\n' : ''}${JSON.stringify(last.task)}`);
    for (const stream of [process.stdout, process.stderr]) await new Promise((done) => stream.write('', done));
    return this.exitCode || last.exitCode || (last.task.state === 'done' ? 0 : 1);
  }

  private handle(message: ToCaller, body: Buffer): void {
    if (message.op === 'stdin-taken') process.stdin.resume();
    else if (message.op === 'stdout' || message.op === 'stderr') this.show(message.op, body);
    else if (message.op === 'started') this.started(message.task);
  }

  private started(task: Task): void {
    this.id = task.id;
    Object.assign(this.about, { task: task.id, folder: undefined });
    clearProgress();
    this.warned = printViewWarnings(this.admin, task);
    if (task.state === 'queued') warn(`The box is paused, so task ${task.id} waits. Start it with: boxlog resume`);
    void announceApprovals(this.admin, task.id);
    if (task.worker === 'external') {
      void this.whenRunning(task).then((runs) => runs && this.startExternal(task));
      return;
    }
    process.stdin.on('data', (chunk: Buffer) => {
      process.stdin.pause();
      this.link.send({ op: 'stdin' }, chunk);
    });
    for (const event of ['end', 'error']) process.stdin.on(event, () => this.link.send({ op: 'stdin-end' }));
  }

  /** The kill switch holds an external command's start too. Resolves to false if the task ends first. */
  private async whenRunning({ id, state }: Task): Promise<boolean> {
    if (state !== 'queued') return true;
    try {
      for await (const lines of followLog(this.admin, { task: id, type: 'task.state' })) {
        return JSON.parse(lines.at(-1) as string).state === 'running' && this.exitCode === undefined;
      }
    } catch {
      // The run itself reports a core that has gone.
    }
    return false;
  }

  private show(name: 'stdout' | 'stderr', chunk: Buffer): void {
    const stream = process[name];
    if (stream.errored) return;
    if (name === 'stdout') this.isMidLine = chunk.at(-1) !== 0x0a;
    const shown = stream.isTTY
      ? forStream(stream, this.decoders[name].decode(chunk, { stream: true }).replace(/\r\n?/g, '\n'))
      : chunk;
    if (stream.write(shown) || this.link.socket.isPaused()) return;
    this.link.socket.pause();
    void drained(stream).then(() => this.link.socket.resume());
  }

  private startExternal({ id, socket }: Task): void {
    const env = { ...process.env, ...this.caller.env, BOX_SOCKET: socket, BOX_TASK: id };
    const external = startExternal(this.caller.argv, env);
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
    if (this.id === undefined || this.exitCode !== undefined) process.exit(codeOfSignal(signal));
    this.exitCode = codeOfSignal(signal);
    void this.finish(false, `The task was interrupted by ${signal === 'SIGINT' ? 'Ctrl-C' : signal}.`);
  }

  private lostReader(error: Error): void {
    if (this.exitCode !== undefined) return;
    const hasLeft = codeOf(error) === 'EPIPE';
    this.exitCode = hasLeft ? codeOfSignal('SIGPIPE') : 1;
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

/** Resolves to the exit code for this process. */
export function runAttached(admin: Admin, spec: SpecInput, caller: Caller): Promise<number> {
  return new AttachedRun(admin, caller).run(spec);
}
