// Puts staged files in place, and takes that back. No file is overwritten: each is moved aside and then looked at, so an
// edit that its owner saves at any moment is noticed while it can still be put back.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { ifPresent, using } from '../../system/files.ts';
import { pause, reportProgress } from '../../system/job.ts';
import { AT_FDCWD } from '../../system/kernel.ts';
import { declare, fcntl } from '../../system/libc.ts';
import { setAttributes, terminated } from '../attributes.ts';
import { openAt, reach, statAt } from '../content.ts';
import { isFolder, modifiedMs, PERMISSIONS, parentOf, type RawPath, sameMode, savedSuffix, stampOf } from '../tree.ts';
import { identityOf, type Keep, type Move, type Placed } from './record.ts';
import { giveTo, isFile, ownerFor } from './stage.ts';

const [NO_REPLACE, EXCHANGE] = [1, 2];
const [F_SETSIG, F_SETLEASE, F_RDLCK, SIGURG] = [10, 1024, 0, 23];
/** How long programs may go on writing to files that were moved aside, before that counts as a conflict. */
const WRITERS_WAIT_MS = 500;
const SPECIAL_BITS = 0o7000;

const renameAt = declare('int renameat2(int from_dir, const char *from, int to_dir, const char *to, uint flags)');

/** The owner changed this path while the folder was being changed. */
export class Raced extends Error {
  readonly path: RawPath;

  constructor(path: RawPath) {
    super('The folder changed meanwhile.');
    this.path = path;
  }
}

