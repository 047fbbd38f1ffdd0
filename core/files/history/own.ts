// Saves the history of a repository that the view has no stand-in for: one that the task made, or one in an ignored
// folder. What is saved is a whole git directory that the box writes, with none of the task's config or hooks.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { MIB } from '../../../shared/limits.ts';
import { ensureRoom } from '../../system/space.ts';
import { statAt, textAt } from '../content.ts';
import { copy, spaceFor } from '../copy.ts';
import { configText, type Setting } from '../git/config.ts';
import { largeFilesIn, placeOf } from '../git/large-files.ts';
import { borrowing } from '../git/repository.ts';
import { asLines, currentBranch, type Git, inScratch, linesOf, present, type Reachable } from '../git/run.ts';
import type { Owner } from '../owner.ts';
import { locationOf } from '../stores.ts';
import {
  below,
  childrenOf,
  type Entry,
  find,
  inside,
  isFolder,
  isGit,
  nameOf,
  parentOf,
  pathIn,
  type RawPath,
} from '../tree.ts';
import { STASH_LOG } from '../view/stand-in.ts';
import { prefixOf, storesOf } from '../view/view.ts';
import { packOf, writePack } from './packs.ts';
import type { Search, Stray } from './strays.ts';
import { type Branch, branchesIn, fillFrom, namedIn, tipsIn } from './tips.ts';

const TEXT_BYTES = 16 * MIB;

export interface OwnRepository {
  /** Its top, in the folder. */
  path: RawPath;
  /** Whether the task made it. */
  isNew: boolean;
  /** For a shallow or partial clone, which cannot give another repository its whole history. */
  incomplete?: {
    /** The tips whose new commits are in the file `packOf(packs, name)`. */
    packed: string[];
    /** Whether the task only cloned it. */
    isFetched: boolean;
  };
  /** The name of its git directory among the task's packs. */
  name: string;
  settings: Setting[];
  branches: Branch[];
}

type Read = (path: string) => string;

/** Where a git directory has its files checked out, in the tree. A submodule's config says so. */
function topOf(gitDir: RawPath, config: string): RawPath | undefined {
  if (nameOf(gitDir) === '.git') return parentOf(gitDir);
  const way = config.match(/^\s*worktree = "?(\.\.\/.*?)"?$/m)?.[1];
  return way?.split('/').reduce((path, name) => (name === '..' ? parentOf(path) : below(path, name)), gitDir);
}

function writeGitDir(
  git: Git,
  scratch: string,
  to: string,
  owner: Owner,
  own: OwnRepository,
  read: Read,
  isPartial: boolean,
): void {
  const place = (path: RawPath) => {
    fs.mkdirSync(pathIn(to, parentOf(path)), { recursive: true });
    return pathIn(to, path);
  };
  const write = (path: RawPath, text: string) => text && fs.writeFileSync(place(path), text, 'latin1');
  const take = (path: RawPath, as = path) => {
    const from = { root: scratch, path, reader: owner };
    // With what it borrows, a clone can be far larger than it was on the task's disk.
    ensureRoom(scratch, statAt(from)?.size ?? 0, 1);
    copy('file', from, place(as));
  };
  const refs = linesOf(git(['for-each-ref', '--format=%(objectname) %(refname)'])).map((line) => line.split(' '));
  const tips = [...refs.map(([commit]) => commit as string), ...own.branches.map(({ commit }) => commit)];
  const [head] = linesOf(git(['rev-list', '--ignore-missing', '--max-count=1', 'HEAD', '--']));
  // A walk through a partial clone would stop at the first file that it has not fetched.
  const input = isPartial
    ? git(['cat-file', '--batch-all-objects', '--batch-check=%(objectname)'])
    : asLines([...tips, ...(head ? [head] : [])]);
  const pack = git(['pack-objects', ...(isPartial ? [] : ['--revs']), '-q', 'all'], { input });
  if (isPartial) fs.writeFileSync(place(`objects/pack/pack-${pack.trim()}.promisor`), '');
  for (const end of ['pack', 'idx']) take(`all-${pack.trim()}.${end}`, `objects/pack/pack-${pack.trim()}.${end}`);
  git(['read-tree', head ?? '--empty']);
  take('index');
  // Tags and fetched refs go into `packed-refs`. Each branch gets a file of its own, which the owner's next commit
  // changes, so that an undo notices that commit.
  const isBranch = ([, name]: string[]) => name?.startsWith('refs/heads/');
  write('packed-refs', asLines(refs.filter((ref) => !isBranch(ref)).map((ref) => ref.join(' '))));
  for (const { name, commit } of own.branches) {
    if (!/^(stash-\d+|(tags|notes)\/.*)$/.test(name)) write(`refs/heads/${name}`, `${commit}\n`);
  }
  for (const [commit, name = ''] of refs.filter(isBranch)) write(name, `${commit}\n`);
  fs.mkdirSync(`${to}/refs/heads`, { recursive: true });
  const branch = currentBranch(git);
  write('HEAD', branch ? `ref: refs/heads/${branch}\n` : `${head}\n`);
  for (const path of ['shallow', STASH_LOG.path]) write(path, read(path));
  const settings: Setting[] = isPartial ? [...own.settings, ['extensions.partialclone', 'origin']] : own.settings;
  const format = settings.length > 0 ? '1' : '0';
  write('config', configText([['core.repositoryformatversion', format], ['core.bare', 'false'], ...settings]));
}

