// Finds the parts of an owner's repository, and lets the box's git work beside them.
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';
import { KIB } from '../../../shared/limits.ts';
import { ifPresent, isWithin } from '../../system/files.ts';
import { inFolder, statAt, textAt } from '../content.ts';
import { asOwner, mayOpen, type Owner } from '../owner.ts';
import { type RawPath, toText } from '../tree.ts';
import type { Setting } from './config.ts';
import { asLines, type Git, inScratch, linesOf, type Reachable, type Scratch } from './run.ts';

const POINTER_BYTES = 64 * KIB;
const OBJECT_STORES = 16;

/** Real paths. */
export interface Parts {
  /** Holds the HEAD and the index. */
  gitDir: string;
  /** Holds the refs and the config. It differs from `gitDir` in a linked worktree. */
  commonDir: string;
  /** The repository's own store of objects, then its alternates. */
  objects: string[];
}

/** A repository as it was when a view was taken. */
export interface Repository extends Parts {
  /** Its top, in the tree. */
  path: RawPath;
  head: string | undefined;
  /** What the box's own git must know of it. */
  settings: Setting[];
  patterns: string[];
  /** Below the saved views, the start of the names of two lists: `.tracked` paths, and `.known` commits. */
  facts: string;
  /** Below the saved views, a store with the objects that it had. */
  pinned: string;
  /** Differs once anything that a task is shown of it has changed. */
  signature: string;
  warnings: string[];
}

/** Whose folder is being looked at, and what no task may see. */
export interface Access {
  base: string;
  owner: Owner;
  closed: string[];
  /** For a launcher's task, paths are followed with the owner's rights. */
  isLimited?: boolean;
}

/** A part of a repository that lies outside the folder, and is not its owner's. */
export class NotTheOwners extends Error {
  constructor(path: string) {
    super(`Git will not work in the task: ${path} does not belong to the folder's owner.`);
  }
}

/** Where a confined task finds a store of objects. */
export const objectsInside = (store: string): string => `/box/git/${hash('sha256', store).slice(0, 16)}`;

function pointer(folder: string, name: string, reader: Owner): string | undefined {
  const text = textAt({ root: folder, path: name, reader }, POINTER_BYTES);
  return text && toText(text).trim();
}

/** The real path of a folder that the owner may use; undefined if there is no such folder. */
function usable(path: string, { base, owner, closed, isLimited }: Access): string | undefined {
  let real: string | undefined;
  try {
    const follow = () => ifPresent(() => fs.realpathSync.native(path));
    real = isLimited ? asOwner(owner, follow) : follow();
  } catch (error) {
    throw codeOf(error) === 'EACCES' ? new NotTheOwners(path) : error;
  }
  const stats = real === undefined ? undefined : statAt({ root: real, path: '' });
  if (real === undefined || !stats?.isDirectory()) return undefined;
  const isClosed = closed.some((own) => isWithin(own, real) || isWithin(real, own));
  const isOpenInBase = () =>
    inFolder({ root: base, path: '' }, (fd) => mayOpen(owner, `/proc/self/fd/${fd}${real.slice(base.length)}/.`));
  if (isClosed || !(stats.uid === owner.uid || (isWithin(real, base) && isOpenInBase()))) throw new NotTheOwners(real);
  return real;
}

/** The repository whose top is this real folder; undefined if its `.git` leads to none. */
export function findParts(top: string, access: Access): Parts | undefined {
  const { owner } = access;
  const named = pointer(top, '.git', owner)?.match(/^gitdir: (.+)/)?.[1];
  const gitDir = usable(resolve(top, named ?? '.git'), access);
  if (!gitDir || !pointer(gitDir, 'HEAD', owner)) return undefined;
  const commonDir = usable(resolve(gitDir, pointer(gitDir, 'commondir', owner) ?? '.'), access);
  const own = commonDir && usable(`${commonDir}/objects`, access);
  if (!commonDir || !own) return undefined;
  const objects = [own];
  for (const store of objects) {
    for (const line of pointer(store, 'info/alternates', owner)?.split('\n') ?? []) {
      const other = /^[^#]/.test(line) && usable(resolve(store, line.trim()), access);
      if (other && !objects.includes(other) && objects.length < OBJECT_STORES) objects.push(other);
    }
  }
  // A task reads a whole store, so a folder that is something else must not pass for one.
  const odd = objects.find((store) => basename(store) !== 'objects' && !statAt({ root: store, path: 'pack' }));
  return odd ? undefined : { gitDir, commonDir, objects };
}

/** The top of the repository of which the base is a subfolder. Like git, it looks on one file system only. */
export function findTop(base: string): string | undefined {
  const { dev } = fs.statSync(base);
  for (let folder = base; fs.statSync(folder).dev === dev; folder = dirname(folder)) {
    const found = statAt({ root: folder, path: '.git' });
    if (found && (!found.isDirectory() || fs.existsSync(`${folder}/.git/HEAD`))) return folder;
    if (folder === '/') break;
  }
  return undefined;
}

type Session = Omit<Scratch, 'settings'> & { repository: Parts & Pick<Repository, 'settings'> };

/** Git on the owner's own refs and objects. */
export function inOwners<T>({ repository, fill, ...scratch }: Session, use: (git: Git, folder: string) => T): T {
  const link: Scratch['fill'] = (folder, reachable) => {
    const common = reachable(repository.commonDir);
    for (const name of ['objects', 'refs', 'packed-refs', 'reftable', 'logs', 'shallow']) {
      fs.symlinkSync(`${common}/${name}`, `${folder}/${name}`);
    }
    fill?.(folder, reachable);
  };
  return inScratch({ ...scratch, settings: repository.settings, fill: link }, use);
}

/** The tips of a repository's refs when its view was taken. */
export const knownIn = (views: string, { facts }: Repository): string[] =>
  linesOf(fs.readFileSync(`${views}/${facts}.known`, 'latin1'));

/** Lets a scratch repository read the objects that these have, and those that they had when the view was taken. */
export function borrowing(views: string, repositories: Repository[], folder: string, reachable: Reachable): void {
  const stores = repositories.flatMap(({ objects, pinned }) => [
    ...objects.map((store) => reachable(store)),
    reachable(`${views}/${pinned}`, true),
  ]);
  fs.mkdirSync(`${folder}/objects/info`, { recursive: true });
  fs.writeFileSync(`${folder}/objects/info/alternates`, asLines(stores));
}

/** Git on refs and objects of its own, which can read the owner's objects too. */
export function besideOwners<T>(
  { repository, views, fill, ...scratch }: Session & { repository: Repository; views: string },
  use: (git: Git, folder: string) => T,
): T {
  const borrow: Scratch['fill'] = (folder, reachable) => {
    borrowing(views, [repository], folder, reachable);
    fs.symlinkSync(`${reachable(repository.commonDir)}/shallow`, `${folder}/shallow`);
    fill?.(folder, reachable);
  };
  const settings = repository.settings.filter(([key]) => key !== 'extensions.refstorage');
  return inScratch({ ...scratch, settings, fill: borrow }, use);
}
