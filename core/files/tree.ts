import type * as fs from 'node:fs';

/**
 * A path below some root, as one character for each byte (latin1), because a file's name need not be UTF-8.
 * The root itself is the empty path.
 */
export type RawPath = string;

export type Children = Map<string, Entry>;

/** One file, link or folder as it was seen, and where its content lies. */
export interface Entry {
  kind: 'file' | 'link' | 'folder';
  mode: number;
  size: number;
  uid: number;
  gid: number;
  /** Differs after any change to it. */
  stamp: string;
  /**
   * `base` (the workspace or real folder), `work`, the id of the task whose layer holds it, or `<key>/<number>` for a
   * layer of a saved view.
   */
  store: string;
  path: RawPath;
  /** It is shared live and has changed since the task began, so nobody knows what the task saw. */
  stale?: boolean;
  /** For a file that a task wrote. */
  sha256?: string;
  /** An unchanged file of which the task made this one a hard link. */
  twin?: RawPath;
  children?: Children;
  /** Reads the children when they are first needed, so that work grows with a change and not with the folder. */
  list?: () => Children;
}

/** What became of one path. In a list, a folder comes before what it holds. */
export interface Delta {
  path: RawPath;
  before?: Entry;
  after?: Entry;
}

export const PERMISSIONS = 0o777;

export const toRaw = (text: string): RawPath => Buffer.from(text).toString('latin1');
export const toText = (path: RawPath): string => Buffer.from(path, 'latin1').toString();
export const below = (parent: RawPath, name: string): RawPath => (parent && name ? `${parent}/${name}` : parent + name);
export const parentOf = (path: RawPath): RawPath => path.slice(0, Math.max(path.lastIndexOf('/'), 0));
export const nameOf = (path: RawPath): string => path.slice(path.lastIndexOf('/') + 1);
export const isFolder = (entry: { kind: string } | undefined): boolean => entry?.kind === 'folder';
export const isGit = (path: RawPath): boolean => /(^|\/)\.git(\/|$)/i.test(path);
export const stampOf = ({ ino, size, mtimeMs, ctimeMs }: fs.Stats): string => `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
/** Of a stamp, or of a keep's identity of a file, which begins alike. */
export const modifiedMs = (stamp: string): number => Number(stamp.split(' ')[2]);
export const sameMode = (one: { mode: number }, other: { mode: number }): boolean =>
  ((one.mode ^ other.mode) & PERMISSIONS) === 0;
export const byPath = (one: { path: RawPath }, other: { path: RawPath }): number => (one.path < other.path ? -1 : 1);

/** Some paths are read from git's output. Git runs as a folder's owner, who could make it print anything. */
export function pathIn(root: string, path: RawPath): Buffer {
  if (/(^|\/)\.\.(\/|$)/.test(path)) throw new Error('a path leads out of its folder.');
  return Buffer.from(below(toRaw(root), path), 'latin1');
}

/** Ends the name of a version that gave way to another. */
export const savedSuffix = (task: string): string => `.saved-during-${task}`;

export const isAtOrBelow = (tops: Set<RawPath>, path: RawPath): boolean =>
  path !== '' && (tops.has(path) || isAtOrBelow(tops, parentOf(path)));

/** The path as seen from a folder; undefined if it is not in that folder. */
export function inside(folder: RawPath, path: RawPath): RawPath | undefined {
  if (folder === '') return path;
  return path === folder || path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : undefined;
}

/** Undefined for a socket, pipe or device: those are never part of a task's changes. */
export function entryOf(stats: fs.Stats, store: string, path: RawPath): Entry | undefined {
  const kind = stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : stats.isSymbolicLink() ? 'link' : undefined;
  const { mode, size, uid, gid } = stats;
  return kind && { kind, mode: mode & 0o7777, size, uid, gid, stamp: stampOf(stats), store, path };
}

export function childrenOf(entry: Entry | undefined): Children {
  if (!entry || !isFolder(entry)) return new Map();
  entry.children ??= entry.list?.() ?? new Map();
  return entry.children;
}

export function find(tree: Entry | undefined, path: RawPath): Entry | undefined {
  return path === '' ? tree : path.split('/').reduce((folder, name) => childrenOf(folder).get(name), tree);
}

/** The entry without what it holds. */
export function bare(entry: Entry | undefined): Entry | undefined {
  if (!entry) return undefined;
  const { children: _children, list: _list, ...rest } = entry;
  return rest;
}

/** The tree with a layer's changes on top, exactly as an overlay would show it. The tree itself stays as it is. */
export function stack(tree: Entry, layer: Delta[]): Entry {
  const folders = new Map([['', new Map(childrenOf(tree))]]);
  for (const { path, after } of layer) {
    const siblings = folders.get(parentOf(path));
    const name = nameOf(path);
    if (after === undefined) {
      siblings?.delete(name);
    } else if (isFolder(after)) {
      const children = new Map(childrenOf(siblings?.get(name)));
      folders.set(path, children);
      siblings?.set(name, { ...after, children });
    } else {
      siblings?.set(name, after);
    }
  }
  return { ...tree, children: folders.get('') };
}

/**
 * What turns one tree into another, with each folder that leads to a change. `alike` judges two entries of one kind,
 * without what they hold. What the trees share is not looked into.
 */
export function differences(
  from: Entry | undefined,
  to: Entry | undefined,
  alike: (before: Entry, after: Entry, path: RawPath) => boolean = () => false,
  skip: (path: RawPath, after: Entry | undefined) => boolean = () => false,
): Delta[] {
  const deltas: Delta[] = [];
  const descend = (folder: RawPath, old: Children, now: Children) => {
    const names = [...old.keys()].filter((name) => old.get(name) !== now.get(name));
    for (const name of now.keys()) if (!old.has(name)) names.push(name);
    for (const name of names.sort()) {
      const path = below(folder, name);
      const [before, after] = [old.get(name), now.get(name)];
      if (skip(path, after)) continue;
      const same = before && after && before.kind === after.kind && alike(before, after, path);
      if (same && !isFolder(before)) continue;
      const length = deltas.push({ path, before: bare(before), after: bare(after) });
      if (isFolder(before) || isFolder(after)) descend(path, childrenOf(before), childrenOf(after));
      if (same && deltas.length === length) deltas.pop();
    }
  };
  descend('', childrenOf(from), childrenOf(to));
  return deltas;
}
