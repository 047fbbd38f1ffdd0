import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { type ErrorCode, Refusal } from '../../shared/errors.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Jobs, Reply } from '../boot/thread.ts';
import { DIST } from './paths.ts';

/** More jobs than this wait their turn. */
const MAX_THREADS = 6;
/** All threads but one end after this long without work. */
const IDLE_MS = 5000;

const idle: Worker[] = [];
const turns = new Semaphore(MAX_THREADS);
let trim: NodeJS.Timeout | undefined;

function startThread(): Worker {
  // Jobs hand file descriptors to the main thread, which must outlast the thread that opened them.
  return new Worker(join(DIST, 'lib/task-thread.js'), { trackUnmanagedFds: false, execArgv: [] });
}

function park(thread: Worker): void {
  thread.unref();
  idle.push(thread);
  clearTimeout(trim);
  trim = setTimeout(() => {
    for (const spare of idle.splice(1)) void spare.terminate();
  }, IDLE_MS).unref();
}

/** Runs a job on a thread of its own, where it may block and may enter a task's namespaces. */
export function inThread<Name extends keyof Jobs>(
  name: Name,
  ...args: Parameters<Jobs[Name]>
): Promise<ReturnType<Jobs[Name]>> {
  return turns.run(async (): Promise<ReturnType<Jobs[Name]>> => {
    const thread = idle.pop() ?? startThread();
    thread.ref();
    thread.postMessage({ name, args });
    const [reply] = (await once(thread, 'message')) as [Reply];
    park(thread);
    if ('result' in reply) return reply.result as ReturnType<Jobs[Name]>;
    const { refused, code, message } = reply;
    throw refused ? new Refusal(code as ErrorCode, message) : Object.assign(new Error(message), { code });
  });
}
