import { readFile, writeFile } from 'node:fs/promises';
import { codeOf } from '../../../shared/errors.ts';
import { requestSizeFile } from '../../system/loop.ts';
import { diskThreads } from './flusher.ts';

/** A loop device has 128 requests under way at most, so this leaves 16 MiB ahead of the log's next write. */
const REQUEST_KIB = 128;

/**
 * Makes the requests of a task's disk small, so that they cannot fill the drive's queue. The setting belongs to the
 * loop device and would outlast the task, so the result undoes it.
 */
export async function pace(fd: number): Promise<() => Promise<void>> {
  const file = requestSizeFile(fd);
  const set = (kib: string | number) => diskThreads.run(() => writeFile(file, String(kib)));
  try {
    const usual = await readFile(file, 'utf8');
    await set(REQUEST_KIB);
    return () => set(usual);
  } catch (error) {
    // A container may show /sys read-only.
    if (codeOf(error) !== 'EROFS') throw error;
    return async () => {};
  }
}
