import { MIB } from '../../shared/limits.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { jobRunner } from '../system/threads.ts';
import type * as jobs from './jobs.ts';

const LONG_CHARS = 2 * MIB;
const longTexts = new Semaphore(1);

export const inThread = jobRunner<typeof jobs>();

/** Searching a text takes several times its size, so the long texts of all tasks take turns. */
export function inTurnIfLong<T>(text: { length: number }, search: () => Promise<T>): Promise<T> {
  return text.length > LONG_CHARS ? longTexts.run(search) : search();
}
