// What /proc says of a task's process, in the task's own terms.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { using } from '../../system/files.ts';
import { TASK_ROOT } from '../inside.ts';

const TOO_LONG = '[a path too long to read]';
/** The kernel hands out process ids in turn, so it does not reuse one within this time. */
const SAME_PROCESS_MS = 50;

/** The ids come early in the file. Only a list of groups could push them out, and a task has none. */
const status = Buffer.alloc(1024);

/** The parent that was looked up last, which mostly starts the next program too. */
let lastParent = { outerId: 0, id: 0, at: 0 };

/** A process's ids, from the outermost PID namespace to its own, and its parent's outermost. */
function idsOf(pid: number): { ids: string[]; parent: number } {
  const length = using(fs.openSync(`/proc/${pid}/status`, 'r'), (fd) => fs.readSync(fd, status, 0, status.length, 0));
  // A process chooses the name on the first line, but the kernel lets no line feed into it.
  const [, parent, ids = ''] =
    /\nPPid:\t(\d+).*?\nNStgid:\t([\d\t]+)/s.exec(status.toString('latin1', 0, length)) ?? [];
  return { ids: ids.split('\t'), parent: Number(parent) };
}

function parentInside(outerId: number, depth: number): number {
  const now = performance.now();
  if (outerId === lastParent.outerId && now - lastParent.at < SAME_PROCESS_MS) return lastParent.id;
  try {
    lastParent = { outerId, id: Number(idsOf(outerId).ids[depth] ?? 0), at: now };
    return lastParent.id;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ESRCH') throw error;
    // The parent has just ended, which leaves its children to the first process.
    return 1;
  }
}

/** The ids that the task sees for this thread's process and its parent. */
export function familyOf(thread: number): { pid: number; parent: number } {
  const { ids, parent } = idsOf(thread);
  return { pid: Number(ids.at(-1)), parent: parentInside(parent, ids.length - 1) };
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
