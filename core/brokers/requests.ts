import { Refusal } from '../../shared/errors.ts';
import { LINK_WINDOW_BYTES } from '../../shared/limits.ts';
import type { Link } from '../../shared/link/link.ts';
import type { FromBroker, Request, ToBroker } from '../../shared/link/messages.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { BrokerService } from './service.ts';
import type { WorkerEvents } from './worker-events.ts';

/** What serves brokers: `events` takes their appends, and `service` all else. */
export interface Servers {
  events: WorkerEvents;
  service: BrokerService;
}

/** A broker's news of itself. */
type Report = Exclude<FromBroker, Request>;

/** Takes all that one broker sends, and keeps its requests from using more than their share of the core. */
export class Requests {
  private readonly task: LiveTask;
  private readonly link: Link<FromBroker, ToBroker>;
  private readonly servers: Servers;
  private readonly onReport: (report: Report) => void;
  private readonly starts = new Semaphore(1);
  /** Of appends that wait for the disk. A call does not count: it may wait for a person, while steps go on. */
  private windowBytes = 0;

  constructor(task: LiveTask, link: Link<FromBroker, ToBroker>, servers: Servers, onReport: (report: Report) => void) {
    this.task = task;
    this.link = link;
    this.servers = servers;
    this.onReport = onReport;
  }

  readonly receive = async (message: FromBroker, body: Buffer): Promise<void> => {
    if (!('id' in message)) return this.onReport(message);
    const { link, task, servers } = this;
    const { id } = message;
    const bytes = message.op === 'append' ? body.length : 0;
    this.windowBytes += bytes;
    if (this.windowBytes >= LINK_WINDOW_BYTES) link.socket.pause();
    try {
      const answer = await (message.op === 'append'
        ? servers.events.append(task, message, body)
        : this.afterOtherTasks().then(() => servers.service.serve(task, message, body)));
      link.send({ op: 'reply', id, usedBytes: task.quota.usedBytes, outcome: answer.outcome }, answer.body);
    } catch (error) {
      // Anything but a refusal leaves the outcome unknown. The broker goes, and with it the worker's connection.
      if (!(error instanceof Refusal)) {
        link.socket.destroy();
        throw error;
      }
      const outcome = { is: 'refused', code: error.code, error: error.message } as const;
      link.send({ op: 'reply', id, usedBytes: task.quota.usedBytes, outcome });
    } finally {
      this.windowBytes -= bytes;
      if (this.windowBytes < LINK_WINDOW_BYTES && link.socket.isPaused()) link.socket.resume();
    }
  };

  /** Calls and questions are parsed in the core. One starts in each turn of the event loop, so others commit between. */
  private afterOtherTasks(): Promise<void> {
    return new Promise((start) =>
      this.starts.run(() => {
        start();
        return new Promise(setImmediate);
      }),
    );
  }
}
