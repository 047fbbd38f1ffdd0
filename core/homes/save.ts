// On a thread, once a task's processes are gone: stores what it changed in its home, and only that. So two tasks can
// use one home at once. A file that both changed is merged, or else stays in both versions.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import { type Layout, layoutOf } from '../files/layout.ts';
import { load } from '../files/stored.ts';
import { savedSuffix } from '../files/tree.ts';
import { ifPresent, removeTrees, using } from '../system/files.ts';
import { flushEach, flushTrees } from '../system/flush.ts';
import { cannotStartAgain, needMemory } from '../system/job.ts';
import { onDisk } from '../system/own-disk.ts';
import { ensureRoom } from '../system/space.ts';
import { type Stamp, type Start, stampOf, startFile } from './load.ts';
import { mergeFile } from './merge.ts';
import { exchangeSignIns } from './sign-ins.ts';
import { stagingIn, withStore } from './store.ts';
import { copierFrom, Destination, type Listing, list, pathIn, usageOf } from './tree.ts';

/** An SQLite database is these files together, and would be corrupt with some from each of two tasks. */
const DATABASE_PARTS = ['', '-wal', '-shm', '-journal'];
/** For all files together, since the person's other tasks wait for their homes meanwhile. */
const MERGE_MS = 30_000;

const partsOf = (path: string): string[] => DATABASE_PARTS.map((end) => path.replace(/-(wal|shm|journal)$/, '') + end);

/** A free name for another task's version. After a crash, one task's changes are stored a second time. */
function asideOf(path: string, id: string, isTaken: (path: string) => boolean): string {
  // The kernel would refuse a much longer name.
  const first = `${path.replace(/([^/]{200})[^/]+$/, '$1')}${savedSuffix(id)}`;
  for (let count = 1; ; count++) {
    const aside = count === 1 ? first : `${first}-${count}`;
    if (!partsOf(aside).some(isTaken)) return aside;
  }
}

function changedIn(now: Listing, before: Map<string, Stamp>): Listing {
  const isNew = (path: string) => now.get(path)?.ctimeMs !== before.get(path)?.changedMs;
  return new Map([...now].filter(([path, stats]) => (stats.isFile() ? partsOf(path).some(isNew) : isNew(path))));
}

