// Works out what a task has changed, from its working folder and its view.
import * as fs from 'node:fs';
import { noteEntry, reportProgress } from '../system/job.ts';
import { marksOf } from './attributes.ts';
import { listAt, sameBytes } from './content.ts';
import { findHistories } from './history/commits.ts';
import { type Changes, withLayers } from './layer.ts';
import type { Layout } from './layout.ts';
import { isIgnoredOutput } from './outputs.ts';
import { isRoot } from './owner.ts';
import { joined, type Restored, restoredBy } from './restored.ts';
import { isIntact, locationOf } from './stores.ts';
import {
  below,
  type Children,
  childrenOf,
  differences,
  type Entry,
  entryOf,
  find,
  inside,
  isFolder,
  type RawPath,
  sameMode,
  toText,
} from './tree.ts';
import type { Ignored } from './view/ignored.ts';
import { baseTree, ignoredIn, prefixOf, storesOf, topOf, type View } from './view/view.ts';

const NAMED_HIDDEN_PATHS = 10;

function noteChange(folder: RawPath, name: string, count: number): void {
  reportProgress("Reading the task's changes", count);
  noteEntry(folder.length + name.length);
}

/** What the overlay shows, worked out from its upper layer without mounting it. */
function readOverlay(work: string, seen: Entry, view: View): Entry {
  const hasStubs = view.saved?.shared.includes('file');
  let count = 0;
  const merge = (folder: RawPath, lower: Entry | undefined): Children => {
    const children = new Map(childrenOf(lower));
    listAt({ root: work, path: folder }, (name, stats, at) => {
      noteChange(folder, name, ++count);
      const entry = entryOf(stats, 'work', below(folder, name));
      if (!entry) return void children.delete(name);
      const marks = isFolder(entry) || (hasStubs && entry.kind === 'file') ? marksOf(at) : {};
      // The overlay marks a renamed entry with its old name, which is either in the same folder or a path from the top.
      const from = marks.redirect ?? name;
      const under = () =>
        from.startsWith('/') ? find(seen, inside(topOf(view), from.slice(1)) ?? from) : childrenOf(lower).get(from);
      if (isFolder(entry)) entry.children = merge(entry.path, marks.opaque === 'y' ? undefined : under());
      const content = marks.metacopy === undefined ? entry : under();
      if (content) children.set(name, { ...content, mode: entry.mode });
      else children.delete(name);
    });
    return children;
  };
  return { ...seen, children: merge('', seen) };
}

function readCopy(work: string, seen: Entry, { copies }: View): Entry {
  let count = 0;
  const read = (folder: RawPath, was: Entry | undefined): Children => {
    const children: Children = new Map();
    listAt({ root: work, path: folder }, (name, stats, at) => {
      noteChange(folder, name, ++count);
      const [entry, old] = [entryOf(stats, 'work', below(folder, name)), childrenOf(was).get(name)];
      if (!entry) return;
      // A core without root has to be able to read what the task closed to itself.
      const needed = isRoot() ? 0 : isFolder(entry) ? 0o500 : 0o400;
      if ((entry.mode & needed) !== needed) {
        entry.mode |= needed;
        fs.chmodSync(at, entry.mode);
      }
      if (isFolder(entry)) entry.children = read(entry.path, old);
      // What the owner has since removed from a folder that is shared live is not the task's work.
      const isUntouched = isFolder(entry)
        ? !old && entry.children?.size === 0 && copies.has(entry.path)
        : copies.get(entry.path) === entry.stamp;
      const child = isUntouched ? old : entry;
      if (child) children.set(name, child);
    });
    // A file that the owner has since added to such a folder was never copied, so the task did not delete it.
    for (const [name, old] of childrenOf(was)) {
      if (!children.has(name) && !copies.has(below(folder, name))) children.set(name, old);
    }
    return children;
  };
  return { ...seen, children: read('', seen) };
}

const inodeIn = ({ stamp }: Entry) => stamp.split(' ')[0];

/** To be called inside `onDisk`. If the folder `packs` is given, the task's new commits are saved there. */
export function findChanges(layout: Layout, view: View, packs?: string): Changes {
  const stores = storesOf(layout, view);
  if (view.kind === 'overlay' && !isRoot()) throw new Error("Only root can read this task's files.");
  if (view.kind && !fs.existsSync(stores.work)) throw new Error('its working folder is missing.');
  const start = baseTree(layout, view);
  const seen = withLayers(start, layout.tasks, view.layers);
  const now = view.kind ? (view.kind === 'overlay' ? readOverlay : readCopy)(stores.work, seen, view) : seen;

  const unchanged = new Map<string | undefined, RawPath>();
  let restored: Restored | undefined;
  let rules: Ignored | undefined;
  const ignored = () => (rules ??= ignoredIn(layout, view));
  const alike = (before: Entry, after: Entry, path: RawPath) => {
    if (!sameMode(before, after)) return false;
    if (isFolder(before) || (before.store === after.store && before.path === after.path)) return true;
    if (before.size !== after.size || !isIntact(before, view)) return false;
    const same = sameBytes(before.kind, locationOf(before, stores), locationOf(after, stores));
    if (same && after.store === 'work') unchanged.set(inodeIn(after), path);
    const own = same ? restoredBy(path, before, after) : undefined;
    // A build that is repeated writes many outputs as they were.
    if (own && !isIgnoredOutput(ignored(), path)) restored = joined(restored, own);
    return same;
  };
  const [hidden, prefix] = [new Set(view.hidden), prefixOf(view)];
  const made: RawPath[] = [];
  const deltas = differences(seen, now, alike, (path) => hidden.has(path) && made.push(path) > 0);
  for (const { after } of deltas) {
    if (after?.store === 'work' && unchanged.has(inodeIn(after))) after.twin = unchanged.get(inodeIn(after));
  }
  const { histories, own, leftOut } = findHistories({ layout, view, start, now, packs });
  for (const path of made.slice(0, NAMED_HIDDEN_PATHS)) {
    leftOut.push(
      `The task made ${JSON.stringify(toText(inside(prefix, path) ?? path))}, which is hidden and stays as it is.`,
    );
  }
  return { base: view.base, owner: stores.owner, prefix, deltas, histories, own, leftOut, restored };
}
