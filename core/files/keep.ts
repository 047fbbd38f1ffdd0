import * as fs from 'node:fs';
import { codeOf, Refusal } from '../../shared/errors.ts';
import { realDisk, replaceDurably } from '../system/disk.ts';
import { flush, ifPresent, using } from '../system/files.ts';
import { ensureRoom, spareBytes } from '../system/space.ts';
import { copy, entryAt, type Location, type Owner, openAt, reach, sameBytes, statAt } from './content.ts';
import { type Changes, readChanges } from './layer.ts';
import type { Layout } from './layout.ts';
import { originalOf, saveOriginals } from './seal.ts';
import { below, type Entry, isFolder, PERMISSIONS, parentOf, pathIn, type RawPath, toText } from './tree.ts';

/** Which way the real folder is being changed, named for the `keep` result that makes it final. */
export type Direction = 'kept' | 'reverted';

interface Side extends Entry {
  content(): Location | undefined;
}

interface Move {
  location: Location;
  from?: Side;
  to?: Side;
  /** Where the new file waits: in the nearest folder that stays, which is on the same file system. */
  staged: Location;
}

const flip = (move: Move): Move => ({ ...move, from: move.to, to: move.from });
const changesKind = ({ from, to }: Move) => isFolder(from) !== isFolder(to);

function movesOf(layout: Layout, { base, deltas }: Changes, direction: Direction): Move[] {
  const owner: Owner = fs.statSync(base);
  const staging = new Map([['', '']]);
  return deltas.map(({ path, before, after }, index) => {
    const nearest = staging.get(parentOf(path)) ?? '';
    staging.set(path, isFolder(before) && isFolder(after) ? path : nearest);
    // A file stays its owner's, but what a task wrote never becomes root's in the folder of someone else.
    const { uid, gid } = before && (before.uid !== 0 || owner.uid === 0 || isFolder(before)) ? before : owner;
    const move = {
      location: { root: base, path },
      from: before && { ...before, content: () => originalOf(layout, base, before, index) },
      to: after && { ...after, uid, gid, content: () => ({ root: layout.layer, path }) },
      staged: { root: base, path: below(nearest, `.boxlog-${layout.id}-${index}`) },
    };
    return direction === 'kept' ? move : flip(move);
  });
}

/** Whether the location holds this side now. Times do not count. */
function holds(location: Location, side: Side | undefined): boolean {
  if (!side) return statAt(location) === undefined;
  const now = entryAt(location);
  if (now?.kind !== side.kind) return false;
  if (isFolder(side) || (side.store === 'base' && now.stamp === side.stamp)) return true;
  const content = now.size === side.size && !((now.mode ^ side.mode) & PERMISSIONS) && side.content();
  return !!content && sameBytes(side, content, location);
}

/** The paths where the moves would destroy something that the folder's owner did. */
function conflictsIn(moves: Move[]): RawPath[] {
  const paths = new Set(moves.map(({ location }) => location.path));
  /** Folders that have to become empty, because a file takes their place or that of one above. */
  const emptied = new Set<RawPath>();
  const inTheWay = ({ location, from, to }: Move) => {
    if (!from && isFolder(to) && isFolder(entryAt(location))) return false;
    if (!holds(location, from)) return true;
    if (!isFolder(from) || isFolder(to) || !(to || emptied.has(parentOf(location.path)))) return false;
    emptied.add(location.path);
    return fs
      .readdirSync(pathIn(location.root, location.path), 'latin1')
      .some((name) => !paths.has(below(location.path, name)));
  };
  return moves.filter(inTheWay).map(({ location }) => location.path);
}

/** Flushes each file system that the moves touch. */
function flushAll(moves: Move[]): void {
  const folders = new Map(moves.map(({ staged }) => [parentOf(staged.path), staged.root]));
  const paths = [...folders].map(([path, root]) => pathIn(root, path));
  for (const [device, path] of new Map(paths.map((path) => [ifPresent(() => fs.statSync(path).dev), path]))) {
    if (device !== undefined) flush(path);
  }
}

const ownerOf = (side: Side): Owner | undefined => (process.geteuid?.() === 0 ? side : undefined);