/** What another task has changed or filled meanwhile stays. */
function removeUnchanged(store: string, stored: Destination, path: string, { content }: Stamp): void {
  const found = stored.find(path);
  if (!found || stampOf(found).content !== content) return;
  try {
    (found.isDirectory() ? fs.rmdirSync : fs.unlinkSync)(pathIn(store, path));
    stored.folders.delete(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOTEMPTY') throw error;
  }
}

/** The files that both this task and another have changed. A database is named by its main file. */
function contestedIn(changed: Listing, stored: Destination, before: Map<string, Stamp>): string[] {
  const hasChanged = (path: string) => {
    const found = stored.find(path);
    return (found && stampOf(found).content) !== before.get(path)?.content;
  };
  return [...changed.keys()].filter(
    (path) => partsOf(path)[0] === path && stored.find(path)?.isFile() && partsOf(path).some(hasChanged),
  );
}

function merge(layout: Layout, store: string, now: Listing, before: Map<string, Stamp>, isLate: boolean): void {
  const changed = changedIn(now, before);
  const { bytes, files } = usageOf(changed);
  const [staging, stored, copy] = [stagingIn(dirname(store)), new Destination(store), copierFrom(layout.home)];
  const stagedAt = new Map([...changed.keys()].map((path, at) => [path, `${staging}/${at}`]));
  const contested = contestedIn(changed, stored, before);
  // Nobody can foresee what a merge takes, and it may be cut off halfway. So it gets a process of its own.
  if (contested.length > 0) needMemory(Number.MAX_SAFE_INTEGER);
  cannotStartAgain();
  const deadline = performance.now() + MERGE_MS;
  const isMerged = (path: string) => {
    const [own, others] = [changed.get(path) as fs.Stats, partsOf(path).slice(1)];
    const startBytes = Number.parseInt(before.get(path)?.content ?? '', 10) || 0;
    const contest = { layout, store, path, stored: stored.find(path) as fs.Stats, own, startBytes, deadline, isLate };
    const isDatabase = others.some((part) => now.has(part) || stored.find(part));
    if (!own.isFile() || !mergeFile(contest, isDatabase, stagedAt.get(path) as string)) return false;
    for (const part of others) for (const listing of [changed, now]) listing.delete(part);
    return true;
  };
  const asideFor = (path: string) => asideOf(path, layout.id, (name) => now.has(name) || !!stored.find(name));
  const linkAside = (path: string) => {
    const aside = asideFor(path);
    const ends = DATABASE_PARTS.filter((end) => stored.find(path + end)?.isFile());
    for (const end of ends) fs.linkSync(pathIn(store, path + end), pathIn(store, aside + end));
    return ends.map((end) => aside + end);
  };
  const putOwnAside = (path: string) => {
    const aside = asideFor(path);
    for (const end of DATABASE_PARTS.filter((end) => !changed.get(path + end)?.isDirectory())) {
      if (changed.delete(path + end))
        fs.renameSync(stagedAt.get(path + end) as string, stored.clear(aside + end, true));
      before.delete(path + end);
    }
  };
  const moveFolderAside = (path: string) => {
    fs.renameSync(pathIn(store, path), pathIn(store, asideFor(path)));
    for (const folder of stored.folders) if (`${folder}/`.startsWith(`${path}/`)) stored.folders.delete(folder);
  };
  removeTrees(staging);
  ensureRoom(store, bytes, files);
  fs.mkdirSync(staging);
  try {
    const merged = new Set(contested.filter(isMerged));
    // Each file is whole and on disk before it takes the place of another.
    for (const [path, stats] of changed) {
      if (!stats.isDirectory() && !merged.has(path)) copy(path, stats, Buffer.from(stagedAt.get(path) as string));
    }
    flushTrees(staging);
    // The newer version keeps the name.
    for (const path of contested.filter((path) => !merged.has(path)))
      (isLate && !changed.get(path)?.isDirectory() ? putOwnAside : linkAside)(path);
    // A database and its log cannot be replaced in one step, so a crash in between must find them whole elsewhere.
    const spares = [...merged].filter((path) => stored.find(`${path}-wal`)).flatMap(linkAside);
    for (const [path, stamp] of [...before].reverse()) if (!now.has(path)) removeUnchanged(store, stored, path, stamp);
    for (const [path, stats] of changed) {
      for (const part of partsOf(path).slice(1)) if (!now.has(part) && stored.find(part)?.isFile()) stored.clear(part);
      if (!stats.isDirectory() && stored.find(path)?.isDirectory()) moveFolderAside(path);
      if (stats.isDirectory()) stored.makeFolder(path, stats.mode);
      else fs.renameSync(stagedAt.get(path) as string, stored.clear(path, true));
    }
    for (const spare of spares) stored.clear(spare);
    for (const folder of stored.folders) using(fs.openSync(pathIn(store, folder), 'r'), fs.fsyncSync);
  } finally {
    removeTrees(staging);
  }
}

function storeChanges(layout: Layout, store: string, isLate: boolean): void {
  onDisk(layout, () => {
    const start = load<Start>(startFile(layout), (bytes) => JSON.parse(bytes.toString()));
    if (!start) return;
    const { leftOut, stamps } = start;
    withStore(store, () => {
      const exchanged = exchangeSignIns(layout, store, isLate);
      const before = new Map(stamps.filter(([path]) => !exchanged.includes(path)));
      merge(layout, store, list(layout.home, [...leftOut, ...exchanged]), before, isLate);
    });
  });
}

/** The tasks in this folder whose changes to a home are not stored yet. */
export const unstoredIn = (tasks: string): string[] =>
  fs.readdirSync(tasks).filter((id) => fs.existsSync(layoutOf(tasks, id).unstored));

/** From now on nothing of the task's home waits to be stored. */
export function forgetHome(layout: Layout): void {
  ifPresent(() => {
    fs.unlinkSync(layout.unstored);
    flushEach(layout.root);
  });
}

/** Returns once the changes are on disk. Does nothing if the task never got its home. */
export function saveHome(layout: Layout, store: string, isLate: boolean): void {
  if (!fs.existsSync(layout.discarded)) storeChanges(layout, store, isLate);
  forgetHome(layout);
}
