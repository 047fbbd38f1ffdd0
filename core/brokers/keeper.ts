import type { SendHandle } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ErrorCode, messageOf } from '../../shared/errors.ts';
import type { Assignment, Conditions, FromBroker } from '../../shared/link/messages.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { BrokerPool } from './pool.ts';
import type { BrokerProcess } from './process.ts';
import { Requests, type Server } from './requests.ts';

/** What the core does for a task's broker. */
export interface BrokerService extends Server {
  assignment(task: LiveTask): Assignment;
  conditions(task: LiveTask): Conditions;
  refused(task: LiveTask, code: ErrorCode): void;
  restarted(): void;
}

const FIRST_RETRY_MS = 20;
const LONGEST_RETRY_MS = 5000;
/** A broker that lived this long was healthy, so the wait before its successor starts small again. */
const HEALTHY_MS = 3000;
const FIRST_START_TRIES = 4;

/** Keeps one broker in front of one task, for as long as the task lives. */
export class BrokerKeeper {
  /** Resolves when the first broker listens. Rejects with the reason if none can be started. */
  readonly ready: Promise<void>;
  private readonly task: LiveTask;
  private readonly pool: BrokerPool;
  private readonly service: BrokerService;
  private current: BrokerProcess | undefined;
  private proxy: SendHandle | undefined;
  private stopped = false;

  constructor(task: LiveTask, pool: BrokerPool, service: BrokerService) {
    this.task = task;
    this.pool = pool;
    this.service = service;
    this.ready = new Promise((resolve, reject) => void this.keep(resolve, reject));
  }

  sendConditions(): void {
    this.current?.link.send(this.service.conditions(this.task));
  }

  /** Has this broker, and any that replaces it, serve the task's proxy on a listening socket. */
  serveProxy(handle: SendHandle | undefined): void {
    this.proxy = handle;
    if (handle && this.task.brokerPid !== undefined) this.current?.child.send('proxy', handle, () => {});
  }

  async stop(): Promise<void> {
    this.stopped = true;
    // Replies that are about to be sent go first.
    await new Promise(setImmediate);
    await this.current?.stop();
  }

  private async keep(listening: () => void, fail: (error: Error) => void): Promise<void> {
    let everListened = false;
    for (let failures = 0; !this.stopped; failures++) {
      const started = Date.now();
      const reason = await this.run(() => {
        everListened = true;
        listening();
      }).catch(messageOf);
      this.task.brokerPid = undefined;
      if (!everListened && failures + 1 >= FIRST_START_TRIES) return fail(new Error(reason));
      if (Date.now() - started > HEALTHY_MS) failures = 0;
      if (!this.stopped) await sleep(Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures));
      if (!this.stopped) this.service.restarted();
    }
    listening();
  }

  /** Runs one broker. Resolves, with the reason, once it is gone. */
  private async run(listening: () => void): Promise<string> {
    const { task, service } = this;
    let reason = 'it exited as it started';
    const broker: BrokerProcess = this.pool.take((message: FromBroker, body: Buffer) => {
      if (message.op === 'refused') service.refused(task, message.code);
      else if (message.op === 'failed') reason = message.error;
      else if (message.op !== 'listening') void requests.answer(message, body);
      else {
        task.brokerPid = broker.child.pid;
        this.serveProxy(this.proxy);
        listening();
      }
    });
    const requests = new Requests(task, broker.link, service);
    this.current = broker;
    this.sendConditions();
    broker.link.send(service.assignment(task));
    await broker.gone;
    return reason;
  }
}
