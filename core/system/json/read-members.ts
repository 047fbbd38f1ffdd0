import { jobRunner } from '../threads.ts';
import type { parseLargeMembers } from './jobs.ts';
import { parseMembers, SKIM_ON_LOOP_BYTES } from './skim.ts';

const inThread = jobRunner<{ parseLargeMembers: typeof parseLargeMembers }>();

/** As `parseMembers`, for a line of any size: a large one is skimmed on a thread. */
export async function readMembers<T>(json: Buffer, names: readonly (keyof T & string)[]): Promise<Partial<T>> {
  return json.length <= SKIM_ON_LOOP_BYTES ? parseMembers(json, names) : inThread('parseLargeMembers', json, names);
}
