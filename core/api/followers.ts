import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { writePart } from '../../shared/http/answer.ts';
import { MIB } from '../../shared/limits.ts';
import type { Selection, StoredLine, StoredLog } from '../log/stored-log.ts';
import { whileWanted } from './history-query.ts';

const HEARTBEAT_MS = 15_000;
/** After each write followers rest, and longer the more there are, so that together they cost writers little. */
const REST_MS_PER_FOLLOWER = 2;
const LEAST_REST_MS = 10;
const LONGEST_REST_MS = 1000;
const SHARED_BYTES = 4 * MIB;

const EVENT_END = Buffer.from('\n\n');

/** What a follower wants of each line. */
export type Wanted = Omit<Selection, 'after' | 'end' | 'last' | 'limit'>;

const asEvents = (lines: StoredLine[]): Buffer =>
  Buffer.concat(lines.flatMap(({ seq, bytes }) => [Buffer.from(`id: ${seq}\ndata: `), bytes, EVENT_END]));

/** A page of the log as Server-Sent Events. */
interface Part {
  bytes: Buffer;
  reached: number;
}

/** Each client is a position in the file, so replay and live are one loop with no seam, and a slow client holds one page. */
export class Followers {
  private count = 0;
  private rest: Promise<void> | undefined;
  private readonly stored: StoredLog;
  /** Followers wake together, so most of them want the part that the first one made. */
  private readonly parts = new LRUCache<string, Part>({
    max: 256,
    maxSize: SHARED_BYTES,
    sizeCalculation: ({ bytes }) => bytes.length + 1,
  });

  constructor(stored: StoredLog) {
    this.stored = stored;
  }

  /** Sends the matching lines after line `after`, and resolves once the client has left. */
  async follow(response: ServerResponse, after: number, wanted: Wanted): Promise<void> {
    const { stored } = this;
    const left = whileWanted(response);
    response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'x-accel-buffering': 'no' });
    response.write('retry: 1000\n\n');
    const heartbeat = setInterval(() => response.writableNeedDrain || response.write(':\n\n'), HEARTBEAT_MS);
    this.count++;
    try {
      for (let position = after; !response.destroyed; await stored.grown(position, left)) {
        const end = stored.lines;
        for await (const bytes of this.between(position, end, wanted, left)) {
          if (!(await writePart(response, bytes))) return;
        }
        position = Math.max(position, end);
        await this.rested();
      }
    } finally {
      this.count--;
      clearInterval(heartbeat);
    }
  }

  private async *between(after: number, end: number, wanted: Wanted, signal: AbortSignal): AsyncGenerator<Buffer> {
    if (wanted.words || wanted.allows) {
      for await (const lines of this.stored.select({ ...wanted, after, end }, signal)) yield asEvents(lines);
      return;
    }
    for (let position = after; position < end; ) {
      const { bytes, reached } = this.part(position, end, wanted);
      yield bytes;
      position = reached;
    }
  }

  private part(after: number, end: number, filter: Wanted): Part {
    const key = JSON.stringify([after, end, filter.task, filter.type, filter.since, filter.until]);
    let part = this.parts.get(key);
    if (!part) {
      const page = this.stored.page(after, filter);
      const lines = page.lines.filter(({ number }) => number <= end);
      part = { bytes: asEvents(lines), reached: Math.min(page.reached, end) };
      this.parts.set(key, part);
    }
    return part;
  }

  private rested(): Promise<void> {
    const ms = Math.min(LONGEST_REST_MS, Math.max(LEAST_REST_MS, this.count * REST_MS_PER_FOLLOWER));
    this.rest ??= sleep(ms).then(() => {
      this.rest = undefined;
    });
    return this.rest;
  }
}
