import { fstatSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { REBUILD_ADVICE } from '../../../../shared/events/files.ts';
import type { Change, EventOf, KeepRequest, Pruned, Task, UndoRequest } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCount } from '../../../../shared/text.ts';
import { type Admin, queryOf } from '../../admin.ts';
import { clearProgress, printLeftOut, whileShowingProgress } from '../file-notices.ts';
import { adminOf, dataCommand, type JsonOption, parseDuration, taskPath } from '../options.ts';
import { forStream, print, report, warn } from '../output.ts';

/** On a terminal a list of paths is cut at this length. A pipe gets all of it. */
const SHOWN_PATHS = process.stdout.isTTY ? 50 : Number.POSITIVE_INFINITY;

const NO_REMOTES =
  "A task's git config is never kept, so a new repository has no remote. Add one with `git remote add origin URL` there, or for submodules run: git submodule sync --recursive";

interface DiffOptions extends JsonOption {
  names?: boolean;
  stat?: boolean;
  ignored: boolean;
}

const printChanges = (changes: Change[]): void => {
  for (const { change, path } of changes) print(`${change.padEnd(8)}  ${path}`);
};

/** From inside the task's folder, paths count from the current folder, as git's do. From elsewhere, from the top. */
const startOf = (paths: string[]): string | undefined => (paths.every(isAbsolute) ? undefined : process.cwd());

async function showDiff(admin: Admin, id: string, paths: string[], options: DiffOptions): Promise<void> {
  const query = new URLSearchParams(paths.map((path): [string, string] => ['path', path]));
  const from = startOf(paths);
  if (from) query.set('from', from);
  if (!options.ignored) query.set('ignored', 'false');
  if (options.json || options.names) {
    const changes = await admin.get<Change[]>(taskPath(id, `/diff?${query}`));
    clearProgress();
    return report(options, changes, printChanges);
  }
  if (process.stdout.isTTY) query.set('fold', 'true');
  const text = await admin.stream(taskPath(id, `/${options.stat ? 'stat' : 'patch'}?${query}`));
  text.once('error', (error) => {
    error.message = `The diff broke off before its end, so it is not whole. Try again: boxlog diff ${id}`;
  });
  if (!process.stdout.isTTY) return pipeline(text, process.stdout, { end: false });
  const utf8 = new TextDecoder();
  for await (const chunk of text) {
    clearProgress();
    process.stdout.write(forStream(process.stdout, utf8.decode(chunk, { stream: true })));
  }
}

function diff(id: string, paths: string[], options: DiffOptions, command: Command): Promise<void> {
  const admin = adminOf(command);
  // Progress would be drawn over a pager that the patch is piped to.
  const isPaged = !process.stdout.isTTY && fstatSync(1).isFIFO();
  const work = showDiff(admin, id, paths, options);
  return isPaged ? work : whileShowingProgress(admin, { task: id }, work);
}

function printKeep({ id, folder }: Task, event: EventOf<'keep'>, { branch }: KeepRequest): void {
  const { result, changes = [], conflicts = [], branches = [], count = 0, left } = event;
  printChanges(changes.slice(0, SHOWN_PATHS));
  for (const path of conflicts.slice(0, SHOWN_PATHS)) print(`conflict  ${path}`);
  const unlisted = count - Math.min(changes.length + conflicts.length, SHOWN_PATHS);
  if (unlisted > 0) print(`and ${unlisted} more`);
  for (const { name, commit, repository } of branches)
    print(`branch    ${name} at ${commit.slice(0, 7)}${repository ? `, in the new repository ${repository}` : ''}`);
  if (result !== 'kept') return;
  if (count + branches.length === 0 && !left) print(`Task ${id} changed nothing there.`);
  else print(`Kept in ${branch === undefined ? folder : `the branch ${branch}`}. Take it back with: boxlog undo ${id}`);
  if (branches.some(({ repository }) => repository)) print(NO_REMOTES);
  if (left) print(`Not kept: ${formatCount(left, 'change')}. For the rest: boxlog keep ${id}`);
}

async function lastKeep(admin: Admin, task: string): Promise<EventOf<'keep'> | undefined> {
  return (await admin.get<EventOf<'keep'>[]>(`/api/log${queryOf({ task, type: 'keep', last: 1 })}`))[0];
}

