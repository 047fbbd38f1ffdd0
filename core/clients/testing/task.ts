import {
  type Change,
  type EventOf,
  type EventType,
  isLive,
  type LogEvent,
  type Task,
  type TaskState,
} from '../../../shared/events.ts';
import type { EventMatch, TestBox, TypedMatch } from './box.ts';
import { accepted, type Reply, request } from './request.ts';
import { until } from './wait.ts';

/** As the flags of `boxlog keep`. */
interface KeepOptions {
  paths?: string[];
  ignored?: boolean;
  merge?: boolean;
  branch?: string;
}

/** A task in a test box. It stays usable across restarts of the core. */
export class TestTask {
  readonly id: string;
  /** Its broker's socket, for a worker of your own: `new Client({ socket })`. */
  readonly socket: string;
  private readonly box: TestBox;

  constructor(box: TestBox, id: string, socket: string) {
    this.box = box;
    this.id = id;
    this.socket = socket;
  }

  /** Sends a request to its broker, as its worker would. A refusal is a reply like any other. */
  post(path: string, body: unknown): Promise<Reply> {
    return request(this.socket, 'POST', path, body);
  }

  get(path: string): Promise<Reply> {
    return request(this.socket, 'GET', path);
  }

  /** The task as it stands. */
  async now(): Promise<Task> {
    return accepted(await this.box.api('GET', `/api/tasks/${this.id}?last=0`)).task;
  }

  events<T extends EventType>(type: T): Promise<EventOf<T>[]>;
  events(type?: string): Promise<LogEvent[]>;
  events(type?: string): Promise<LogEvent[]> {
    return this.box.events({ task: this.id, type });
  }

  waitForEvent<T extends EventType>(match: TypedMatch<T>, timeoutMs?: number): Promise<EventOf<T>>;
  waitForEvent(match: EventMatch, timeoutMs?: number): Promise<LogEvent>;
  waitForEvent(match: EventMatch, timeoutMs?: number): Promise<LogEvent> {
    return this.box.waitForEvent(match, timeoutMs, this.id);
  }

  /** Rejects at once, with the task's error, if it ends in a state from which `state` cannot follow. */
  async waitForState(state: TaskState, timeoutMs?: number): Promise<Task> {
    const isOver = (task: Task): boolean => !isLive(task.state) && state !== 'undone';
    const task = await this.wait(
      `task ${this.id} to be ${state}`,
      (now) => now.state === state || isOver(now),
      timeoutMs,
    );
    if (task.state !== state) throw new Error(`Task ${this.id} is ${task.state}, not ${state}. ${task.error ?? ''}`);
    return task;
  }

  /** Resolves once it is done, failed or undone. */
  ended(timeoutMs?: number): Promise<Task> {
    return this.wait(`task ${this.id} to end`, ({ state }) => !isLive(state), timeoutMs);
  }

  async finish(outcome: { ok: boolean; summary?: string; error?: string } = { ok: true }): Promise<Task> {
    return accepted(await this.box.api('POST', `/api/tasks/${this.id}/finish`, outcome));
  }

  /** The end of what its worker has printed. */
  async output(): Promise<string> {
    return accepted(await this.box.api('GET', `/api/tasks/${this.id}/output`)).output;
  }

  /** The files that it has added, modified or deleted. */
  async diff(): Promise<Change[]> {
    return accepted(await this.box.api('GET', `/api/tasks/${this.id}/diff`));
  }

  /** Applies an ended task's changes to its folder. */
  async keep(options: KeepOptions = {}): Promise<Task> {
    return accepted(await this.box.api('POST', `/api/tasks/${this.id}/keep`, options));
  }

  private wait(what: string, test: (task: Task) => boolean, timeoutMs: number | undefined): Promise<Task> {
    return until(what, () => this.now().then((task) => test(task) && task), timeoutMs);
  }
}
