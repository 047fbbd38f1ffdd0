import { MIB } from '../../shared/limits.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { CONTENT_PART, shareBytes } from './allowance.ts';

const KEEP_BYTES = MIB;
const SHARING_TYPES = ['keep', 'net.allowed', 'net.traffic', 'net.blocked'];

/**
 * How many bytes the next `keep` event of a task with this total may take with its lists of files. The event itself is
 * always written. A keep may come years after the task's end, so what its share has used is read from the log.
 */
export async function roomForKeep(stored: StoredLog, task: string, totalBytes: number): Promise<number> {
  let room = Math.floor(shareBytes('rest', totalBytes) * CONTENT_PART);
  for (const type of SHARING_TYPES) {
    for await (const page of stored.pages(0, stored.lines, { task, type })) {
      for (const { bytes } of page) room -= bytes.length + 1;
      if (room <= 0) return 0;
    }
  }
  return Math.min(room, KEEP_BYTES);
}
