// What the command line says about a task's files besides a command's own output. It all goes to standard error.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../shared/errors.ts';
import { describeBranch } from '../../../shared/events/files.ts';
import type { FileProgress, Summary, Task, ViewFacts } from '../../../shared/events.ts';
import type { Admin } from '../admin.ts';
import { taskPath } from './options.ts';
import { warn } from './output.ts';

/** On a terminal one line is redrawn. Anywhere else each report is a line of its own. */
const PROGRESS_EVERY_MS = process.stderr.isTTY ? 500 : 3000;
const NAMED_BRANCHES = 10;

let isShowing = false;

/** Takes the line of progress off the terminal, so that something else can be printed. */
export function clearProgress(): void {
  if (isShowing) process.stderr.write('\r\x1b[K');
  isShowing = false;
}

/** Shows how far the core has got with the files of a task or folder, for as long as `work` takes. */
export async function whileShowingProgress<T>(
  admin: Admin,
  about: { task?: string; folder?: string },
  work: Promise<T>,
): Promise<T> {
  let isOver = false;
  const watch = async () => {
    for (
      await sleep(PROGRESS_EVERY_MS, undefined, { ref: false });
      !isOver;
      await sleep(PROGRESS_EVERY_MS, undefined, { ref: false })
    ) {
      const all = await admin.get<FileProgress[]>('/api/progress');
      const now = all.find(
        ({ task, folder }) => task === about.task || (folder !== undefined && folder === about.folder),
      );
      if (isOver) return;
      clearProgress();
      if (!now) continue;
      const line = `${now.doing}: ${now.done}${now.total === undefined ? '' : ` of ${now.total}`} files`;
      isShowing = process.stderr.isTTY;
      if (isShowing) process.stderr.write(line);
      else warn(line);
    }
  };
  // If the core has gone, `work` fails too and reports that.
  watch().catch(() => {});
  return work.finally(() => {
    isOver = true;
    clearProgress();
  });
}

export async function printViewWarnings(admin: Admin, { id, folder }: Task): Promise<void> {
  if (folder === undefined) return;
  try {
    for (const warning of (await admin.get<ViewFacts>(taskPath(id, '/view'))).warnings) warn(warning);
  } catch (error) {
    warn(messageOf(error));
  }
}

/** Names the work that no keep brings into the folder. */
export async function printLeftOut(admin: Admin, id: string): Promise<void> {
  try {
    for (const line of (await admin.get<Summary>(taskPath(id, '/changes'))).leftOut) warn(line);
  } catch (error) {
    warn(messageOf(error));
  }
}

/** The lines that say what an ended task left to keep, if anything. Never rejects. */
export async function changesNotice(admin: Admin, { id, folder, state }: Task): Promise<string[]> {
  if (folder === undefined || state === 'undone') return [];
  try {
    const { branches, leftOut, unkept } = await admin.get<Summary>(taskPath(id, '/changes'));
    const lines = [...branches.slice(0, NAMED_BRANCHES).map(describeBranch), ...leftOut];
    if (branches.length > NAMED_BRANCHES)
      lines.push(`For ${branches.length - NAMED_BRANCHES} more branches: boxlog diff ${id} --stat`);
    if (unkept > 0) lines.push(`Its changes are not in ${folder} yet. Next: boxlog diff ${id}, then keep or undo.`);
    return lines;
  } catch (error) {
    return [messageOf(error)];
  }
}
