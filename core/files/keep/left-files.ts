// What an undo does about ignored files that the owner has changed since the keep. Those stay. Git has no copy of what
// stood there before the keep, so that goes into a folder of its own.
import * as fs from 'node:fs';
import type { Layout } from '../layout.ts';
import { below, byPath, entryOf, isAtOrBelow, isFolder, isGit, parentOf, type RawPath, savedSuffix } from '../tree.ts';
import { ignoredIn, prefixOf, readView } from '../view/view.ts';
import type { Item, Side } from '../work.ts';
import { keepFolder } from './record.ts';
import { isFile } from './stage.ts';

export const savedFolder = ({ id }: Layout): RawPath => savedSuffix(id);

const foldersAbove = (path: RawPath): RawPath[] =>
  parentOf(path) === '' ? [] : [parentOf(path), ...foldersAbove(parentOf(path))];

/** Says whether git ignored one of the items, or a folder above one, when the task began. */
export function ignoredAmong(layout: Layout, items: Item[]): (path: RawPath) => boolean {
  const view = readView(layout);
  if (!view) return () => false;
  const [ignored, prefix] = [ignoredIn(layout, view), prefixOf(view)];
  const folders = new Set(
    items.flatMap(({ path, before, after }) => [...(isFolder(before ?? after) ? [path] : []), ...foldersAbove(path)]),
  );
  return (path) => path !== '.' && !isGit(path) && ignored.has(below(prefix, path), folders.has(path));
}

/** The old files may hold secrets and come from private folders, so their folder is private and git ignores it. */
function saving(layout: Layout, number: number, old: Item[]): Item[] {
  if (old.length === 0) return [];
  const [root, top] = [keepFolder(layout, number), savedFolder(layout)];
  const sideOf = (path: RawPath, mode: number) =>
    ({ ...entryOf(fs.statSync(`${root}/${path}`), '', path), mode, at: { root, path } }) as Side;
  fs.writeFileSync(`${root}/ignore`, '*\n');
  const files = old.map(({ path, after }) => ({ path: `${top}/old/${path}`, after }));
  const folder = sideOf('', 0o700);
  return [
    ...[...new Set(files.flatMap(({ path }) => foldersAbove(path)))].map((path) => ({ path, after: folder })),
    { path: `${top}/.gitignore`, after: sideOf('ignore', 0o644) },
    ...files,
  ];
}

/** The items of the undo with this `number`, changed so that they touch nothing at or below the `left` paths. */
export function leaving(layout: Layout, number: number, items: Item[], left: Set<RawPath>): Item[] {
  const isLeft = ({ path }: Item) => isAtOrBelow(left, path);
  const old = items.filter((item) => isFile(item.after) && isLeft(item));
  return [...items.filter((item) => !isLeft(item)), ...saving(layout, number, old)].sort(byPath);
}
