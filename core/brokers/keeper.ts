import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/errors.ts';
import type { TaskNetwork } from '../sandbox/network/types.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { BrokerPool } from './pool.ts';
import type { BrokerProcess } from './process.ts';
import { Requests, type Servers } from './requests.ts';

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
  private readonly servers: Servers;
  private current: BrokerProcess | undefined;
  private network: TaskNetwork | undefined;
  private stopped = false;

  constructor(task: LiveTask, pool: BrokerPool, servers: Servers) {
    this.task = task;
    this.pool = pool;
    this.servers = servers;
    this.ready = new Promise((resolve, reject) => void this.keep(resolve, reject));
  }

  sendConditions(): void {
    this.current?.link.send(this.servers.service.conditions(this.task));
  }

  /** Resolves once what the broker has been sent is in force there. One that starts later is sent all anew. */
  async caughtUp(): Promise<void> {
    await this.current?.ping();
  }

  /** Has the broker close its connections to hosts, and report what they carried. */
  hangUp(): void {
    this.current?.link.send({ op: 'hangUp' });
  }

  /** Has this broker, and any that replaces it, serve the sockets of the task's network. */
  serveProxy(network: TaskNetwork | undefined): void {
    this.network = network;
    if (this.task.brokerPid !== undefined) this.current?.sockets.serve(network);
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
      if (!everListened && failures + 1 >= FIRST_START_TRIES)
        return fail(new Error(`The task's broker could not start: ${reason}.`));
      if (Date.now() - started > HEALTHY_MS) failures = 0;
      if (!this.stopped) await sleep(Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures));
      if (!this.stopped) this.servers.service.restarts++;
    }
    listening();
  }

  /** Runs one broker. Resolves, with the reason, once it is gone. */
  private async run(listening: () => void): Promise<string> {
    const { task, servers } = this;
    const { service } = servers;
    let reason = 'it exited as it started';
    const broker = this.pool.take(task.id);
    broker.handle = new Requests(task, broker.link, servers, (report) => {
      if (report.op === 'refused') service.refused(task, report.counts);
      else if (report.op === 'traffic') servers.observers.of(task).network.traffic(report);
      else if (report.op === 'connectInside') broker.sockets.connectInside(report);
      else if (report.op === 'pong') broker.ponged();
      else if (report.op === 'failed') reason = report.error;
      else {
        task.brokerPid = broker.child.pid;
        this.serveProxy(this.network);
        listening();
      }
    }).receive;
    this.current = broker;
    this.sendConditions();
    broker.link.send(service.assignment(task));
    await broker.gone;
    if (broker.failure) servers.warn(`The broker of task ${task.id} was replaced: ${messageOf(broker.failure)}.`);
    return reason;
  }
}
