import * as fs from 'node:fs';
import { join } from 'node:path';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import { messageOf } from '../../../shared/errors.ts';
import { O_CLOEXEC } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';
import { DIST } from '../../system/paths.ts';
import { type News, type Order, type WatchedTask, type WatcherSetup, WINDOW_BYTES } from './messages.ts';
import { newsMemory, receiveNews } from './news.ts';
import type { Observer } from './types.ts';

const RING = Buffer.from(BigUint64Array.of(1n).buffer);
/** A task's news is paid off this long after it came, which bounds how much the main thread takes in a second. */
const PAY_MS = 20;

/** Left alone, the heap would grow by tens of megabytes on the garbage of long argument lists. */
const WATCHER_HEAP = { maxYoungGenerationSizeMb: 6, maxOldGenerationSizeMb: 256 };

const eventfd = declare('int eventfd(uint count, int flags)');

interface Entry {
  task: WatchedTask;
  observer: Observer;
  unpaidBytes: number;
  isHeld: boolean;
}

/** A thread that keeps no process alive, and whose descriptors outlast it. */
export function startThread(program: 'watcher' | 'starter', options: object = {}): Worker {
  const file = join(DIST, `lib/${program}.cjs`);
  const thread = new Worker(file, { trackUnmanagedFds: false, execArgv: [], env: {}, ...options });
  thread.unref();
  return thread;
}

/** The main thread's end of the watcher. If that thread dies, so does every watch, and its tasks start nothing more. */
export class WatcherLink {
  isAlive = true;
  private readonly port: MessagePort;
  private readonly catchUp: () => void;
  private readonly bell = eventfd(0, O_CLOEXEC);
  private readonly entries = new Map<number, Entry>();
  private lastId = 0;
  /** The process can't exit while one of its threads waits in the kernel. */
  private readonly onExit = () => {
    this.order({ op: 'exit' });
    this.closeListeners();
  };

  constructor() {
    const { port1, port2 } = new MessageChannel();
    const workerData: WatcherSetup = { port: port2, memory: newsMemory(), bell: this.bell };
    const thread = startThread('watcher', { workerData, transferList: [port2], resourceLimits: WATCHER_HEAP });
    this.port = port1;
    this.catchUp = receiveNews(workerData.memory, port1, (news) => this.take(news));
    process.on('exit', this.onExit);
    let reason = 'its watcher has ended';
    thread.on('error', (error) => {
      reason = `its watcher failed: ${messageOf(error)}`;
    });
    thread.on('exit', () => this.fail(reason));
  }

  /** Takes over the listener. Returns what ends the watch, for when the task's processes are gone. */
  watch(facts: Omit<WatchedTask, 'id' | 'owed'>, observer: Observer): () => void {
    const task = { ...facts, id: ++this.lastId, owed: new Int32Array(new SharedArrayBuffer(4)) };
    const entry = { task, observer, unpaidBytes: 0, isHeld: false };
    this.entries.set(task.id, entry);
    this.order({ op: 'watch', task });
    observer.watchBegan({ catchUp: this.catchUp, hold: (held) => this.hold(entry, held) });
    return () => {
      this.catchUp();
      if (this.entries.delete(task.id)) this.order({ op: 'close', id: task.id });
    };
  }

  private order(order: Order): void {
    this.port.postMessage(order);
    fs.writeSync(this.bell, RING);
  }

  private take([id, bytes, sight]: News): void {
    const entry = this.entries.get(id);
    if (!entry) return;
    if (entry.unpaidBytes === 0) setTimeout(() => this.pay(entry), PAY_MS);
    entry.unpaidBytes += bytes;
    if ('program' in sight) entry.observer.sawProgram(sight.program);
    else if ('blocked' in sight) entry.observer.sawBlocked(sight.blocked);
    else entry.observer.watchFailed(sight.failure);
  }

  private pay(entry: Entry): void {
    this.lessen(entry, entry.unpaidBytes);
    entry.unpaidBytes = 0;
  }

  /** The watcher serves no task that owes `WINDOW_BYTES`, so adding that much to its debt holds the task. */
  private hold(entry: Entry, held: boolean): void {
    if (held === entry.isHeld) return;
    entry.isHeld = held;
    if (held) Atomics.add(entry.task.owed, 0, WINDOW_BYTES);
    else this.lessen(entry, WINDOW_BYTES);
  }

  private lessen({ task: { id, owed } }: Entry, bytes: number): void {
    const wasFull = Atomics.sub(owed, 0, bytes) >= WINDOW_BYTES;
    if (wasFull && this.entries.has(id)) this.order({ op: 'resume', id });
  }

  private closeListeners(): void {
    for (const { task } of this.entries.values()) fs.closeSync(task.listener);
    this.entries.clear();
  }

  private fail(reason: string): void {
    this.isAlive = false;
    this.catchUp();
    for (const { observer } of this.entries.values()) observer.watchFailed(reason);
    this.closeListeners();
    process.off('exit', this.onExit);
    fs.closeSync(this.bell);
  }
}
