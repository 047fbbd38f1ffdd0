import { basename } from 'node:path';
import type { StoredLog } from '../log/stored-log.ts';
import { parseMembers } from '../system/json/skim.ts';

/** False only if the log shows that the task started no program with such a name. */
export async function mayHaveRun(stored: StoredLog, task: string, names: RegExp): Promise<boolean> {
  if (stored.gapsOf(task).length > 0) return true;
  for await (const page of stored.pages(0, stored.lines, { task, type: 'exec' })) {
    for (const { bytes } of page) {
      if (names.test(basename(parseMembers<{ path: string }>(bytes, ['path']).path ?? ''))) return true;
    }
  }
  return false;
}
