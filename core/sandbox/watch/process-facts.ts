// What /proc says of a task's process, in the task's own terms.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { using } from '../../system/files.ts';
import { TASK_ROOT } from '../inside.ts';

const TOO_LONG = '[a path too long to read]';

/** The ids come early in the file. Only a list of groups could push them out, and a task has none. */
const status = Buffer.alloc(4096);

/** A process's ids, from the outermost PID namespace to its own, and its parent's outermost. */
function idsOf(pid: number): { ids: number[]; parent: number } {
  const length = using(fs.openSync(`/proc/${pid}/status`, 'r'), (fd) => fs.readSync(fd, status));
  const text = status.toString('latin1', 0, length);
  // A process chooses the name on the first line, but the kernel lets no line feed into it.
  const field = (pattern: RegExp) => (pattern.exec(text)?.[1] ?? '').split('\t').map(Number);
  return { ids: field(/\nNStgid:\t(.*)/), parent: field(/\nPPid:\t(.*)/)[0] ?? 0 };
}

/** The ids that the task sees for this thread's process and its parent. */
export function familyOf(thread: number): { pid: number; parent: number } {
  const { ids, parent } = idsOf(thread);
  const pid = ids.at(-1) ?? 0;
  try {
    return { pid, parent: idsOf(parent).ids[ids.length - 1] ?? 0 };
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ESRCH') throw error;
    // The parent has just ended, which leaves its children to the first process.
    return { pid, parent: 1 };
  }
}

/** Where a link below /proc/<thread> leads, as the task would spell it. */
export function linkOf(thread: number, name: string): string {
  try {
    const path = fs.readlinkSync(`/proc/${thread}/${name}`);
    return path === TASK_ROOT ? '/' : path.startsWith(`${TASK_ROOT}/`) ? path.slice(TASK_ROOT.length) : path;
  } catch (error) {
    if (codeOf(error) === 'ENAMETOOLONG') return TOO_LONG;
    throw error;
  }
}
