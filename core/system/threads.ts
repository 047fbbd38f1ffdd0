import type { EventEmitter } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Refusal } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import {
  errorFrom,
  grant,
  type Job,
  JobDied,
  type JobProgress,
  type Message,
  type Reply,
  type Request,
} from './job.ts';
import { startJobProcess } from './job-process.ts';
import { asBuffer } from './json/jobs.ts';
import { DIST } from './paths.ts';

interface Listeners {
  progress?(progress: JobProgress): void;
  part?(part: Uint8Array): void;
  /** The job now runs in a process of its own, which is given credit through this function. */
  moved?(allow: (parts: number) => void): void;
}

/** More jobs than this wait. */
const MAX_THREADS = 12;
/** A job that streams waits for its reader, so it has a thread beside those above. More than this are refused. */
const MAX_STREAMS = 32;
/** Past this a thread dies, and its job fails, where the whole process would otherwise. */
const THREAD_HEAP_MIB = 2048;
/** The part of a thread's heap for new objects. By default each thread's grows to 48 MiB, and stays so. */
const THREAD_YOUNG_MIB = 6;
/** A thread ends after this long without work, but for KEPT_THREADS, which is as many as the start of a task uses. */
const IDLE_MS = 5000;
const KEPT_THREADS = 2;
/** With this many other jobs running, none starts a helper, which takes some megabytes and would find no free processor. */
const CROWD = Math.min(availableParallelism(), 4);
/** The parts that a job may send before its reader has taken them. */
const PARTS_AHEAD = 4;
const READER_GONE = -(2 ** 30);

let idle: Worker[] = [];
const threadSlots = new Semaphore(MAX_THREADS);
let streams = 0;
let running = 0;
/** By a job's name, the thread that has its code compiled and its caches filled. */
const usualThreads = new Map<string, number>();
const idleTimers = new WeakMap<Worker, NodeJS.Timeout>();

const isLargeBytes = (arg: unknown): arg is Uint8Array<ArrayBuffer> =>
  arg instanceof Uint8Array && arg.buffer instanceof ArrayBuffer && arg.length > MIB;

export function startThread(): Worker {
  const thread = new Worker(join(DIST, 'lib/task-thread.cjs'), {
    // Jobs hand file descriptors to the main thread, which must outlast the thread that opened them.
    trackUnmanagedFds: false,
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: THREAD_HEAP_MIB, maxYoungGenerationSizeMb: THREAD_YOUNG_MIB },
  });
  const { threadId } = thread;
  const forget = () => {
    idle = idle.filter((other) => other !== thread);
    for (const [name, id] of usualThreads) if (id === threadId) usualThreads.delete(name);
  };
  return thread.on('error', forget).on('exit', forget);
}

function takeThread(name: string): Worker {
  const thread = idle.find(({ threadId }) => threadId === usualThreads.get(name)) ?? idle.at(-1) ?? startThread();
  idle = idle.filter((other) => other !== thread);
  if (!usualThreads.has(name)) usualThreads.set(name, thread.threadId);
  return thread;
}

function park(thread: Worker): void {
  thread.unref();
  // The oldest is taken first, since its code is compiled by now.
  idle = [...idle, thread].sort((one, other) => other.threadId - one.threadId);
  const timer = setTimeout(() => {
    if (idle.length <= KEPT_THREADS || !idle.includes(thread)) return;
    idle = idle.filter((other) => other !== thread);
    void thread.terminate();
  }, IDLE_MS).unref();
  clearTimeout(idleTimers.get(thread));
  idleTimers.set(thread, timer);
}

/** Resolves to the job's last message, and rejects if its thread or process dies first. */
function replyFrom(source: EventEmitter, endEvent: string, listeners: Listeners): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const fail = (cause: unknown, signal?: string) => reject(new JobDied(signal ?? cause));
    const hear = (message: Message) => {
      if ('progress' in message) return listeners.progress?.(message.progress);
      if ('part' in message) return listeners.part?.(message.part);
      source.off('message', hear).off('error', fail).off(endEvent, fail);
      resolve(message);
    };
    source.on('message', hear).on('error', fail).on(endEvent, fail);
  });
}

async function onThread(request: Request, listeners: Listeners): Promise<Reply> {
  const thread = takeThread(request.name);
  // Posting copies bytes twice, so large ones are copied once here and handed over.
  const args = request.args.map((arg) => (isLargeBytes(arg) ? new Uint8Array(arg) : arg));
  thread.ref();
  thread.postMessage(
    { ...request, args, isCrowded: running >= CROWD } satisfies Request,
    args.filter(isLargeBytes).map(({ buffer }) => buffer),
  );
  running++;
  const reply = await replyFrom(thread, 'exit', listeners).finally(() => running--);
  park(thread);
  return reply;
}

async function inProcess(request: Request, listeners: Listeners): Promise<Reply> {
  const { child, send } = startJobProcess();
  // A process that could not be started has no channel, and tells why in an `error` event.
  child.once('spawn', () => {
    send({ ...request, credit: request.credit?.slice() });
    listeners.moved?.((granted) => send({ granted }));
  });
  try {
    return await replyFrom(child, 'close', listeners);
  } finally {
    child.kill('SIGKILL');
  }
}

/** Settles as the job does, and rejects if its thread dies. */
async function runJob(request: Request, listeners: Listeners): Promise<unknown> {
  let reply = await onThread(request, listeners);
  while ('needsProcess' in reply) reply = await inProcess(request, listeners);
  if ('result' in reply) return reply.result;
  throw errorFrom(reply);
}

/** Gives a function that runs one of these jobs on a thread of its own, where it may block and may enter namespaces. */
export function jobRunner<Jobs extends Record<string, Job>>(progress?: Listeners['progress']) {
  return <Name extends keyof Jobs & string>(name: Name, ...args: Parameters<Jobs[Name]>) =>
    threadSlots.run(() => runJob({ name, args }, { progress })) as Promise<Awaited<ReturnType<Jobs[Name]>>>;
}

/** Like `jobRunner`, for jobs that call `sendPart`. The job waits while its reader is behind, and stops if it leaves. */
export function jobStreamer<Jobs extends Record<string, Job>>(progress?: Listeners['progress']) {
  return async function* <Name extends keyof Jobs & string>(name: Name, ...args: Parameters<Jobs[Name]>) {
    if (streams >= MAX_STREAMS) throw new Refusal('unavailable', `${MAX_STREAMS} diffs are being read already.`);
    const credit = new Int32Array(new SharedArrayBuffer(4)).fill(PARTS_AHEAD);
    let allow = (parts: number) => grant(credit, parts);
    const moved = (allowThere: typeof allow) => {
      allow = allowThere;
    };
    const parts: Uint8Array[] = [];
    let [ended, wake] = [false, () => {}];
    const part = (bytes: Uint8Array) => {
      parts.push(bytes);
      wake();
    };
    const end = () => {
      streams--;
      ended = true;
      wake();
    };
    streams++;
    const job = runJob({ name, args, credit }, { progress, part, moved });
    job.then(end, end);
    try {
      while (!ended || parts.length > 0) {
        const next = parts.shift();
        if (next) {
          yield asBuffer(next);
          allow(1);
        } else {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
      }
      await job;
    } finally {
      allow(READER_GONE);
    }
  };
}
