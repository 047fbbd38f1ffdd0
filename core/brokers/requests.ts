import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../shared/errors.ts';
import { BROKER_REQUESTS, LINK_WINDOW_BYTES, MIB } from '../../shared/limits.ts';
import type { Link } from '../../shared/link/link.ts';
import type { FromBroker, Request, ToBroker } from '../../shared/link/messages.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Observers } from '../observed/index.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { Payload } from '../state/payload.ts';
import { checkHead } from './checks.ts';
import { Replies, type Served } from './replies.ts';
import type { BrokerService } from './service.ts';
import type { WorkerEvents } from './worker-events.ts';

/** What serves brokers: `events` takes their appends, and `service` all else. */
export interface Servers {
  journal: Journal;
  observers: Observers;
  events: WorkerEvents;
  service: BrokerService;
  warn(message: string): void;
}

/** A broker's news of itself. */
type Report = Exclude<FromBroker, Request>;

/** A working broker has fewer requests open than this, its proxy's included. */
const OPEN_REQUESTS = 4 * BROKER_REQUESTS;
/** The bodies of all open requests, which may be waiting for a person. */
const HELD_BYTES = 16 * MIB;
/** After a request that took the core long to start, the task's next one waits this many times as long. */
const REST_FACTOR = 4;
const LEAST_REST_MS = 2;

/** Takes all that one broker sends, and keeps its requests from using more than their share of the core. */
export class Requests {
  private readonly task: LiveTask;
  private readonly link: Link<FromBroker, ToBroker>;
  private readonly servers: Servers;
  private readonly onReport: (report: Report) => void;
  private readonly replies: Replies;
  private readonly starts = new Semaphore(1);
  /** Aborts once the link has closed and each request that came over it has started. */
  private readonly gone = new AbortController();
  private open = 0;
  private heldBytes = 0;
  /** The bodies of appends, which wait for the disk. */
  private windowBytes = 0;

  constructor(task: LiveTask, link: Link<FromBroker, ToBroker>, servers: Servers, onReport: (report: Report) => void) {
    this.task = task;
    this.link = link;
    this.servers = servers;
    this.onReport = onReport;
    this.replies = new Replies(task, link, servers.journal);
    link.socket.on('drain', () => this.regulate());
    link.socket.on('close', () => this.starts.run(() => this.gone.abort()));
  }

  /** Throws if the message is none that a broker sends. */
  readonly receive = (message: FromBroker, body: Buffer): void => {
    checkHead(message);
    if ('id' in message) this.take(message, body);
    else this.onReport(message);
  };

  private take(message: Request & { id: number }, body: Buffer): void {
    const bytes = body.length;
    const windowBytes = message.op === 'append' ? bytes : 0;
    this.open++;
    this.heldBytes += bytes;
    this.windowBytes += windowBytes;
    this.regulate();
    const payload = new Payload(body, () => {
      this.heldBytes -= bytes;
      this.windowBytes -= windowBytes;
      this.regulate();
    });
    void this.answer(message, payload);
  }

  private async answer(request: Request & { id: number }, payload: Payload): Promise<void> {
    const { task, replies } = this;
    try {
      const served = await (request.op === 'append'
        ? this.servers.events.append(task, request, payload.bytes)
        : this.startPaced(request, payload));
      payload.release();
      const sending = replies.send(request.id, served);
      if (sending) await sending;
    } catch (error) {
      // Anything but a refusal leaves the outcome unknown. The broker goes, and with it the worker's connection.
      if (error instanceof Refusal)
        replies.send(request.id, { outcome: { is: 'refused', code: error.code, error: error.message } });
      else this.link.socket.destroy(error as Error);
    } finally {
      this.open--;
      payload.release();
      this.regulate();
    }
  }

  /** Requests other than appends start one at a time, and other tasks' commits go between them. */
  private startPaced(request: Exclude<Request, { op: 'append' }>, payload: Payload): Promise<Served> {
    return new Promise((resolve) =>
      this.starts.run(async () => {
        const started = performance.now();
        resolve(this.servers.service.serve(this.task, request, payload, this.gone.signal));
        const restMs = REST_FACTOR * (performance.now() - started);
        if (restMs >= LEAST_REST_MS) await sleep(restMs);
        await this.replies.caughtUp();
      }),
    );
  }

  /** Leaves requests in the broker's socket while the core holds enough for this task. */
  private regulate(): void {
    const { socket } = this.link;
    const isFull = this.windowBytes >= LINK_WINDOW_BYTES || this.heldBytes >= HELD_BYTES || this.open >= OPEN_REQUESTS;
    if (isFull || socket.writableNeedDrain) socket.pause();
    else if (socket.isPaused()) socket.resume();
  }
}
