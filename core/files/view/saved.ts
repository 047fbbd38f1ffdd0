// Saved views: copies of a folder as it stood, which all tasks on that folder share. Each is a stack of layers, so a
// folder that has changed costs only its changes.

import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { relative } from 'node:path';
import { serialize } from 'node:v8';
import type { EnvFolders } from '../../../shared/scrub/names.ts';
import { isWithin, removeTrees, using } from '../../system/files.ts';
import { flushEach } from '../../system/flush.ts';
import { openAt, textAt } from '../content.ts';
import { findTop, type Repository } from '../git/repository.ts';
import type { Layout } from '../layout.ts';
import type { Owner } from '../owner.ts';
import { load, save } from '../stored.ts';
import { below, type Children, childrenOf, type Entry, inside, type RawPath, toRaw } from '../tree.ts';
import { Hidden } from './hidden.ts';
import { Ignored, RULES_BYTES } from './ignored.ts';
import { LayerWriter, madeUpFolder } from './layer-writer.ts';
import { fromRow, type Row, rowOf } from './listing.ts';
import { withLiveListing } from './live.ts';
import { isLost } from './pending.ts';
import { Repositories } from './repositories.ts';
import { Scan, savedFolder } from './scan.ts';

/** After so many changes, the folder is copied anew. */
const MAX_LAYERS = 48;

/** What to take a view of. All paths are real. */
export interface Subject {
  base: string;
  /** The box's own files, which no task sees. */
  closed: string[];
  hide: string[];
  /** False for a workspace, in which git and its rules mean nothing to the box. */
  realFolder: boolean;
  /** Whether a repository above the base can be shown. */
  mayClimb: boolean;
  confined: boolean;
  /** Whether the task is a launcher's. */
  isLimited?: boolean;
}

export interface Saved {
  key: string;
  /** Newest first. */
  layers: number[];
  root: Row;
  /** When it was last found to match the folder, in milliseconds since 1970. */
  since: number;
  /** Whether an overlay can stack its layers. */
  stackable: boolean;
  realFolder: boolean;
  /** The kinds of entry that it shares live. */
  shared: Entry['kind'][];
  owner: Owner;
  /** The path of the base in the tree, whose top is that of the repository if the base is a subfolder of one. */
  prefix: RawPath;
  repositories: Repository[];
  /** The rules of the .gitignore files above the base. */
  outerPatterns: string[];
  /** In the tree. */
  hidden: RawPath[];
  warnings: string[];
  /** Whether it holds a Makefile or the like. */
  hasBuildFile?: boolean;
}

export const latestOf = (views: string, key: string): string => `${views}/${key}/latest`;
export const linksOf = (views: string, { key, layers }: Saved): string => `${views}/${key}/${layers[0]}/links`;
export const layersIn = (folder: string): number[] => fs.readdirSync(folder).map(Number).filter(Number.isInteger);

export function treeOf(views: string, base: string, saved: Saved): Entry {
  const live = (entry: Entry) => withLiveListing({ ...saved, base }, entry);
  return fromRow({ views, key: saved.key, prefix: saved.prefix, live }, saved.root, '');
}

/** Puts the folders that lead from a repository's top to the base around the base's entry. */
function surround(
  writer: LayerWriter,
  prefix: RawPath,
  old: Entry | undefined,
  git: Entry | undefined,
  scan: (old?: Entry) => Entry,
) {
  const wrap = (path: RawPath, was: Entry | undefined): Entry => {
    if (path === prefix) return scan(was);
    const name = inside(path, prefix)?.split('/')[0] ?? '';
    const before = childrenOf(savedFolder(was));
    const children: Children = new Map(path === '' && git ? [['.git', git]] : []);
    children.set(name, wrap(below(path, name), before.get(name)));
    if (was && before.size === children.size && [...children].every(([key, child]) => before.get(key) === child))
      return was;
    return writer.close(madeUpFolder(path), children, was && before);
  };
  return wrap('', old);
}

