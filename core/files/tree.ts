import * as fs from 'node:fs';
import { ifPresent } from '../system/files.ts';

/**
 * A path below some root, as one character for each byte (latin1), because a file's name need not be UTF-8.
 * The root itself is the empty path.
 */
export type RawPath = string;

/** One file, link or folder as it was seen, and where its content lies. */
export interface Entry {
  kind: 'file' | 'link' | 'folder';
  mode: number;
  size: number;
  uid: number;
  gid: number;
  /** Differs after any change to it. */
  stamp: string;
  /** `base` (the workspace or real folder), `work`, or the id of the task whose layer holds it. */
  store: string;
  path: RawPath;
  children?: Map<string, Entry>;
}

/** What became of one path. In a list, a folder comes before what it holds, and is there even if only that changed. */
export interface Delta {
  path: RawPath;
  before?: Entry;
  after?: Entry;
}

export const PERMISSIONS = 0o777;

export const toRaw = (text: string): RawPath => Buffer.from(text).toString('latin1');
export const toText = (path: RawPath): string => Buffer.from(path, 'latin1').toString();
export const below = (parent: RawPath, name: string): RawPath => (parent ? `${parent}/${name}` : name);
export const parentOf = (path: RawPath): RawPath => path.slice(0, Math.max(path.lastIndexOf('/'), 0));
export const nameOf = (path: RawPath): string => path.slice(path.lastIndexOf('/') + 1);
export const pathIn = (root: string, path: RawPath): Buffer => Buffer.from(`${toRaw(root)}/${path}`, 'latin1');
export const isFolder = (entry: Entry | undefined): boolean => entry?.kind === 'folder';
export const isGit = (path: RawPath): boolean => /(^|\/)\.git(\/|$)/i.test(path);

/** Undefined for a socket, pipe or device: those are never part of a task's changes. */
export function entryOf(stats: fs.Stats, store: string, path: RawPath): Entry | undefined {
  const kind = stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : stats.isSymbolicLink() ? 'link' : undefined;
  const { mode, size, uid, gid, ino, mtimeMs, ctimeMs } = stats;
  const stamp = `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  return kind && { kind, mode: mode & 0o7777, size, uid, gid, stamp, store, path };
}

/** Everything below `root`. `choose` may put another entry in place of one, or leave it out. */
export function scan(root: string, store: string, choose: (entry: Entry) => Entry | undefined): Entry {
  const fill = (folder: Entry): Entry => {
    folder.children = new Map();
    for (const name of ifPresent(() => fs.readdirSync(pathIn(root, folder.path), 'latin1')) ?? []) {
      const path = below(folder.path, name);
      const stats = ifPresent(() => fs.lstatSync(pathIn(root, path)));
      const found = stats && entryOf(stats, store, path);
      const entry = found && choose(found);
      if (entry) folder.children.set(name, isFolder(entry) ? fill(entry) : entry);
    }
    return folder;
  };
  return fill(entryOf(fs.statSync(root), store, '') as Entry);
}

export function find(tree: Entry | undefined, path: RawPath): Entry | undefined {
  return path.split('/').reduce((folder, name) => folder?.children?.get(name), tree);
}

/** The tree with a layer's changes on top, exactly as an overlay would show it. The tree itself stays as it is. */
export function stack(tree: Entry, layer: Delta[]): Entry {
  const folders = new Map([['', new Map(tree.children)]]);
  for (const { path, after } of layer) {
    const siblings = folders.get(parentOf(path));
    const name = nameOf(path);
    if (after === undefined) {
      siblings?.delete(name);
    } else if (isFolder(after)) {
      const children = new Map(siblings?.get(name)?.children);
      folders.set(path, children);
      siblings?.set(name, { ...after, children });
    } else {
      siblings?.set(name, after);
    }
  }
  return { ...tree, children: folders.get('') };
}

/** What turns one tree into another. `alike` judges two entries of one kind, without what they hold. */
export function differences(
  from: Entry | undefined,
  to: Entry,
  alike: (before: Entry, after: Entry) => boolean,
  skip: (path: RawPath) => boolean = () => false,
): Delta[] {
  const deltas: Delta[] = [];
  const bare = (entry?: Entry) => entry && { ...entry, children: undefined };
  const descend = (folder: RawPath, old?: Entry, now?: Entry) => {
    for (const name of [...new Set([...(old?.children?.keys() ?? []), ...(now?.children?.keys() ?? [])])].sort()) {
      const path = below(folder, name);
      if (skip(path)) continue;
      const [before, after] = [old?.children?.get(name), now?.children?.get(name)];
      const same = before && after && before.kind === after.kind && alike(before, after);
      if (same && !isFolder(before)) continue;
      const length = deltas.push({ path, before: bare(before), after: bare(after) });
      descend(path, before, after);
      if (same && deltas.length === length) deltas.pop();
    }
  };
  descend('', from, to);
  return deltas;
}
