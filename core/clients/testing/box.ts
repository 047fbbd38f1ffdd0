/// <reference lib="esnext.disposable" preserve="true" />
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import type { Approval, EventOf, EventType, LogEvent, Task } from '../../../shared/events.ts';
import type { SpecInput } from '../../../shared/spec.ts';
import { DIST } from '../../system/paths.ts';
import { readSettings, type Settings, settingsAsEnv } from '../../system/settings.ts';
import { editVaultFile } from '../../vault/file.ts';
import { queryOf } from '../admin.ts';
import { spawnCore } from '../spawn-core.ts';
import { withOwnScript } from './own-script.ts';
import { accepted, type Reply, request } from './request.ts';
import { TestTask } from './task.ts';
import { TemporaryHome } from './temporary-home.ts';
import { until } from './wait.ts';

export interface BoxOptions {
  /** Names and values for the vault. */
  vault?: Record<string, string>;
  /** Built-in apps by name, and your own by the path of their module. */
  apps?: string[];
  /** More variables for the core, such as `BOX_APPROVAL_WAIT_MS` or `BOX_PORT`. */
  env?: Record<string, string>;
  /** Confine tasks as in production. This needs root. */
  isolated?: boolean;
  /** An existing home to use, which `close` then leaves in place. */
  home?: string;
}

/** Fields that an event must have, or a test of it. */
export type EventMatch = Record<string, unknown> | ((event: LogEvent) => boolean);

/** A match that settles the event's type. */
export type TypedMatch<T extends EventType> =
  { type: T; [field: string]: unknown } | ((event: LogEvent) => event is Extract<LogEvent, { type: T }>);

type EventFilter = { task?: string; type?: string; after?: number };

const BROKERS_WAIT_MS = 60_000;

export class TestBox {
  readonly home: string;
  /** All that its cores have printed. */
  output = '';
  private readonly settings: Settings;
  private readonly env: NodeJS.ProcessEnv;
  private readonly temporary: TemporaryHome | undefined;
  private core: ChildProcess | undefined;

  constructor({ vault = {}, apps = [], env = {}, isolated = false, home }: BoxOptions = {}) {
    if (home === undefined) {
      this.temporary = new TemporaryHome();
      home = this.temporary.path;
    }
    this.home = home;
    chmodSync(this.home, 0o711);
    // The caller's own BOX_ variables name a real box, which a test must never touch.
    const flags = { home: this.home, apps: [...apps, env.BOX_APPS ?? ''].join(','), isolation: isolated };
    this.settings = readSettings(flags, { BOX_PORT: '0', ...env });
    // A test runner's NODE_OPTIONS, such as a loader or a debugger, are not meant for the core.
    this.env = {
      ...process.env,
      NODE_OPTIONS: undefined,
      BOX_URL: undefined,
      BOX_TOKEN: undefined,
      SUDO_USER: undefined,
      ...env,
      ...settingsAsEnv(this.settings),
    };
    for (const [name, value] of Object.entries(vault)) editVaultFile(this.settings.vaultFile, name, value);
  }

  /** The core's process id, while one runs. */
  get pid(): number | undefined {
    return this.core?.pid;
  }

