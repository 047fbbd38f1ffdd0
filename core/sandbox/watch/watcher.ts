// The program of the one thread that answers the watched system calls of all tasks, one call of each task in turn.
import * as fs from 'node:fs';
import { receiveMessageOnPort, workerData } from 'node:worker_threads';
import { KIB } from '../../../shared/limits.ts';
import { setThreadGroups } from '../../files/owner.ts';
import { Epoll } from './epoll.ts';
import { inspect } from './inspect.ts';
import { type Order, type Sight, type WatchedTask, type WatcherSetup, WINDOW_BYTES } from './messages.ts';
import { newsSender } from './news.ts';
import { answer, isWaiting, receive, wakeInPlace } from './notifications.ts';

/** What even the smallest news counts for, since each one costs the main thread some work. */
const NEWS_BYTES = KIB;
/** After a call that took longer than this to read, its task waits as long again, and the others go first. */
const SLOW_CALL_MS = 10;

const { port, memory, bell } = workerData as WatcherSetup;
const tell = newsSender(memory, port);
const epoll = new Epoll();
const byId = new Map<number, WatchedTask>();
const byListener = new Map<number, WatchedTask>();
/** Until when each task that made a slow call waits. */
const resting = new Map<WatchedTask, number>();

function bytesOf(sight: Sight): number {
  if (!('program' in sight)) return NEWS_BYTES;
  const { path, cwd, argv } = sight.program;
  return argv.reduce((sum, word) => sum + word.length + 1, NEWS_BYTES + path.length + cwd.length);
}

function serve(task: WatchedTask): void {
  const { id, listener, owed } = task;
  if (Atomics.load(owed, 0) >= WINDOW_BYTES) {
    epoll.include(listener, false);
    return;
  }
  const call = receive(listener);
  if (!call) return;
  const began = performance.now();
  const { sight, errno } = inspect(call, task);
  const tookMs = performance.now() - began;
  if (sight && isWaiting(listener, call)) {
    const bytes = bytesOf(sight);
    Atomics.add(owed, 0, bytes);
    // Before the answer: whatever the program then does, the main thread can already find this.
    tell([id, bytes, sight]);
  }
  answer(listener, call, errno);
  if (tookMs <= SLOW_CALL_MS) return;
  resting.set(task, performance.now() + tookMs);
  epoll.include(listener, false);
}

function obey(order: Order): void {
  if (order.op === 'exit') process.exit();
  if (order.op === 'watch') {
    byId.set(order.task.id, order.task);
    byListener.set(order.task.listener, order.task);
    wakeInPlace(order.task.listener);
  }
  const task = byId.get(order.op === 'watch' ? order.task.id : order.id) as WatchedTask;
  epoll.include(task.listener, order.op !== 'close' && !resting.has(task));
  if (order.op !== 'close') return;
  byId.delete(task.id);
  byListener.delete(task.listener);
  resting.delete(task);
  fs.closeSync(task.listener);
}

function takeOrders(): void {
  fs.readSync(bell, Buffer.alloc(8));
  for (let order = receiveMessageOnPort(port); order; order = receiveMessageOnPort(port)) obey(order.message);
}

// Each miss along PATH comes as an error, and a stack would cost more than the look itself.
Error.stackTraceLimit = 0;
// This thread looks up programs with a task's rights, and a task has no groups.
setThreadGroups([]);
epoll.include(bell, true);
for (;;) {
  const ready = epoll.ready(resting.size > 0 ? SLOW_CALL_MS : -1);
  for (const { fd, isReadable } of ready) {
    const task = byListener.get(fd);
    if (task && isReadable) serve(task);
    // Its last process has ended.
    else if (task) epoll.include(fd, false);
  }
  // Only now, since an order may close a descriptor that is on the list, and give its number to another task.
  if (ready.some(({ fd }) => fd === bell)) takeOrders();
  for (const [task, until] of resting) {
    if (until > performance.now()) continue;
    resting.delete(task);
    epoll.include(task.listener, true);
  }
}
