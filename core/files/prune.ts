// The jobs that free disk space.
import * as fs from 'node:fs';
import { bytesIn, ifPresent, isEmpty, removeTrees } from '../system/files.ts';
import { onDisk } from '../system/own-disk.ts';
import { unkept } from './keep/keep.ts';
import { isSealed } from './layer.ts';
import { type Layout, layoutOf, viewsBeside } from './layout.ts';
import { load } from './stored.ts';
import { latestOf, layersIn, type Saved } from './view/saved.ts';
import { readView } from './view/view.ts';
import { withWork } from './work.ts';

/** What an ended task's folder holds. */
export interface Holding {
  /** Changes or commits, kept or not. */
  hasChanges: boolean;
  hasUnkept: boolean;
  /** The tasks whose changes it needs. */
  earlier: string[];
}

export const earlierOf = (layout: Layout): string[] => readView(layout)?.earlier ?? [];

export function holdingOf(layout: Layout): Holding {
  if (fs.existsSync(layout.discarded)) return { hasChanges: false, hasUnkept: false, earlier: [] };
  return withWork(layout, (work) => {
    const { items, branches } = unkept(layout, work);
    const hasUnkept = items.length + branches.length + (work.leftOut?.length ?? 0) > 0;
    const hasChanges =
      hasUnkept ||
      work.items.length > 0 ||
      [...(work.histories ?? []), ...(work.own ?? [])].some((history) => history.branches.length > 0);
    return { hasChanges, hasUnkept, earlier: work.view?.earlier ?? [] };
  });
}

function sizeOf(path: string): number {
  try {
    const stats = fs.lstatSync(path);
    return stats.isDirectory() ? bytesIn(path) : stats.blocks * 512;
  } catch {
    // Gone, too deep, or closed to a core without root. It is removed all the same.
    return 0;
  }
}

function free(paths: string[], isDry: boolean): number {
  const bytes = paths.reduce((sum, path) => sum + sizeOf(path), 0);
  if (!isDry) removeTrees(...paths);
  return bytes;
}

/** Frees what only a running task needs, once its changes are in its layer. Returns the bytes freed. */
export function dropWork(layout: Layout, isDry = false): number {
  const { image, home, work, under, tmp, overlay, scratch, homeStart } = layout;
  const doomed = [tmp, overlay, scratch];
  const isWorkSaved = isSealed(layout);
  // A home that is still to be stored is merged against its start, and may be empty because the task has emptied it.
  const isAllSaved = isWorkSaved && !fs.existsSync(layout.unstored);
  if (isWorkSaved) doomed.push(work, under);
  if (isAllSaved) doomed.push(homeStart);
  const isEmptied = isAllSaved && onDisk(layout, () => isEmpty(home));
  return isEmptied ? free([image, ...doomed], isDry) : onDisk(layout, () => free(doomed, isDry));
}

/** Leaves a sealed task only its layer. */
export function dropDisk(layout: Layout, isDry: boolean): number {
  const { image, work, home, tmp, under, scratch, homeless, homeStart } = layout;
  if (!isDry) fs.writeFileSync(homeless, '');
  return free([image, work, home, tmp, under, scratch, homeStart], isDry);
}

/** The folder is first renamed away, so that after a crash a half-removed one never passes for fewer changes. */
export function removeTask({ tasks, id }: Layout, isDry = false): number {
  if (isDry) return sizeOf(`${tasks}/${id}`);
  const doomed = `${viewsBeside(tasks)}/removed-${id}`;
  fs.mkdirSync(viewsBeside(tasks), { recursive: true, mode: 0o700 });
  removeTrees(doomed);
  try {
    fs.renameSync(`${tasks}/${id}`, doomed);
  } catch {
    // The disk is too full even for that, or the tasks have a disk of their own.
    return free([`${tasks}/${id}`], false);
  }
  return free([doomed], false);
}

/** Frees the layers of saved views that no task uses, not counting the `gone` tasks. No view may be taken meanwhile. */
export function pruneViews(tasks: string, gone: string[], isDry: boolean): number {
  const views = viewsBeside(tasks);
  const needed = new Set<string>();
  for (const id of fs.readdirSync(tasks).filter((name) => !gone.includes(name))) {
    let saved: Saved | undefined;
    try {
      saved = readView(layoutOf(tasks, id))?.saved;
    } catch {
      // Any of the views may be the one that this task needs.
      return 0;
    }
    for (const layer of saved?.layers ?? []) needed.add(`${saved?.key}`).add(`${saved?.key}/${layer}`);
  }
  const doomed = (ifPresent(() => fs.readdirSync(views)) ?? []).flatMap((key) => {
    if (!needed.has(key)) return `${views}/${key}`;
    const idle = layersIn(`${views}/${key}`).filter((layer) => !needed.has(`${key}/${layer}`));
    const isLatestIdle =
      idle.length > 0 && load<Saved>(latestOf(views, key))?.layers.some((layer) => idle.includes(layer));
    return [...(isLatestIdle ? [latestOf(views, key)] : []), ...idle.map((layer) => `${views}/${key}/${layer}`)];
  });
  // First, so that a crash leaves no record of a view that is half gone.
  for (const folder of isDry ? [] : doomed) ifPresent(() => fs.rmSync(`${folder}/latest`, { force: true }));
  return free(doomed, isDry);
}