/** Writes every new file beside its place. Whatever runs out here, the folder's own files are untouched. */
function stage(moves: Move[]): void {
  for (const { to, staged } of moves) {
    if (!to || isFolder(to)) continue;
    const content = to.content();
    if (!content) throw new Refusal('conflict', "The box's copy of a file is missing.");
    reach(staged, (name) => {
      copy(to, content, name, ownerOf(to));
      // To a build tool the file is new, whenever it was written.
      fs.lutimesSync(name, new Date(), new Date());
    });
  }
  flushAll(moves);
}

function unstage(moves: Move[]): void {
  for (const { staged } of moves) if (statAt(staged)) reach(staged, fs.unlinkSync);
}

function remove({ location, from }: Move): void {
  try {
    ifPresent(() => reach(location, isFolder(from) ? fs.rmdirSync : fs.unlinkSync));
  } catch (error) {
    // The folder stays for what the task never had: .git, a special file, something new of the owner's.
    if (!['ENOTEMPTY', 'EBUSY'].includes(codeOf(error) ?? '')) throw error;
  }
}

function commit(moves: Move[]): void {
  for (const move of moves.toReversed()) if (move.from && (!move.to || changesKind(move))) remove(move);
  const folders: [Location, number, Owner?][] = [];
  for (const { location, from, to, staged } of moves) {
    if (!to) continue;
    if (!isFolder(to)) {
      reach(staged, (source) => reach(location, (name) => fs.renameSync(source, name)));
    } else if (!statAt(location)) {
      reach(location, (name) => fs.mkdirSync(name));
      folders.push([location, to.mode, ownerOf(to)]);
    } else if (from && from.mode !== to.mode) {
      folders.push([location, to.mode]);
    }
  }
  // Last, because a folder may be read-only.
  for (const [location, mode, owner] of folders.reverse()) {
    using(openAt(location), (fd) => {
      if (owner) fs.fchownSync(fd, owner.uid, owner.gid);
      fs.fchmodSync(fd, mode);
    });
  }
  flushAll(moves);
}

function changesOf(layout: Layout): Changes {
  const changes = readChanges(layout);
  if (!changes) throw new Refusal('conflict', `The files of task ${layout.id} are gone.`);
  return changes;
}

/**
 * Changes the real folder and returns once that is on disk, or changes nothing and returns the paths in conflict.
 * Either way, and after a throw, `settle` must follow.
 */
export function apply(layout: Layout, direction: Direction): string[] {
  const changes = changesOf(layout);
  if (changes.deltas.length === 0) return [];
  if (ifPresent(() => fs.realpathSync(changes.base)) !== changes.base) return ['.'];
  const moves = movesOf(layout, changes, direction);
  let conflicts = conflictsIn(moves);
  if (conflicts.length > 0) return conflicts.map(toText);

  if (direction === 'kept') ensureRoom(layout.root, saveOriginals(layout, changes, spareBytes(layout.root)));
  if (fs.statSync(changes.base).dev === fs.statSync(layout.root).dev) {
    // A sparse file takes its full size once it is copied.
    ensureRoom(
      layout.root,
      moves.reduce((bytes, { to }) => bytes + (to?.kind === 'file' ? to.size : 0), 0),
    );
  }
  flush(layout.root);
  replaceDurably(layout.journal, direction);
  stage(moves);
  // Staging can take long, and the owner goes on working.
  conflicts = conflictsIn(moves);
  if (conflicts.length === 0) {
    commit(moves);
  } else {
    unstage(moves);
    fs.rmSync(layout.journal);
  }
  return conflicts.map(toText);
}

/** Ends an `apply`, at once or after a crash: it stands if `logged` is its result, and is taken back otherwise. */
export function settle(layout: Layout, logged: string | undefined): void {
  const direction = ifPresent(() => fs.readFileSync(layout.journal, 'utf8') as Direction);
  if (direction === undefined) return;
  if (direction !== logged) {
    const moves = movesOf(layout, changesOf(layout), direction).map(flip);
    unstage(moves);
    // What the owner has changed since the crash is left alone, and so is all below it.
    const folders = new Set(['']);
    const back = moves.filter((move) => {
      const { location, from, to } = move;
      const made = holds(location, from) || (changesKind(move) && holds(location, undefined));
      if (!folders.has(parentOf(location.path))) return false;
      if (isFolder(entryAt(location)) || (made && isFolder(to))) folders.add(location.path);
      return made;
    });
    stage(back);
    commit(back);
  }
  fs.rmSync(layout.journal);
  realDisk.syncFolder(layout.root);
}