  /** Starts the core, with these flags of `boxlog serve`. Resolves once every live task's broker answers. */
  async start(...flags: string[]): Promise<this> {
    const printedBefore = this.output.length;
    // It also stops by itself if this process dies.
    const { child, ready } = spawnCore(this.settings, ['--stop-with-parent', ...flags], 'pipe', this.env);
    this.core = child;
    this.temporary?.usedBy(child.pid);
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (printed) => {
        this.output += printed;
      });
    }
    if (!(await ready)) throw new Error(`The core did not start: ${this.output.slice(printedBefore)}`);
    const hasBroker = (task: Task): boolean => task.brokerPid !== undefined;
    await until(
      'the brokers',
      async () => accepted<Task[]>(await this.api('GET', '/api/tasks?state=live')).every(hasBroker),
      BROKERS_WAIT_MS,
    );
    return this;
  }

  /** Stops the core in good order. Unfinished tasks resume at the next `start`. */
  stop(): Promise<void> {
    return this.signal('SIGTERM');
  }

  /** Kills the core with SIGKILL. */
  crash(): Promise<void> {
    return this.signal('SIGKILL');
  }

  /** Stops the core, if it runs, and starts another. */
  async restart(): Promise<this> {
    await this.stop();
    return this.start();
  }

  /** Stops the core and removes the temporary home. */
  async close(): Promise<void> {
    await this.stop();
    await this.temporary?.remove();
  }

  /** Lets `await using box = await startBox()` close it. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Sends a request to the admin API. A refusal is a reply like any other. */
  api(method: string, path: string, body?: unknown): Promise<Reply> {
    return request(this.settings.home.apiSocket, method, path, body);
  }

  /** Runs the `boxlog` command on this box. */
  async cli(args: string[], input = ''): Promise<{ code: number | null; stdout: string; stderr: string }> {
    const child = spawn(process.execPath, [join(DIST, 'boxlog.cjs'), ...args], { env: this.env });
    child.stdin.on('error', () => {}).end(input);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    return { code, stdout, stderr };
  }

  /** Creates a task. With no `command` or `worker` it is external: the test is its worker. */
  async spawn(spec: Partial<SpecInput> = {}): Promise<TestTask> {
    const { id } = accepted<Task>(await this.api('POST', '/api/tasks', { title: 'test', ...withOwnScript(spec) }));
    return new TestTask(this, id, this.settings.home.brokerSocket(id));
  }

  /** Creates a task whose worker follows a script, such as `say hello`. */
  fake(script: string | string[], spec: Partial<SpecInput> = {}): Promise<TestTask> {
    return this.spawn({ ...spec, worker: 'fake', prompt: [script].flat().join('\n') });
  }

  events<T extends EventType>(filter: EventFilter & { type: T }): Promise<EventOf<T>[]>;
  events(filter?: EventFilter): Promise<LogEvent[]>;
  async events(filter: EventFilter = {}): Promise<LogEvent[]> {
    return accepted(await this.api('GET', `/api/log${queryOf(filter)}`));
  }

  /** Resolves to the first event that matches, whether it is already logged or yet to come. */
  waitForEvent<T extends EventType>(match: TypedMatch<T>, timeoutMs?: number, task?: string): Promise<EventOf<T>>;
  waitForEvent(match: EventMatch, timeoutMs?: number, task?: string): Promise<LogEvent>;
  waitForEvent(match: EventMatch, timeoutMs?: number, task?: string): Promise<LogEvent> {
    const hasFields = (event: LogEvent): boolean =>
      Object.entries(match).every(([name, value]) => isDeepStrictEqual(event[name as keyof LogEvent], value));
    let after = 0;
    const probe = async (): Promise<LogEvent | undefined> => {
      const events = await this.events({ task, after });
      const found = events.find(typeof match === 'function' ? match : hasFields);
      after = events.at(-1)?.seq ?? after;
      return found;
    };
    return until(`an event like ${typeof match === 'function' ? match : JSON.stringify(match)}`, probe, timeoutMs);
  }

  async pendingApprovals(): Promise<Approval[]> {
    return accepted(await this.api('GET', '/api/approvals?state=pending'));
  }

  /** Resolves to the oldest pending approval, once there is one. */
  waitForApproval(timeoutMs?: number): Promise<Approval> {
    return until('an approval', async () => (await this.pendingApprovals())[0], timeoutMs);
  }

  /** Approves this approval or, with none given, the next that is pending. */
  approve(id?: string): Promise<Approval> {
    return this.answer(id, true);
  }

  deny(id?: string): Promise<Approval> {
    return this.answer(id, false);
  }

  /** Every sample, by its name and labels as Prometheus text has them: `boxlog_refused_total{code="too_large"}`. */
  async metrics(): Promise<Record<string, number>> {
    const samples = (await this.api('GET', '/metrics')).text.matchAll(/^([^#\s].*) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  }

  /** Resolves to a sample once it is at least `least`. A broker's refusals reach the metrics a moment after its answer. */
  async waitForMetric(name: string, least: number, timeoutMs?: number): Promise<number> {
    const probe = async () => {
      const value = (await this.metrics())[name];
      return value !== undefined && value >= least && { value };
    };
    return (await until(`${name} to reach ${least}`, probe, timeoutMs)).value;
  }

  private async answer(id: string | undefined, approved: boolean): Promise<Approval> {
    const path = `/api/approvals/${encodeURIComponent(id ?? (await this.waitForApproval()).id)}`;
    return accepted(await this.api('POST', path, { approved, by: 'test' }));
  }

  private async signal(signal: NodeJS.Signals): Promise<void> {
    const { core } = this;
    this.core = undefined;
    if (!core || core.exitCode !== null || core.signalCode !== null) return;
    core.kill(signal);
    await once(core, 'exit');
  }
}

/** A running box with no TCP port, which needs no root. Call `close` when done. */
export async function startBox(options: BoxOptions = {}): Promise<TestBox> {
  const box = new TestBox(options);
  try {
    return await box.start();
  } catch (error) {
    await box.close();
    throw error;
  }
}
