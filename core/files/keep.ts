import * as fs from 'node:fs';
import { codeOf, Refusal } from '../../shared/errors.ts';
import { realDisk, replaceDurably } from '../system/disk.ts';
import { ensureRoom, flush, ifPresent, spareBytes, using } from '../system/files.ts';
import { copy, entryAt, type Owner, openAt, reach, type Spot, sameContent, statAt } from './content.ts';
import { type Changes, readChanges } from './layer.ts';
import type { Layout } from './layout.ts';
import { originalOf, saveOriginals } from './seal.ts';
import { below, type Entry, isFolder, PERMISSIONS, parentOf, pathIn, type RawPath, toText } from './tree.ts';

/** Which way the real folder is being changed, named for the `keep` result that makes it final. */
export type Direction = 'kept' | 'reverted';

interface Side extends Entry {
  content(): Spot | undefined;
}

interface Move {
  spot: Spot;
  from?: Side;
  to?: Side;
  /** Where the new file waits: in the nearest folder that stays, which is on the same file system. */
  staged: Spot;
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
      spot: { root: base, path },
      from: before && { ...before, content: () => originalOf(layout, base, before, index) },
      to: after && { ...after, uid, gid, content: () => ({ root: layout.layer, path }) },
      staged: { root: base, path: below(nearest, `.boxlog-${layout.id}-${index}`) },
    };
    return direction === 'kept' ? move : flip(move);
  });
}

/** Whether the spot holds this side now. Times do not count. */
function holds(spot: Spot, side: Side | undefined): boolean {
  if (!side) return statAt(spot) === undefined;
  const now = entryAt(spot);
  if (now?.kind !== side.kind) return false;
  if (isFolder(side) || (side.store === 'base' && now.stamp === side.stamp)) return true;
  const content = now.size === side.size && !((now.mode ^ side.mode) & PERMISSIONS) && side.content();
  return !!content && sameContent(side, content, spot);
}

/** The paths where the moves would destroy something that the folder's owner did. */
function conflictsIn(moves: Move[]): RawPath[] {
  const paths = new Set(moves.map(({ spot }) => spot.path));
  /** Folders that have to become empty, because a file takes their place or that of one above. */
  const emptied = new Set<RawPath>();
  const inTheWay = ({ spot, from, to }: Move) => {
    if (!from && isFolder(to) && isFolder(entryAt(spot))) return false;
    if (!holds(spot, from)) return true;
    if (!isFolder(from) || isFolder(to) || !(to || emptied.has(parentOf(spot.path)))) return false;
    emptied.add(spot.path);
    return fs.readdirSync(pathIn(spot.root, spot.path), 'latin1').some((name) => !paths.has(below(spot.path, name)));
  };
  return moves.filter(inTheWay).map(({ spot }) => spot.path);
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

function remove({ spot, from }: Move): void {
  try {
    ifPresent(() => reach(spot, isFolder(from) ? fs.rmdirSync : fs.unlinkSync));
  } catch (error) {
    // The folder stays for what the task never had: .git, a special file, something new of the owner's.
    if (!['ENOTEMPTY', 'EBUSY'].includes(codeOf(error) ?? '')) throw error;
  }
}

function commit(moves: Move[]): void {
  for (const move of moves.toReversed()) if (move.from && (!move.to || changesKind(move))) remove(move);
  const folders: [Spot, number, Owner?][] = [];
  for (const { spot, from, to, staged } of moves) {
    if (!to) continue;
    if (!isFolder(to)) {
      reach(staged, (source) => reach(spot, (name) => fs.renameSync(source, name)));
    } else if (!statAt(spot)) {
      reach(spot, (name) => fs.mkdirSync(name));
      folders.push([spot, to.mode, ownerOf(to)]);
    } else if (from && from.mode !== to.mode) {
      folders.push([spot, to.mode]);
    }
  }
  // Last, because a folder may be read-only.
  for (const [spot, mode, owner] of folders.reverse()) {
    using(openAt(spot), (fd) => {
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
      const { spot, from, to } = move;
      const made = holds(spot, from) || (changesKind(move) && holds(spot, undefined));
      if (!folders.has(parentOf(spot.path))) return false;
      if (isFolder(entryAt(spot)) || (made && isFolder(to))) folders.add(spot.path);
      return made;
    });
    stage(back);
    commit(back);
  }
  fs.rmSync(layout.journal);
  realDisk.syncFolder(layout.root);
}
