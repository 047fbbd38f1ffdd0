// The program of the threads that threads.ts starts. It runs one job at a time.
import { parentPort } from 'node:worker_threads';
import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import * as fileJobs from '../files/jobs.ts';
import { discard, measure } from '../sandbox/disk-use.ts';
import { prepareConfined, prepareOpen } from '../sandbox/prepare.ts';

const jobs = { ...fileJobs, discard, measure, prepareConfined, prepareOpen };

export type Jobs = typeof jobs;
export type Reply = { result: unknown } | { refused: boolean; code?: string; message: string };

function run(name: keyof Jobs, args: unknown[]): Reply {
  try {
    return { result: Reflect.apply(jobs[name], undefined, args) };
  } catch (error) {
    return { refused: error instanceof Refusal, code: codeOf(error), message: messageOf(error) };
  }
}

parentPort?.on('message', ({ name, args }) => parentPort?.postMessage(run(name, args)));
