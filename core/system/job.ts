// The side of threads.ts that runs on a thread.
import { parentPort } from 'node:worker_threads';
import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import { collectGarbage } from './garbage.ts';

export type Job = (...args: never[]) => unknown;

/** How far a long job has got, in files or other things that it counts. */
export interface JobProgress {
  doing: string;
  done: number;
  total?: number;
}

export interface Request {
  name: string;
  args: unknown[];
  /** For a job that streams: how many more parts it may send. Negative once its reader has left. */
  credit?: Int32Array;
}

export type Reply = { result: unknown } | { refused: boolean; code?: string; message: string };
export type Message = Reply | { progress: JobProgress } | { part: Uint8Array };

const PROGRESS_EVERY_MS = 200;

let credit: Int32Array | undefined;
let reportedAt = 0;

const post = (message: Message) => parentPort?.postMessage(message);

/** Ends a streaming job whose reader has left. */
export function stopIfUnread(): void {
  if (credit && Atomics.load(credit, 0) < 0) throw new Error('its reader has left');
}

/** Cheap enough to call for every file. */
export function reportProgress(doing: string, done: number, total?: number): void {
  if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
  reportedAt = performance.now();
  stopIfUnread();
  post({ progress: { doing, done, total } });
}

/** Sends the next part of a streaming job's answer, once its reader has room for it. */
export function sendPart(part: Uint8Array): void {
  if (!credit) throw new Error('This job has no reader.');
  Atomics.wait(credit, 0, 0);
  stopIfUnread();
  Atomics.sub(credit, 0, 1);
  post({ part });
}

/** Blocks this thread. */
export function pause(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** For the threads' own program: does the jobs that it is sent, one at a time. */
export function serveJobs(jobs: Record<string, Job>): void {
  parentPort?.on('message', async (request: Request) => {
    credit = request.credit;
    reportedAt = performance.now();
    try {
      post({ result: await Reflect.apply(jobs[request.name] as Job, undefined, request.args) });
    } catch (error) {
      post({ refused: error instanceof Refusal, code: codeOf(error), message: messageOf(error) });
    }
    // Not at once, since the request is still held here.
    setImmediate(collectGarbage);
  });
}
