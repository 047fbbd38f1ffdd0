import { MIB } from '../../shared/limits.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { JobDied } from '../system/job.ts';
import { jobRunner } from '../system/threads.ts';
import type * as jobs from './jobs.ts';

export const LONG_CHARS = 2 * MIB;
const longTexts = new Semaphore(1);

export const inThread = jobRunner<typeof jobs>();

/**
 * Searching a text takes several times its size, so the long texts of all tasks take turns. Such a search may have a
 * process of its own, which the kernel ends first when memory runs out, so it gets a second try.
 */
export function inTurnIfLong<T>(text: { length: number }, search: () => Promise<T>): Promise<T> {
  if (text.length <= LONG_CHARS) return search();
  return longTexts.run(() => search().catch((error) => (error instanceof JobDied ? search() : Promise.reject(error))));
}
