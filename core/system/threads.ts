import { once } from 'node:events';
import { join } from 'node:path';
import { parentPort, Worker } from 'node:worker_threads';
import { codeOf, type ErrorCode, messageOf, Refusal } from '../../shared/errors.ts';
import { Semaphore } from '../../shared/semaphore.ts';

type Job = (...args: never[]) => unknown;
type Reply = { result: unknown } | { refused: boolean; code?: string; message: string };

import { DIST } from './paths.ts';

/** More jobs than this wait. */
const MAX_THREADS = 6;
/** All threads but one end after this long without work. */
const IDLE_MS = 5000;

const idle: Worker[] = [];
const threadSlots = new Semaphore(MAX_THREADS);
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

function runJob(name: string, ...args: unknown[]): Promise<unknown> {
  return threadSlots.run(async () => {
    const thread = idle.pop() ?? startThread();
    thread.ref();
    thread.postMessage({ name, args });
    const [reply] = (await once(thread, 'message')) as [Reply];
    park(thread);
    if ('result' in reply) return reply.result;
    const { refused, code, message } = reply;
    throw refused ? new Refusal(code as ErrorCode, message) : Object.assign(new Error(message), { code });
  });
}

/** Gives a function that runs one of these jobs on a thread of its own, where it may block and may enter namespaces. */
export function jobRunner<Jobs extends Record<string, Job>>() {
  return runJob as <Name extends keyof Jobs>(
    name: Name,
    ...args: Parameters<Jobs[Name]>
  ) => Promise<ReturnType<Jobs[Name]>>;
}

/** For the threads' own program: does the jobs that it is sent, one at a time. */
export function serveJobs(jobs: Record<string, Job>): void {
  const run = (name: string, args: unknown[]): Reply => {
    try {
      return { result: Reflect.apply(jobs[name] as Job, undefined, args) };
    } catch (error) {
      return { refused: error instanceof Refusal, code: codeOf(error), message: messageOf(error) };
    }
  };
  parentPort?.on('message', ({ name, args }) => parentPort?.postMessage(run(name, args)));
}
