// Carries the watcher's news to the main thread, in order. Waking that thread for each program would make every start
// a tenth slower, so news waits in shared memory and is fetched in batches.
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { KIB } from '../../../shared/limits.ts';
import type { News } from './messages.ts';

/** The main thread fetches news this long after it has come, unless it needs it sooner. */
const FETCH_MS = 20;
/** The memory is a ring of slots, each with a length and then JSON. Their number is a power of two. */
const SLOTS = 256;
const SLOT_BYTES = 2 * KIB;
const LENGTH_BYTES = 2;
/** Before the slots stand three numbers: slots written, slots read, and whether a fetch is due. */
const [WRITTEN, READ, IS_DUE] = [0, 1, 2];
const HEAD_BYTES = 12;

/** What fits no slot comes as a message, with its place among the slots. A message with neither asks for a fetch. */
type Message = { news: News; afterSlots: number } | undefined;

export const newsMemory = (): SharedArrayBuffer => new SharedArrayBuffer(HEAD_BYTES + SLOTS * SLOT_BYTES);

const offsetOf = (count: number): number => HEAD_BYTES + (count & (SLOTS - 1)) * SLOT_BYTES;

/** For the watcher. Once the function that it gives has returned, a `catchUp` finds that news. */
export function newsSender(memory: SharedArrayBuffer, port: MessagePort): (news: News) => void {
  const [head, slots] = [new Int32Array(memory), Buffer.from(memory)];
  return (news) => {
    const json = JSON.stringify(news);
    const written = Atomics.load(head, WRITTEN);
    const isFull = ((written - Atomics.load(head, READ)) | 0) === SLOTS;
    if (isFull || Buffer.byteLength(json) > SLOT_BYTES - LENGTH_BYTES) {
      port.postMessage({ news, afterSlots: written } satisfies Message);
      return;
    }
    const at = offsetOf(written);
    slots.writeUInt16LE(slots.write(json, at + LENGTH_BYTES), at);
    Atomics.add(head, WRITTEN, 1);
    if (Atomics.exchange(head, IS_DUE, 1) === 0) port.postMessage(undefined satisfies Message);
  };
}

/** For the main thread: has `take` called with all news. Returns `catchUp`, which does so at once for all that was sent. */
export function receiveNews(memory: SharedArrayBuffer, port: MessagePort, take: (news: News) => void): () => void {
  const [head, slots] = [new Int32Array(memory), Buffer.from(memory)];
  const readUpTo = (end: number): void => {
    while (((end - Atomics.load(head, READ)) | 0) > 0) {
      const start = offsetOf(Atomics.load(head, READ)) + LENGTH_BYTES;
      const json = slots.toString('utf8', start, start + slots.readUInt16LE(start - LENGTH_BYTES));
      Atomics.add(head, READ, 1);
      take(JSON.parse(json));
    }
  };
  const fetch = (): void => {
    Atomics.store(head, IS_DUE, 0);
    catchUp();
  };
  const hear = (message: Message): void => {
    if (message) {
      readUpTo(message.afterSlots);
      take(message.news);
    } else {
      setTimeout(fetch, FETCH_MS);
    }
  };
  const catchUp = (): void => {
    // Read first: every message that belongs before these slots is then in the port.
    const written = Atomics.load(head, WRITTEN);
    for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) hear(next.message);
    readUpTo(written);
  };
  port.on('message', hear).unref();
  return catchUp;
}
