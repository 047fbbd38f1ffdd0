// Decides which tasks' files may go.
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { isLive, type Pruned, type PruneRequest } from '../../shared/events.ts';
import type { FileParts, Keeper } from './keeper.ts';
import type { Opener } from './opener.ts';
import type { Holding } from './prune.ts';
import type { FilesRecord } from './types.ts';

const EMPTY: Holding = { hasChanges: false, hasUnkept: false, earlier: [] };
/** A task whose files cannot be read may have any changes, so it counts as having unkept ones. */
const UNREADABLE: Holding = { hasChanges: true, hasUnkept: true, earlier: [] };

export interface PruneParts extends FileParts {
  tasks: string;
  keeper: Keeper;
  opener: Opener;
}

/** Goes through the tasks, newest first, so that each is met after all that continue it. */
export async function pruneTasks(
  parts: PruneParts,
  { unkept, olderThanSeconds, dryRun = false }: PruneRequest,
): Promise<Pruned & { isAllKnown: boolean }> {
  const { log, jobs, keeper, opener } = parts;
  const present = new Set(await readdir(parts.tasks));
  const tasks = [...log.tasks()].filter(({ id }) => present.has(id)).reverse();
  const inUse = new Set(
    tasks.flatMap((task) => (isLive(task.state) ? [task.id, ...task.layers, task.spec.continues] : [])),
  );
  /** Tasks whose changes a later one needs, and tasks whose changes were kept with a later one's. */
  const [needed, superseded] = [new Set<string>(), new Set<string>()];
  const pruned = { tasks: [] as string[], bytes: 0, unkept: [] as string[] };
  let isAllKnown = true;
  const isOld = ({ endedAt }: FilesRecord) =>
    olderThanSeconds !== undefined && Date.now() - Date.parse(endedAt) >= olderThanSeconds * 1000;

  for (const id of present) {
    if (opener.wasNeverLogged(id)) pruned.bytes += await jobs.of(id)('removeTask', parts.layout(id), dryRun);
  }
  for (const task of tasks) {
    const { id, state, spec } = task;
    const [layout, run] = [parts.layout(id), jobs.of(id)];
    if (!inUse.has(id)) await jobs.idle(id);
    const isBusy = () =>
      inUse.has(id) || opener.isContinued(id) || keeper.isBusy(id) || log.task(id)?.keepEvents !== task.keepEvents;
    const isLayer = state === 'done' && spec.workspace !== undefined;
    const hasWork = !isBusy() && !isLayer && state !== 'undone' && (task.hasFolder || spec.workspace !== undefined);
    const holding = hasWork
      ? await keeper
          .catchUp(task)
          .then(() => run('holdingOf', layout))
          .catch(() => UNREADABLE)
      : EMPTY;
    const isUnkept =
      (holding.hasUnkept && !superseded.has(id)) || (state !== 'done' && !isLive(state) && existsSync(layout.unstored));
    const mayGo = isUnkept
      ? unkept && (olderThanSeconds === undefined || isOld(task))
      : !holding.hasChanges || isOld(task);
    if (holding.hasChanges && !isUnkept) for (const earlier of holding.earlier) superseded.add(earlier);

    if (mayGo && !isLayer && !needed.has(id) && !isBusy()) {
      pruned.bytes += await run('removeTask', layout, dryRun);
      pruned.tasks.push(id);
      continue;
    }
    if (isUnkept) pruned.unkept.push(id);
    if (holding === UNREADABLE) isAllKnown = false;
    if (!isBusy() && holding !== UNREADABLE)
      pruned.bytes += await run(isLayer ? 'dropDisk' : 'dropWork', layout, dryRun);
    if (spec.continues === undefined) continue;
    // The spec names the task that it continues, so that one is spared even if the view cannot be read.
    needed.add(spec.continues);
    for (const earlier of await run('earlierOf', layout).catch(() => [])) needed.add(earlier);
  }
  return {
    tasks: pruned.tasks.reverse(),
    bytes: pruned.bytes,
    isAllKnown,
    unkept: pruned.unkept.length > 0 ? pruned.unkept.reverse() : undefined,
  };
}
