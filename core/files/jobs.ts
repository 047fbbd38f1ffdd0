// The file work that runs on a thread, because it takes as long as a folder is large.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { Refusal } from '../../shared/errors.ts';
import type { Change } from '../../shared/events.ts';
import { bytesIn, removeTrees } from '../system/files.ts';
import { onDisk } from '../system/own-disk.ts';
import { findChanges, listChanges } from './changes.ts';
import { type Location, locationOf, openAt, targetAt } from './content.ts';
import { type Changes, readChanges } from './layer.ts';
import type { Layout } from './layout.ts';
import type { FileChange } from './patch.ts';
import { originalOf } from './seal.ts';
import { isFolder, isGit, toText } from './tree.ts';

export { hunks } from './hunks.ts';
export { apply, settle } from './keep.ts';
export { seal } from './seal.ts';

export interface Subject {
  layout: Layout;
  realFolder: boolean;
  /** Whether `done` was logged. Until then a layer may be what a crash left of an earlier run. */
  sealed: boolean;
}

function changesOf({ layout, realFolder, sealed }: Subject): Changes {
  return (
    (sealed ? readChanges(layout) : undefined) ??
    onDisk(layout, () => findChanges(layout, realFolder)) ?? { base: '', deltas: [] }
  );
}

export function diff(subject: Subject): Change[] {
  return listChanges(changesOf(subject).deltas);
}

export function fileChanges(subject: Subject): FileChange[] {
  const { layout, sealed } = subject;
  const { base, deltas } = changesOf(subject);
  return deltas.flatMap(({ path, before: old, after: now }, index): FileChange[] => {
    if (isGit(path)) return [];
    const after =
      now && !isFolder(now)
        ? { ...now, location: locationOf(now, layout, base), on: now.store === 'work' ? layout : undefined }
        : undefined;
    if (!old || isFolder(old)) return after ? [{ path, after }] : [];
    const location = originalOf(layout, base, old, sealed ? index : undefined);
    if (!location) {
      const name = JSON.stringify(toText(path));
      throw new Refusal(
        'conflict',
        `There is no patch: ${name} was also changed outside the task, and the box has no copy of what the task saw.`,
      );
    }
    const before = { ...old, location };
    return after && after.kind !== before.kind
      ? [
          { path, before },
          { path, after },
        ]
      : [{ path, before, after }];
  });
}

/** Opens a file, or reads a link, that may lie on a task's own disk. */
export const openOnDisk = (layout: Layout, at: Location) => onDisk(layout, () => openAt(at));
export const targetOnDisk = (layout: Layout, at: Location) => onDisk(layout, () => targetAt(at));

/** Frees what only a running task needs, once its changes are in its layer. */
export function dropWork(layout: Layout): void {
  fs.rmSync(layout.view, { force: true });
  onDisk(layout, () => removeTrees(layout.work, layout.under));
}

function sizeOf(folder: string): number {
  try {
    return folder.endsWith('.img') ? fs.statSync(folder).blocks * 512 : bytesIn(folder);
  } catch {
    // Too deep, or closed to a core without root. It is removed all the same.
    return 0;
  }
}

/** Removes a task's folder or, if its layer is needed, what it worked with. Returns the bytes freed. */
export function prune(layout: Layout, needed: boolean): number {
  const folder = dirname(layout.root);
  const { work, under, home, tmp, scratch } = layout;
  const doomed = needed ? [layout.image, work, under, home, tmp, scratch] : [folder];
  const bytes = doomed.reduce((sum, path) => sum + sizeOf(path), 0);
  removeTrees(...doomed);
  return bytes;
}
