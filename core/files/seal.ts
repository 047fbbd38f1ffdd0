import * as fs from 'node:fs';
import { GIB, MIB } from '../../shared/limits.ts';
import { ifPresent, removeTrees } from '../system/files.ts';
import { flushTrees } from '../system/flush.ts';
import { reportProgress } from '../system/job.ts';
import { onDisk } from '../system/own-disk.ts';
import { ensureRoom, spareBytes } from '../system/space.ts';
import { findChanges } from './changes.ts';
import { hashOf } from './content.ts';
import { copy, spaceFor } from './copy.ts';
import { isSealed, writeTree } from './layer.ts';
import type { Layout } from './layout.ts';
import { viewToRead } from './presence.ts';
import { save } from './stored.ts';
import { isIntact, locationOf, type Stores, savedOriginal } from './stores.ts';
import { type Delta, isFolder, isGit, PERMISSIONS, pathIn } from './tree.ts';
import { flushPending } from './view/pending.ts';
import { storesOf } from './view/view.ts';

/** The core copies the live files that a task deletes. Deleting costs the task nothing, so those copies have a bound. */
const SAVED_ORIGINALS_BYTES = 256 * MIB;
/** Holes cost a task nothing either, but a hash has to read them. Once they add up to this, such files get no hash. */
const HASHED_HOLES_BYTES = 16 * GIB;

/** Saves what the deltas replace or delete, where that may change or go: in the folder itself, or in another's layer. */
function saveOriginals(deltas: Delta[], stores: Stores): void {
  const { layout } = stores;
  let left = Math.min(SAVED_ORIGINALS_BYTES, spareBytes(layout.root));
  for (const [index, { before }] of deltas.entries()) {
    reportProgress('Saving what the task replaced', index, deltas.length);
    if (!before || isFolder(before) || before.store.includes('/')) continue;
    const [source, saved] = [locationOf(before, stores), savedOriginal(layout, index)];
    const to = pathIn(saved.root, saved.path);
    fs.mkdirSync(saved.root, { recursive: true });
    if (before.store !== 'base') {
      fs.linkSync(pathIn(source.root, source.path), to);
    } else if (before.size <= left) {
      left -= Math.max(before.size, 4096);
      ifPresent(() => copy(before.kind, source, to));
      if (!isIntact(before, stores)) fs.rmSync(to, { force: true });
    }
  }
}

/** Makes the entries name the layer, and gives each file its hash. */
function describe(deltas: Delta[], { id, layer }: Layout): void {
  const hashes = new Map<number, string>();
  let holesLeft = HASHED_HOLES_BYTES;
  for (const [index, { path, after }] of deltas.entries()) {
    reportProgress("Hashing the task's files", index, deltas.length);
    if (!after) continue;
    Object.assign(after, { store: id, path, stale: undefined, sha256: undefined });
    if (isFolder(after)) continue;
    const stats = fs.lstatSync(pathIn(layer, path));
    after.size = stats.size;
    if (after.kind === 'file' && (stats.mode & 0o7777) !== after.mode) fs.chmodSync(pathIn(layer, path), after.mode);
    const holes = after.kind === 'file' && !hashes.has(stats.ino) ? stats.size - spaceFor(stats) : 0;
    if (isGit(path) || holes > holesLeft) continue;
    holesLeft -= holes;
    after.sha256 = hashes.get(stats.ino) ?? hashOf(after, { root: layer, path }, 'sha256');
    if (stats.nlink > 1) hashes.set(stats.ino, after.sha256);
  }
}

/**
 * Turns the changes of a task whose worker is gone into a layer, and returns once that is on disk. The working folder
 * stays usable, because a crash before the task's end is logged resumes it.
 */
export function seal(layout: Layout): void {
  if (isSealed(layout)) return;
  const view = viewToRead(layout);
  removeTrees(layout.layer, layout.before, layout.packs);
  if (!view) {
    fs.mkdirSync(layout.root, { recursive: true, mode: 0o700 });
    save(layout.changes, { base: '', deltas: [] });
    return;
  }
  const sealed = onDisk(layout, () => {
    const stores = storesOf(layout, view);
    const changes = findChanges(layout, view, layout.packs);
    for (const { before, after } of changes.deltas) {
      // A setuid, setgid or sticky bit that the task set is dropped. A folder keeps those that it had before.
      const special = isFolder(after) && before?.kind === 'folder' ? before.mode & ~PERMISSIONS : 0;
      if (after) after.mode = (after.mode & PERMISSIONS) | special;
    }
    const isBeside = !fs.existsSync(layout.image);
    const deltas = writeTree(layout.layer, changes.deltas, stores, {
      shared: ({ store }) => store === 'work' && isBeside,
      room: (bytes, files) => ensureRoom(layout.root, bytes, files),
    });
    saveOriginals(deltas, stores);
    describe(deltas, layout);
    // A follow-up that changed nothing still has packs, with the commits of the tasks that it continues.
    const hasPacks = changes.histories?.length || changes.own?.length;
    if (deltas.length > 0 || hasPacks) flushTrees(layout.layer, layout.before, layout.packs);
    return { ...changes, deltas };
  });
  // The changes are of no use without the view that they were made on, so that has to reach the disk first.
  if (sealed.deltas.length > 0) flushPending(layout.views, view.saved);
  save(layout.changes, sealed);
}
