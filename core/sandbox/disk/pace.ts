import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';
import { queueOf } from '../../system/loop.ts';
import { diskThreads } from './flusher.ts';

/** The size and number of a paced disk's requests. They leave at most 2 MiB ahead of the log's next write. */
const PACED = { max_sectors_kb: '128', nr_requests: '16' };

/**
 * Keeps a task's disk from filling the drive's queue. The settings belong to the loop device and would outlast the
 * task, so the result puts them back.
 */
export async function pace(fd: number): Promise<() => Promise<void>> {
  const queue = queueOf(fd);
  const set = async (settings: Record<string, string>) => {
    for (const [name, value] of Object.entries(settings))
      await diskThreads.run(() => writeFile(join(queue, name), value));
  };
  const usual: Record<string, string> = {};
  for (const name of Object.keys(PACED)) usual[name] = await readFile(join(queue, name), 'utf8');
  try {
    await set(PACED);
    return () => set(usual);
  } catch (error) {
    // A container may show /sys read-only.
    if (codeOf(error) !== 'EROFS') throw error;
    return async () => {};
  }
}
