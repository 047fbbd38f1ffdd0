// A task's work as diff and keep show it: what it and the tasks that it continues changed, by path in the folder.
import { posix } from 'node:path';
import { Refusal } from '../../shared/errors.ts';
import type { Change } from '../../shared/events.ts';
import { isWithin } from '../system/files.ts';
import { onDisk } from '../system/own-disk.ts';
import { findChanges } from './changes.ts';
import { type Location, sameBytes } from './content.ts';
import { readKeeps } from './keep/record.ts';
import { type Changes, isSealed, readChanges } from './layer.ts';
import { type Layout, layoutOf } from './layout.ts';
import { viewToRead } from './presence.ts';
import { locationOf, originalOf, type Stores } from './stores.ts';
import {
  below,
  byPath,
  type Entry,
  inside,
  isFolder,
  isGit,
  parentOf,
  type RawPath,
  sameMode,
  toRaw,
  toText,
} from './tree.ts';
import { ignoredIn, readView, storesOf, type View } from './view/view.ts';

/** One side of a change. A file has no `at` if the box has no copy of it. */
export interface Side extends Entry {
  at?: Location;
}

export interface Item {
  path: RawPath;
  before?: Side;
  after?: Side;
}

export interface Work extends Omit<Changes, 'deltas'> {
  prefix: RawPath;
  view: View | undefined;
  /** Sorted by path. */
  items: Item[];
  /** Whether git's rules, as they were at the start, ignore this path in the folder. */
  isIgnored(path: RawPath, isFolder: boolean): boolean;
}

/** Which of the changes to show or keep. */
export interface Choice {
  paths?: string[];
  from?: string;
  ignored?: boolean;
}

function addTo(items: Map<RawPath, Item>, changes: Changes, stores: Stores): void {
  const prefix = changes.prefix ?? '';
  for (const [index, { path: inTree, before, after }] of changes.deltas.entries()) {
    const path = inside(prefix, inTree);
    if (!path || isGit(path)) continue;
    const earlier = items.get(path);
    const old = before && { ...before, at: isFolder(before) ? undefined : originalOf(before, index, stores) };
    const twin = after?.twin && inside(prefix, after.twin);
    items.set(path, {
      path,
      before: earlier ? earlier.before : old,
      after: after && { ...after, twin, at: locationOf(after, stores) },
    });
  }
}

/** Whether a later task left the path as an earlier one found it, or it is only a folder that leads to a change. */
function isNoChange({ before, after }: Item, isComposed: boolean): boolean {
  if (!before || !after) return before === after;
  if (before.kind !== after.kind || !sameMode(before, after)) return false;
  return isFolder(before) || (isComposed && !!before.at && !!after.at && sameBytes(before.kind, before.at, after.at));
}

function workOf(layout: Layout, view: View | undefined, changes: Changes): Work {
  const items = new Map<RawPath, Item>();
  for (const id of view?.earlier ?? []) {
    const earlier = layoutOf(layout.tasks, id);
    const theirs = readChanges(earlier);
    if (!theirs) throw new Refusal('conflict', `The files of task ${id}, which task ${layout.id} continues, are gone.`);
    addTo(items, theirs, { ...theirs, layout: earlier });
    // What has been kept of them is in the folder already.
    for (const { paths } of readKeeps(earlier)) for (const path of paths) items.delete(path);
  }
  const isComposed = items.size > 0;
  addTo(items, changes, view ? storesOf(layout, view) : { ...changes, layout });
  const { deltas: _deltas, prefix = '', ...rest } = changes;
  const ignored = view && ignoredIn(layout, view);
  return {
    ...rest,
    prefix,
    view,
    items: [...items.values()].filter((item) => !isNoChange(item, isComposed)).sort(byPath),
    isIgnored: (path, folder) => ignored?.has(below(prefix, path), folder) === true,
  };
}

/** Calls `use` while the task's files can be read, whether it is running or has ended. */
export function withWork<T>(layout: Layout, use: (work: Work) => T): T {
  const sealed = () => workOf(layout, readView(layout), readChanges(layout) as Changes);
  if (isSealed(layout)) return use(sealed());
  const view = viewToRead(layout);
  if (!view) return use(workOf(layout, view, { base: '', deltas: [] }));
  return onDisk(layout, () => {
    // If the task ends meanwhile, its working folder goes, and what was read of it cannot be trusted.
    let changes: Changes | undefined;
    try {
      changes = findChanges(layout, view);
    } catch (error) {
      if (!isSealed(layout)) throw error;
    }
    return use(changes && !isSealed(layout) ? workOf(layout, view, changes) : sealed());
  });
}

export const isIgnoredItem = (work: Work, { path, before, after }: Item): boolean =>
  work.isIgnored(path, isFolder(after ?? before));

/** A name that is not UTF-8 is shown with U+FFFD for its bad bytes, so one text may stand for several paths. */
function pathsShownAs(text: string, items: Item[]): RawPath[] {
  if (!text.includes('\ufffd')) return [toRaw(text)];
  const depth = text.split('/').length;
  const tops = new Set(items.map(({ path }) => path.split('/', depth).join('/')));
  const alike = [...tops].filter((top) => toText(top) === text);
  return alike.length > 0 ? alike : [toRaw(text)];
}

/** The chosen paths, relative to the folder. `named` is the folder's path as the spec gives it. */
export function chosenPaths({ base, items }: Work, { paths = [], from }: Choice, named: string | undefined): RawPath[] {
  const folderOf = (path: string) => [base, named].find((name) => name && isWithin(path, name));
  return paths.flatMap((given) => {
    const isFromInside = from && named && (folderOf(from) ?? folderOf(posix.resolve(from, given)));
    const path = posix.normalize(isFromInside ? posix.resolve(from, given) : given).replace(/(.)\/$/, '$1');
    const folder = folderOf(path);
    if (!folder && /^(\/|\.\.(\/|$))/.test(path))
      throw new Refusal('bad_request', `${JSON.stringify(given)} is not in the task's folder.`);
    return pathsShownAs(folder ? path.slice(folder.length + 1) : path.replace(/^\.$/, ''), items);
  });
}

export const isUnder = (paths: RawPath[], path: RawPath): boolean =>
  paths.length === 0 || paths.some((top) => inside(top, path) !== undefined);

/** The chosen items, with the new folders that they need. */
export function choose(work: Work, paths: RawPath[], withIgnored = true): Item[] {
  const chosen = new Set(
    work.items.filter((item) => isUnder(paths, item.path) && (withIgnored || !isIgnoredItem(work, item))),
  );
  const newFolders = new Map(
    work.items.filter(({ before, after }) => isFolder(after) && !isFolder(before)).map((item) => [item.path, item]),
  );
  for (const { path, after } of chosen) {
    const parent = after && newFolders.get(parentOf(path));
    if (parent) chosen.add(parent);
  }
  return [...chosen].sort(byPath);
}

/** The items as people read them. A new or deleted folder is left out if something in it is listed. */
export function* listed(items: Item[]): Generator<Change & { item: Item }> {
  const parents = new Set(items.map(({ path }) => parentOf(path)));
  for (const item of items) {
    const { path, before, after } = item;
    const [was, is] = [before, after].map((entry) => entry && !(isFolder(entry) && parents.has(path)));
    if (!was && !is && !(before && after)) continue;
    yield { path: toText(path), change: !was === !is ? 'modified' : is ? 'added' : 'deleted', item };
  }
}
