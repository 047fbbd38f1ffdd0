import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { codeOf, type ErrorCode, messageOf, Refusal } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Job, JobProgress, Message, Reply, Request } from './job.ts';
import { DIST } from './paths.ts';

interface Listeners {
  progress?(progress: JobProgress): void;
  part?(part: Uint8Array): void;
}

/** More jobs than this wait. */
const MAX_THREADS = 12;
/** A job that streams waits for its reader, so it has a thread beside those above. More than this are refused. */
const MAX_STREAMS = 32;
/** Past this a thread dies, and its job fails, where the whole process would otherwise. */
const THREAD_HEAP_MIB = 2048;
/** The part of a thread's heap for new objects. By default each thread's grows to 48 MiB, and stays so. */
const THREAD_YOUNG_MIB = 6;
/** All threads but one end after this long without work. */
const IDLE_MS = 5000;
/** The parts that a job may send before its reader has taken them. */
const PARTS_AHEAD = 4;
const READER_GONE = -(2 ** 30);

let idle: Worker[] = [];
const threadSlots = new Semaphore(MAX_THREADS);
let streams = 0;
let trim: NodeJS.Timeout | undefined;

const isLargeBytes = (arg: unknown): arg is Uint8Array<ArrayBuffer> =>
  arg instanceof Uint8Array && arg.buffer instanceof ArrayBuffer && arg.length > MIB;

function startThread(): Worker {
  const thread = new Worker(join(DIST, 'lib/task-thread.js'), {
    // Jobs hand file descriptors to the main thread, which must outlast the thread that opened them.
    trackUnmanagedFds: false,
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: THREAD_HEAP_MIB, maxYoungGenerationSizeMb: THREAD_YOUNG_MIB },
  });
  const forget = () => {
    idle = idle.filter((other) => other !== thread);
  };
  return thread.on('error', forget).on('exit', forget);
}

function park(thread: Worker): void {
  thread.unref();
  idle.push(thread);
  clearTimeout(trim);
  trim = setTimeout(() => {
    for (const spare of idle.splice(1)) void spare.terminate();
  }, IDLE_MS).unref();
}

/** Settles as the job does, and rejects if its thread dies. */
async function runJob(name: string, args: unknown[], listeners: Listeners, credit?: Int32Array): Promise<unknown> {
  const thread = idle.pop() ?? startThread();
  const reply = await new Promise<Reply>((resolve, reject) => {
    const died = (cause: unknown) => reject(new Error(`its thread died (${codeOf(cause) ?? messageOf(cause)})`));
    const hear = (message: Message) => {
      if ('progress' in message) return listeners.progress?.(message.progress);
      if ('part' in message) return listeners.part?.(message.part);
      thread.off('message', hear).off('error', died).off('exit', died);
      resolve(message);
    };
    thread.on('message', hear).on('error', died).on('exit', died).ref();
    // Posting copies bytes twice, so large ones are copied once here and handed over.
    const own = args.map((arg) => (isLargeBytes(arg) ? new Uint8Array(arg) : arg));
    thread.postMessage(
      { name, args: own, credit } satisfies Request,
      own.filter(isLargeBytes).map(({ buffer }) => buffer),
    );
  });
  park(thread);
  if ('result' in reply) return reply.result;
  const { refused, code, message } = reply;
  throw refused ? new Refusal(code as ErrorCode, message) : Object.assign(new Error(message), { code });
}

/** Gives a function that runs one of these jobs on a thread of its own, where it may block and may enter namespaces. */
export function jobRunner<Jobs extends Record<string, Job>>(progress?: Listeners['progress']) {
  return <Name extends keyof Jobs & string>(name: Name, ...args: Parameters<Jobs[Name]>) =>
    threadSlots.run(() => runJob(name, args, { progress })) as Promise<Awaited<ReturnType<Jobs[Name]>>>;
}

/** Like `jobRunner`, for jobs that call `sendPart`. The job waits while its reader is behind, and stops if it leaves. */
export function jobStreamer<Jobs extends Record<string, Job>>(progress?: Listeners['progress']) {
  return async function* <Name extends keyof Jobs & string>(name: Name, ...args: Parameters<Jobs[Name]>) {
    if (streams >= MAX_STREAMS) throw new Refusal('unavailable', `${MAX_STREAMS} diffs are being read already.`);
    const credit = new Int32Array(new SharedArrayBuffer(4)).fill(PARTS_AHEAD);
    const grant = (amount: number) => {
      Atomics.add(credit, 0, amount);
      Atomics.notify(credit, 0);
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
    const job = runJob(name, args, { progress, part }, credit);
    job.then(end, end);
    try {
      while (!ended || parts.length > 0) {
        const next = parts.shift();
        if (next) {
          yield Buffer.from(next.buffer, next.byteOffset, next.length);
          grant(1);
        } else {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
      }
      await job;
    } finally {
      grant(READER_GONE);
    }
  };
}
export { serveJobs } from './job.ts';
