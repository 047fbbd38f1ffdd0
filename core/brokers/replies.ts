import { drained } from '../../shared/drained.ts';
import { REPLY_PART_BYTES } from '../../shared/limits.ts';
import type { Link } from '../../shared/link/link.ts';
import type { FromBroker, Reply, ToBroker } from '../../shared/link/messages.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';

/** What a request came to. A line of the log is given by its number, so a reply that waits holds none of its bytes. */
export interface Served {
  outcome: Reply['outcome'];
  body?: string | Buffer;
  line?: number;
}

/** Sends one broker its replies, no faster than it reads them. So what the core holds for them is bounded. */
export class Replies {
  private readonly task: LiveTask;
  private readonly link: Link<FromBroker, ToBroker>;
  private readonly journal: Journal;
  private readonly oneAtATime = new Semaphore(1);

  constructor(task: LiveTask, link: Link<FromBroker, ToBroker>, journal: Journal) {
    this.task = task;
    this.link = link;
    this.journal = journal;
  }

  /** Sends at once unless the reply is large or must be read; then the promise resolves once it is on its way. */
  send(id: number, { outcome, body = '', line }: Served): Promise<void> | undefined {
    if (line === undefined && body.length <= REPLY_PART_BYTES) return void this.finish(id, outcome, body);
    const { stored } = this.journal;
    return this.oneAtATime.run(async () => {
      const bytes = typeof body === 'string' ? Buffer.from(body) : body;
      const length = line === undefined ? bytes.length : stored.lengthOf(line);
      const partAt = (from: number): Buffer => {
        if (line === undefined) return bytes.subarray(from, from + REPLY_PART_BYTES);
        return length <= REPLY_PART_BYTES ? this.journal.line(line) : stored.partOf(line, from, REPLY_PART_BYTES);
      };
      for (let from = 0; this.link.socket.writable; from += REPLY_PART_BYTES) {
        const isLast = from + REPLY_PART_BYTES >= length;
        if (isLast) this.finish(id, outcome, partAt(from));
        else this.link.send({ op: 'part', id }, partAt(from));
        await this.room();
        if (isLast) return;
      }
    });
  }

  /** Resolves once earlier replies are on their way, other tasks have had the event loop, and the broker keeps up. */
  caughtUp(): Promise<void> {
    return this.oneAtATime.run(() => this.room());
  }

  private async room(): Promise<void> {
    await new Promise(setImmediate);
    if (this.link.socket.writableNeedDrain) await drained(this.link.socket);
  }

  private finish(id: number, outcome: Reply['outcome'], body: string | Buffer): void {
    this.link.send({ op: 'reply', id, usedBytes: this.task.quota.usedBytes, outcome }, body);
  }
}