function scanInto(writer: LayerWriter, layout: Layout, subject: Subject, fd: number, start: Start) {
  const { base, closed, hide, realFolder, confined, isLimited } = subject;
  const { owner, top, prefix, last } = start;
  const old = last && treeOf(layout.views, base, last);
  const within = closed.filter((path) => isWithin(path, base)).map((path) => toRaw(relative(base, path)));
  const hidden = new Hidden(hide, within);
  const ignored = new Ignored((folder) => {
    const path = inside(prefix, folder);
    return path === undefined
      ? undefined
      : textAt({ root: base, path: below(path, '.gitignore'), reader: owner }, RULES_BYTES);
  });
  const viewing = { base, closed, owner, top, prefix, confined, isLimited, writer, hidden, ignored };
  const repositories = new Repositories({
    ...viewing,
    views: layout.views,
    parent: layout.root,
    earlier: last?.repositories ?? [],
  });
  const git = realFolder ? repositories.show.bind(repositories) : undefined;
  // An overlay cannot have one of its layers inside another.
  const shares = !isWithin(layout.views, base);
  const scan = new Scan({ ...viewing, ignored: realFolder ? ignored : undefined, shares, git });
  const outer = prefix === '' ? undefined : git?.('', childrenOf(old).get('.git'))?.entry;
  const tree = surround(writer, prefix, old, outer, (was) => scan.folder(fd, fs.fstatSync(fd), '', was));
  const { found, outerPatterns, warnings } = repositories;
  const unseen = [...new Set([...within, ...hidden.found])].map((path) => below(prefix, path));
  const facts = { root: rowOf('', tree), shared: [...scan.shared], repositories: found, hidden: unseen };
  const { links, envFolders, hasBuildFile } = scan;
  return { links, envFolders, facts: { ...facts, outerPatterns, warnings, hasBuildFile } };
}

interface Start {
  owner: Owner;
  top: string;
  prefix: RawPath;
  last: Saved | undefined;
}

/** The folder's last view, if a layer can be added to it. A damaged one is only a reason to copy the folder anew. */
function lastView(views: string, key: string): Saved | undefined {
  try {
    const last = load<Saved>(latestOf(views, key));
    const isWhole = last?.layers.every((layer) => fs.existsSync(`${views}/${key}/${layer}/index`));
    return last && isWhole && !isLost(views, last) && last.layers.length < MAX_LAYERS ? last : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns once a view of the folder as it is now is saved. Calls about one folder must not overlap. `admit` throws
 * if the task may not have this folder.
 */
export function saveView(
  layout: Layout,
  subject: Subject,
  admit: (owner: Owner, stats: fs.Stats) => void,
): { saved: Saved; envFolders: EnvFolders } {
  const { views } = layout;
  const { base, realFolder, mayClimb, confined } = subject;
  return using(openAt({ root: base, path: '' }), (fd) => {
    const since = Date.now();
    const stats = fs.fstatSync(fd);
    const owner = { uid: stats.uid, gid: stats.gid };
    admit(owner, stats);
    const top = (realFolder && mayClimb && findTop(base)) || base;
    const prefix = toRaw(relative(top, base));
    const key = hash('sha256', JSON.stringify([subject, owner, top])).slice(0, 24);
    fs.mkdirSync(`${views}/${key}`, { recursive: true, mode: 0o700 });
    const last = lastView(views, key);
    const number = layersIn(`${views}/${key}`).reduce((most, layer) => Math.max(most, layer), 0) + 1;
    const writer = new LayerWriter(views, `${key}/${number}`, confined);
    try {
      const { facts, links, envFolders } = scanInto(writer, layout, subject, fd, { owner, top, prefix, last });
      const layers = [...(writer.isEmpty ? [] : [number]), ...(last?.layers ?? [])];
      const saved = { ...facts, key, layers, since, stackable: confined, realFolder, owner, prefix };
      if (writer.isEmpty) return { saved, envFolders };
      writer.record(`${writer.store}/links`, serialize(links));
      writer.finish();
      if (!last) flushEach(views, `${views}/..`);
      save(latestOf(views, key), saved);
      return { saved, envFolders };
    } catch (error) {
      writer.release();
      removeTrees(writer.folder);
      throw error;
    } finally {
      writer.release();
    }
  });
}
