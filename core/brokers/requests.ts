import { Refusal } from '../../shared/errors.ts';
import { LINK_WINDOW_BYTES } from '../../shared/limits.ts';
import type { Link } from '../../shared/link/link.ts';
import type { FromBroker, Reply, Request, ToBroker } from '../../shared/link/messages.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { LiveTask } from '../state/live-task.ts';

export type Result = Pick<Reply, 'seq' | 'at' | 'prev' | 'replayed' | 'afterLine'> & { body?: string | Buffer };

export interface Server {
  /** Rejects with a Refusal for the worker. */
  serve(task: LiveTask, request: Request, body: Buffer): Promise<Result>;
}

/** Answers one broker's requests, and keeps them from taking more than their share of the core. */
export class Requests {
  private readonly task: LiveTask;
  private readonly link: Link<FromBroker, ToBroker>;
  private readonly server: Server;
  private readonly starts = new Semaphore(1);
  /** Of appends that wait for the disk. A call does not count: it may wait for a person, while steps go on. */
  private windowBytes = 0;

  constructor(task: LiveTask, link: Link<FromBroker, ToBroker>, server: Server) {
    this.task = task;
    this.link = link;
    this.server = server;
  }

  async answer(request: Request & { id: number }, body: Buffer): Promise<void> {
    const { link, task } = this;
    const { id } = request;
    const bytes = request.op === 'append' ? body.length : 0;
    this.windowBytes += bytes;
    if (this.windowBytes >= LINK_WINDOW_BYTES) link.socket.pause();
    try {
      if (request.op !== 'append') await this.ownTurn();
      const { seq, at, prev, replayed, afterLine, body: answer } = await this.server.serve(task, request, body);
      link.send({ op: 'reply', id, usedBytes: task.quota.usedBytes, seq, at, prev, replayed, afterLine }, answer);
    } catch (error) {
      // Anything but a refusal leaves the outcome unknown. The broker goes, and with it the worker's connection.
      if (!(error instanceof Refusal)) {
        link.socket.destroy();
        throw error;
      }
      const refusal = { code: error.code, error: error.message };
      link.send({ op: 'reply', id, usedBytes: task.quota.usedBytes, refusal });
    } finally {
      this.windowBytes -= bytes;
      if (this.windowBytes < LINK_WINDOW_BYTES && link.socket.isPaused()) link.socket.resume();
    }
  }

  /** Calls and questions are parsed in the core. One starts in each turn of the event loop, so others commit between. */
  private ownTurn(): Promise<void> {
    return new Promise((start) =>
      this.starts.run(() => {
        start();
        return new Promise(setImmediate);
      }),
    );
  }
}
