import * as fs from 'node:fs';
import { MIB } from '../../shared/limits.ts';
import { ifPresent, removeTrees } from '../system/files.ts';
import { flushTrees } from '../system/flush.ts';
import { onDisk } from '../system/own-disk.ts';
import { spareBytes } from '../system/space.ts';
import { findChanges } from './changes.ts';
import { copy, isIntact, type Location, locationOf, statAt } from './content.ts';
import { type Changes, writeTree } from './layer.ts';
import type { Layout } from './layout.ts';
import { type Entry, isFolder, PERMISSIONS, pathIn } from './tree.ts';

/** Deleting costs a task nothing, so it must not make the core copy without end. A keep saves the rest. */
const SAVED_AT_SEAL_BYTES = 256 * MIB;

const savedAt = (layout: Layout, index: number): Location => ({ root: layout.before, path: String(index) });

/** The old side of a delta: the saved copy, or else the original while it is unchanged. */
export function originalOf(layout: Layout, base: string, before: Entry, index?: number): Location | undefined {
  if (index !== undefined && statAt(savedAt(layout, index))) return savedAt(layout, index);
  const location = locationOf(before, layout, base);
  return isIntact(before, base) && statAt(location) ? location : undefined;
}

/** Saves what the deltas replace or delete, as far as `bytes` go. Returns the bytes that did not fit. */
export function saveOriginals(layout: Layout, { base, deltas }: Changes, bytes: number): number {
  let [left, unsaved] = [bytes, 0];
  const part = pathIn(layout.before, 'part');
  for (const [index, { before }] of deltas.entries()) {
    if (!before || isFolder(before) || statAt(savedAt(layout, index))) continue;
    const [source, to] = [locationOf(before, layout, base), pathIn(layout.before, String(index))];
    if (before.store !== 'base') {
      fs.linkSync(pathIn(source.root, source.path), to);
    } else if (before.size > left) {
      unsaved += before.size;
    } else {
      left -= before.size;
      fs.rmSync(part, { force: true });
      ifPresent(() => {
        copy({ ...before, mode: 0o600 }, source, part);
        if (isIntact(before, base)) fs.renameSync(part, to);
      });
    }
  }
  return unsaved;
}

/**
 * KeyedLock the task's changes into a layer that is the same whichever way they were made, and returns once it is on disk.
 * The working folder stays usable, because a crash before `done` is logged resumes the task.
 */
export function seal(layout: Layout, realFolder: boolean): void {
  onDisk(layout, () => sealHere(layout, realFolder));
}

function sealHere(layout: Layout, realFolder: boolean): void {
  if (fs.existsSync(layout.discarded)) throw new Error('its files were thrown away for their size.');
  const changes = findChanges(layout, realFolder) ?? { base: '', deltas: [] };
  fs.mkdirSync(layout.root, { recursive: true });
  removeTrees(layout.changes, layout.layer, layout.before);
  for (const { before, after } of changes.deltas) {
    // No setuid, setgid or sticky bit of the task's making; a folder keeps those it had.
    if (after)
      after.mode =
        (after.mode & PERMISSIONS) | (isFolder(after) && before?.kind === 'folder' ? before.mode & ~PERMISSIONS : 0);
  }
  const deltas = writeTree(
    layout.layer,
    changes,
    layout,
    ({ store }) => store === 'work' && !fs.existsSync(layout.image),
  );
  fs.mkdirSync(layout.before);
  saveOriginals(layout, { ...changes, deltas }, Math.min(SAVED_AT_SEAL_BYTES, spareBytes(layout.root)));
  for (const { path, after } of deltas) {
    if (after?.kind === 'file') fs.chmodSync(pathIn(layout.layer, path), after.mode);
    if (after) Object.assign(after, { store: layout.id, path });
  }
  fs.writeFileSync(layout.changes, JSON.stringify({ ...changes, deltas }));
  flushTrees(layout.layer, layout.before, layout.changes);
}