/** Undefined if it has no commit that the folder lacks. With `search.packs`, it is saved there under `name`. */
export function ownRepositoryAt(
  search: Search,
  { gitDir, isNew, ranCommit }: Stray,
  name: string,
): OwnRepository | undefined {
  const { layout, view, start, now, packs } = search;
  const [entry, stores] = [find(now, gitDir) as Entry, storesOf(layout, view)];
  const read: Read = (path) => {
    const file = find(entry, path);
    return (file && textAt(locationOf(file, stores), TEXT_BYTES)) ?? '';
  };
  const [config, owner] = [read('config'), stores.owner as Owner];
  const top = topOf(gitDir, config);
  const path = top === undefined || !isFolder(find(now, top)) ? undefined : inside(prefixOf(view), top);
  if (/^\s*refstorage = reftable$/im.test(config)) throw new Error('its refs are in a reftable.');
  const settings: Setting[] = /^\s*objectformat = sha256$/im.test(config)
    ? [['extensions.objectformat', 'sha256']]
    : [];
  const fill = (folder: string, reachable: Reachable) => {
    fillFrom(entry, stores, folder);
    if (read('shallow')) fs.writeFileSync(`${folder}/shallow`, read('shallow'));
    // It may be a clone that borrows from the folder's own repositories.
    if (read('objects/info/alternates')) borrowing(layout.views, view.saved?.repositories ?? [], folder, reachable);
  };
  return inScratch({ parent: layout.root, owner, settings, fill }, (git, scratch) => {
    const tips = tipsIn(git, entry, stores);
    const owners = present(git, namedIn(find(start, gitDir), stores));
    const branches = branchesIn(git, tips, owners);
    if (branches.length === 0) return undefined;
    const isPartial = [...childrenOf(find(entry, 'objects/pack')).keys()].some((file) => file.endsWith('.promisor'));
    const withoutFetched = () => {
      // A commit on a remote's branch may still be the task's own, pushed to a folder that is gone. So remotes count as
      // known history only where nothing else will do: in a new clone, which has no commits of its owner's to go by,
      // and in a partial one, which lacks the files of what it fetched.
      const fetched = isNew || isPartial ? present(git, [...tips.fetched, ...linesOf(read('shallow'))]) : [];
      const known = [...owners, ...fetched];
      const packed = (fetched.length > 0 ? branchesIn(git, tips, known) : branches).map(({ commit }) => commit);
      return { known, packed, isFetched: isNew && !ranCommit && packed.length === 0 };
    };
    // `git submodule deinit` leaves a git directory with no files.
    if (path === undefined && withoutFetched().isFetched) return undefined;
    if (path === undefined || isGit(path)) throw new Error('it is not checked out in the folder.');
    const part = isPartial || read('shallow') ? withoutFetched() : undefined;
    const incomplete = part && { packed: part.packed, isFetched: part.isFetched };
    const own = { path, isNew, name, settings, branches, incomplete };
    if (!packs) return own;
    writeGitDir(git, scratch, `${packs}/${name}`, owner, own, read, isPartial);
    if (part) writePack(git, part.packed, part.known, packOf(packs, name));
    for (const { at } of largeFilesIn(entry, stores)) {
      const to = `${packs}/${name}/${placeOf(nameOf(at.path))}`;
      if (fs.existsSync(to)) continue;
      ensureRoom(packs, spaceFor(statAt(at) as fs.Stats), 1);
      fs.mkdirSync(dirname(to), { recursive: true });
      copy('file', at, Buffer.from(to));
    }
    return own;
  });
}
