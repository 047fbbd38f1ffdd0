// On a thread, once a task's processes are gone: stores what it changed in its home, and only that. So two tasks can
// use one home at once. Where both changed a file, the one that ends last wins, unless that would lose a conversation.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import type { Layout } from '../files/layout.ts';
import { ifPresent, removeTrees, using } from '../system/files.ts';
import { flushTrees } from '../system/flush.ts';
import { onDisk } from '../system/own-disk.ts';
import { ensureRoom } from '../system/space.ts';
import { isJournal, joinJournals } from './journals.ts';
import { type Stamp, type Start, stampOf, startFile } from './load.ts';
import { stagingIn, withStore } from './store.ts';
import { copierFrom, Destination, type Listing, list, pathIn, usageOf } from './tree.ts';

/** An SQLite database is these files together, and would be corrupt with some from each of two tasks. */
const DATABASE_PARTS = ['', '-wal', '-shm', '-journal'];
const partsOf = (path: string): string[] => DATABASE_PARTS.map((end) => path.replace(/-(wal|shm|journal)$/, '') + end);

/** Codex lists only the conversations that are in this index, and makes it anew from their files if it is missing. */
const CODEX_INDEX = /^\.codex\/state_\d+\.sqlite$/;

/** The files of an index that another task has changed too, so that neither task's version is complete. */
function incompleteIndexes(changed: Listing, stored: Destination, before: Map<string, Stamp>): string[] {
  const hasChanged = (path: string) => {
    const found = stored.find(path);
    return (found && stampOf(found).content) !== before.get(path)?.content;
  };
  return [...changed.keys()]
    .filter((path) => CODEX_INDEX.test(path) && partsOf(path).some(hasChanged))
    .flatMap(partsOf);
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

/** The content for a journal to which another task has added meanwhile. */
function joined(home: string, store: string, path: string, found: fs.Stats | undefined, start: Stamp | undefined) {
  if (!found || !isJournal(path, found) || stampOf(found).content === start?.content) return undefined;
  return joinJournals(pathIn(store, path), pathIn(home, path), Number.parseInt(start?.content ?? '', 10) || 0);
}

function merge(home: string, store: string, now: Listing, before: Map<string, Stamp>): void {
  const changed = changedIn(now, before);
  const { bytes, files } = usageOf(changed);
  const [staging, stored, copy] = [stagingIn(dirname(store)), new Destination(store), copierFrom(home)];
  const dropped = incompleteIndexes(changed, stored, before);
  for (const path of dropped) changed.delete(path);
  removeTrees(staging);
  ensureRoom(store, bytes, files);
  fs.mkdirSync(staging);
  try {
    // Each file is whole and on disk before it takes the place of another.
    for (const [at, [path, stats]] of [...changed].entries()) {
      const staged = pathIn(staging, String(at));
      const lines = isJournal(path, stats) && joined(home, store, path, stored.find(path), before.get(path));
      if (lines) fs.writeFileSync(staged, lines, { mode: 0o600 });
      else if (!stats.isDirectory()) copy(path, stats, staged);
    }
    flushTrees(staging);
    for (const path of dropped) if (stored.find(path)?.isFile()) stored.clear(path);
    for (const [path, stamp] of [...before].reverse()) if (!now.has(path)) removeUnchanged(store, stored, path, stamp);
    for (const [at, [path, stats]] of [...changed].entries()) {
      if (stats.isDirectory()) stored.makeFolder(path, stats.mode);
      else fs.renameSync(pathIn(staging, String(at)), stored.clear(path, true));
      for (const part of partsOf(path).slice(1)) if (!now.has(part) && stored.find(part)?.isFile()) stored.clear(part);
    }
    for (const folder of stored.folders) using(fs.openSync(pathIn(store, folder), 'r'), fs.fsyncSync);
  } finally {
    removeTrees(staging);
  }
}

/** Returns once the changes are on disk. Does nothing if the task never got its home. */
export function saveHome(layout: Layout, store: string): void {
  if (fs.existsSync(layout.discarded)) return;
  onDisk(layout, () => {
    const text = ifPresent(() => fs.readFileSync(startFile(layout), 'utf8'));
    if (text === undefined) return;
    const { leftOut, stamps }: Start = JSON.parse(text);
    const now = list(layout.home, leftOut);
    withStore(store, () => merge(layout.home, store, now, new Map(stamps)));
  });
}