async function wayPast(
  admin: Admin,
  id: string,
  conflicts: string[],
  { ignored, merge }: KeepRequest,
): Promise<string> {
  if (ignored) {
    const all = await admin.get<Change[]>(taskPath(id, '/diff'));
    const plain = await admin.get<Change[]>(taskPath(id, '/diff') + queryOf({ ignored: 'false' }));
    const hasConflict = (changes: Change[]) => changes.some(({ path }) => conflicts.includes(path));
    if (hasConflict(all) && !hasConflict(plain))
      return `Git ignores them. To leave out all that it ignores: boxlog keep ${id} --no-ignored`;
  }
  return merge ? `See the task's side with: boxlog diff ${id}` : `To merge the two: boxlog keep ${id} --merge`;
}

async function keep(id: string, given: string[], options: JsonOption & KeepRequest, command: Command): Promise<void> {
  const admin = adminOf(command);
  const { ignored, merge, branch } = options;
  const request = { paths: given, from: startOf(given), ignored, merge, branch };
  const task = await whileShowingProgress(admin, { task: id }, admin.post<Task>(taskPath(id, '/keep'), request));
  const event = await lastKeep(admin, id);
  report(options, task, () => event && printKeep(task, event, request));
  if (event?.rebuild) warn(REBUILD_ADVICE);
  if (task.keep === 'kept') return printLeftOut(admin, id);
  if (event?.conflicts?.[0] === '.')
    throw new Error(
      `Nothing was kept: ${task.folder} is gone, or has another owner. Put it back, or take the patch: boxlog diff ${id}`,
    );
  const next = await wayPast(admin, id, event?.conflicts ?? [], request);
  throw new Error(
    `Nothing was kept: those files changed after the task started${merge ? ', and do not merge' : ''}. ${next}`,
  );
}

async function undo(id: string, options: JsonOption & UndoRequest, command: Command): Promise<void> {
  const admin = adminOf(command);
  const { leaveIgnored } = options;
  const undoing = admin.post<Task>(taskPath(id, '/undo'), { leaveIgnored });
  const task = await whileShowingProgress(admin, { task: id }, undoing);
  const event = task.keep === 'reverted' ? await lastKeep(admin, id) : undefined;
  report(options, task, () => {
    const but = event?.left ? ', but for ignored files that you changed' : '';
    print(`Task ${id} is undone.${task.keep === 'reverted' ? ` ${task.folder} is restored${but}.` : ''}`);
    if (event?.saved)
      print(`Their versions from before the keep are in ${task.folder}/${event.saved}, which you can delete.`);
    if (task.home)
      print(`What it has stored in the home ${task.home} stays. To empty that: boxlog homes rm ${task.home}`);
  });
  if (event?.rebuild) warn(REBUILD_ADVICE);
}

async function prune(
  options: JsonOption & { unkept?: boolean; olderThan?: number; dryRun?: boolean },
  command: Command,
): Promise<void> {
  const { unkept, olderThan, dryRun } = options;
  const freed = await adminOf(command).post<Pruned>('/api/prune', { unkept, olderThanSeconds: olderThan, dryRun });
  report(options, freed, () => {
    const [size, tasks] = [formatSize(freed.bytes), formatCount(freed.tasks.length, 'task')];
    if (dryRun) print(...freed.tasks, `Would free ${size}, and remove the folders of ${tasks}.`);
    else print(`Freed ${size}; removed the folders of ${tasks}.`);
    if (freed.unkept)
      print(
        `Left ${formatCount(freed.unkept.length, 'task')} with unkept changes.${unkept ? '' : ' To drop those too: boxlog prune --unkept'}`,
      );
  });
}

export function register(program: Command): void {
  const noIgnored = ['--no-ignored', 'leave out what git ignores'] as const;
  dataCommand(program, 'diff <id> [path...]', "a task's changes, as a patch that git apply takes")
    .option('--names', 'list the files instead')
    .addOption(new Option('--stat', "count each file's changed lines instead").conflicts(['names', 'json']))
    .option(...noIgnored)
    .action(diff);

  dataCommand(program, 'keep <id> [path...]', "apply an ended task's changes to its folder, all or none")
    .option(...noIgnored)
    .option('--merge', 'merge the files that you changed too')
    .addOption(
      new Option('--branch <name>', 'make just this git branch of its work, and touch no file').conflicts('merge'),
    )
    .action(keep);

  dataCommand(program, 'undo <id>', "take a task's changes out, even after a keep")
    .option('--leave-ignored', 'leave the files that git ignores and that have changed since the keep')
    .action(undo);

  dataCommand(program, 'prune', 'free the folders of ended tasks that nothing needs; never the log')
    .option('--unkept', 'also drop changes that were never kept')
    .option('--older-than <duration>', 'also free tasks kept that long ago, which then cannot be undone', parseDuration)
    .option('--dry-run', 'only say what would be freed')
    .action(prune);
}