/** Never destroys a file. False if one that it needs is gone, or one is in its way. */
function rename(root: string, one: RawPath, other: RawPath, how: number): boolean {
  const move = (from: Buffer, to: Buffer) => {
    try {
      renameAt(AT_FDCWD, terminated(from), AT_FDCWD, terminated(to), how);
    } catch (error) {
      if (codeOf(error) !== 'EINVAL') throw error;
      // Network file systems know neither flag.
      const spare = Buffer.concat([from, Buffer.from('~')]);
      if (how === EXCHANGE) fs.renameSync(to, spare);
      try {
        fs.linkSync(from, to);
        fs.unlinkSync(from);
      } finally {
        if (how === EXCHANGE) fs.renameSync(spare, from);
      }
    }
    return true;
  };
  try {
    return (
      ifPresent(() => reach({ root, path: one }, (from) => reach({ root, path: other }, (to) => move(from, to)))) ===
      true
    );
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}

function is(root: string, path: RawPath, side: Placed | undefined): boolean {
  const stats = statAt({ root, path });
  return !!stats && identityOf(stats) === side?.identity;
}

/** Whether a program has the file open for writing, which is when the kernel refuses a lease on it. */
function hasWriter(root: string, path: RawPath): boolean {
  try {
    using(openAt({ root, path }), (fd) => {
      // The kernel signals the holder when a lease is broken. Its default, SIGIO, would end the core; SIGURG is ignored.
      fcntl(fd, F_SETSIG, SIGURG);
      fcntl(fd, F_SETLEASE, F_RDLCK);
    });
    return false;
  } catch (error) {
    // Links, and some file systems, have no leases.
    return codeOf(error) === 'EAGAIN';
  }
}

/** False if the folder stays because it holds what the task never had: .git, a special file, or a new file. */
function removeFolder(root: string, path: RawPath): boolean {
  try {
    ifPresent(() => reach({ root, path }, fs.rmdirSync));
    return true;
  } catch (error) {
    if (['ENOTEMPTY', 'EBUSY'].includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}

/** False if something else is in its way. */
function makeFolder(keep: Keep, move: Move): boolean {
  const root = keep.base;
  const { path, to } = move;
  if (statAt({ root, path })) return false;
  const made = ifPresent(() => {
    reach({ root, path }, (name) => fs.mkdirSync(name, 0o700));
    return using(openAt({ root, path }), (fd) => {
      if (fs.readdirSync(`/proc/self/fd/${fd}`).length > 0) return false;
      giveTo(ownerFor(move, keep, statAt({ root, path: parentOf(path) })?.mode ?? 0), (uid, gid) =>
        fs.fchownSync(fd, uid, gid),
      );
      if (to?.attributes) setAttributes(fd, to.attributes);
      return true;
    });
  });
  return made === true;
}

/** Last, and from the inside out, because a folder may be read-only and its time changes with what it holds. */
function finishFolders(root: string, moves: Move[]): void {
  for (const { path, from, to } of moves.toReversed()) {
    if (!to || !isFolder(to)) continue;
    const finish = (fd: number) => {
      const stats = fs.fstatSync(fd);
      if (!stats.isDirectory()) return;
      fs.fchmodSync(fd, to.isOriginal && !from ? to.mode : (stats.mode & SPECIAL_BITS) | (to.mode & PERMISSIONS));
      const seconds = modifiedMs(to.stamp) / 1000;
      if (!isFolder(from) && seconds > 0) fs.futimesSync(fd, seconds, seconds);
    };
    ifPresent(() => using(openAt({ root, path }), finish));
  }
}

/** Throws Raced if the owner has changed one of the paths since the plan was made. */
export function swapIn(keep: Keep): void {
  const { base: root, moves } = keep;
  // Moving or linking one name of a file changes the stamp of its others.
  const touched = new Set(moves.map(({ to }) => to?.identity));
  const displace = ({ path, aside, from }: Move, how: number) => {
    const stats = statAt({ root, path });
    const isUntouched =
      stats &&
      (stampOf(stats) === from?.stamp || (touched.has(from?.identity) && identityOf(stats) === from?.identity));
    touched.add(from?.identity);
    return (
      !!isUntouched &&
      (how === EXCHANGE ? rename(root, aside, path, how) : rename(root, path, aside, how)) &&
      is(root, aside, from)
    );
  };
  const clear = (move: Move) => {
    const { path, from, to } = move;
    if (!from || (to && isFolder(from) === isFolder(to))) return true;
    return isFolder(from) ? removeFolder(root, path) || !to : displace(move, NO_REPLACE);
  };
  const place = (move: Move) => {
    const { path, aside, from, to } = move;
    if (isFile(to)) return isFile(from) ? displace(move, EXCHANGE) : rename(root, aside, path, NO_REPLACE);
    return !to || isFolder(from) || makeFolder(keep, move);
  };
  for (const move of moves.toReversed()) if (!clear(move)) throw new Raced(move.path);
  for (const [index, move] of moves.entries()) {
    reportProgress('Putting the files in place', index, moves.length);
    if (!place(move)) throw new Raced(move.path);
  }
  finishFolders(root, moves);
}

/** Throws Raced if a program that had an old file open has written to it, or still could. */
export function checkDisplaced({ base: root, moves }: Keep): void {
  const end = Date.now() + WRITERS_WAIT_MS;
  for (const { path, aside, from } of moves) {
    if (!isFile(from)) continue;
    for (; hasWriter(root, aside); pause(10)) if (Date.now() > end) throw new Raced(path);
    if (!is(root, aside, from)) throw new Raced(path);
  }
}

/** Takes back as much of `swapIn` as was done, at once or after a crash. What the owner has changed since stays. */
export function swapBack(keep: Keep): void {
  const { base: root, moves } = keep;
  for (const { path, aside, from, to } of moves.toReversed()) {
    if (isFolder(to) && !isFolder(from)) removeFolder(root, path);
    if (!isFile(to) || !is(root, path, to) || is(root, aside, to)) continue;
    const how = isFile(from) ? EXCHANGE : NO_REPLACE;
    if (!rename(root, path, aside, how)) continue;
    for (const end = Date.now() + WRITERS_WAIT_MS; hasWriter(root, aside) && Date.now() < end; ) pause(10);
    if (hasWriter(root, aside) || !is(root, aside, to)) rename(root, aside, path, how);
  }
  const back = moves.map((move) => ({ ...move, from: move.to, to: move.from && { ...move.from, isOriginal: true } }));
  const restored = back.filter((move) => {
    const { path, aside, from, to } = move;
    // The old file comes back unless it is in place, or the owner removed the new one that replaced it.
    if (isFile(to)) return !isFile(from) && rename(root, aside, path, NO_REPLACE);
    if (from && isFolder(from)) return sameMode(statAt({ root, path }) ?? { mode: ~from.mode }, from);
    return !!to && makeFolder(keep, move);
  });
  finishFolders(root, restored);
}

/** Removes what waited beside the folder's files. One that holds an edit of the owner's gets a name that they will see. */
export function clearAsides({ base: root, moves }: Keep, id: string): void {
  for (const { path, aside, from, to } of moves) {
    if (!statAt({ root, path: aside })) continue;
    const isHalfStaged = isFile(to) && to.identity === undefined;
    if (isHalfStaged || is(root, aside, to) || is(root, aside, from)) reach({ root, path: aside }, fs.unlinkSync);
    else rename(root, aside, path, NO_REPLACE) || rename(root, aside, path + savedSuffix(id), NO_REPLACE);
  }
}
