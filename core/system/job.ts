// The side of threads.ts that runs on a thread.
import { parentPort } from 'node:worker_threads';
import { codeOf, type ErrorCode, messageOf, Refusal } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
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
  /** It has a process of its own, and so may take as much memory as it needs. */
  isAlone?: boolean;
  /** So many jobs are running that it should start no thread to help it. */
  isCrowded?: boolean;
}

/** An error, as it passes from one thread to another. */
export interface Failure {
  refused: boolean;
  code?: string;
  message: string;
}

export const failureOf = (error: unknown): Failure => ({
  refused: error instanceof Refusal,
  code: codeOf(error),
  message: messageOf(error),
});
export const errorFrom = ({ refused, code, message }: Failure): Error =>
  refused ? new Refusal(code as ErrorCode, message) : Object.assign(new Error(message), { code });

export type Reply = { result: unknown } | { needsProcess: true } | Failure;
export type Message = Reply | { progress: JobProgress } | { part: Uint8Array };

const PROGRESS_EVERY_MS = 200;
/** What one job may hold inside the core. */
const JOB_BYTES = 24 * MIB;

/** What a file takes in memory by the time that a job is done with it, and how often its path is held. */
const [ENTRY_BYTES, PATH_COPIES] = [1500, 8];

let credit: Int32Array | undefined;
let reportedAt = 0;
let bytesLeft = Infinity;
let isAlone = false;
let isCrowded = false;

const post = (message: Message) => parentPort?.postMessage(message);

/** The job itself was not at fault: its thread or process ended first, as when the machine runs out of memory. */
export class JobDied extends Error {
  constructor(cause: unknown) {
    super(`its thread died (${codeOf(cause) ?? messageOf(cause)})`);
  }
}

/** Lets a streaming job send so many more parts. */
export function grant(credit: Int32Array, parts: number): void {
  Atomics.add(credit, 0, parts);
  Atomics.notify(credit, 0);
}

/**
 * To be called before a job takes memory in an amount that a task or a folder decides. If that is too much for the core,
 * and the job is a movable one, this throws, and the job is done again from its start in a process of its own.
 */
export function needMemory(bytes: number): void {
  bytesLeft -= bytes;
  if (bytesLeft < 0) throw new Error('The job needs a process of its own.');
}

/** As `needMemory`, for one more file in a tree or a list. */
export function noteEntry(pathLength: number): void {
  needMemory(ENTRY_BYTES + PATH_COPIES * pathLength);
}

/** For work that lets go of all its memory as it ends, which then counts no more. */
export function borrowingMemory<T>(work: () => T): T {
  const before = bytesLeft;
  try {
    return work();
  } finally {
    if (bytesLeft >= 0) bytesLeft = Math.max(bytesLeft, before);
  }
}

export const mayStartHelper = (): boolean => !isCrowded;

/** False for a job that has started again in a process of its own. */
export const isInCore = (): boolean => !isAlone;

/** Keeps the job where it is from now on: it is about to do what it must not do twice, or in another process. */
export function cannotStartAgain(): void {
  needMemory(0);
  bytesLeft = Infinity;
}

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
  cannotStartAgain();
  post({ part });
}

/** Blocks this thread. */
export function pause(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/**
 * For the threads' own program: does the jobs that it is sent, one at a time. Only a `movable` job may start again in
 * another process, where the core's descriptors and shared memory mean nothing.
 */
export function serveJobs({ movable, staying }: Record<'movable' | 'staying', Record<string, Job>>): void {
  const jobs = { ...movable, ...staying };
  parentPort?.on('message', async (request: Request) => {
    credit = request.credit;
    isCrowded = request.isCrowded ?? false;
    isAlone = request.isAlone ?? false;
    reportedAt = performance.now();
    bytesLeft = request.name in movable && !isAlone ? JOB_BYTES : Infinity;
    try {
      const result = await Reflect.apply(jobs[request.name] as Job, undefined, request.args);
      // The job may have taken the error of `needMemory` for another, and gone on without what it was reading.
      post(bytesLeft < 0 ? { needsProcess: true } : { result });
    } catch (error) {
      post(bytesLeft < 0 ? { needsProcess: true } : failureOf(error));
    }
    // This waits a turn, since the request is still held here and could not be collected.
    setImmediate(collectGarbage);
  });
}
