// Makes the files that a keep or an undo is to put in place, and saves those that a keep takes away.
import * as fs from 'node:fs';
import { codeOf, Refusal } from '../../../shared/errors.ts';
import { ifPresent, using } from '../../system/files.ts';
import { reportProgress } from '../../system/job.ts';
import { ensureRoom } from '../../system/space.ts';
import { attributesOf, forNewContent, setAttributes } from '../attributes.ts';
import { type Location, openAt, reach, sameBytes, statAt } from '../content.ts';
import { cannotLink, copy, inodeOf, spaceFor } from '../copy.ts';
import { asOwner, groupsOf, isRoot, type Owner } from '../owner.ts';
import { isFolder, PERMISSIONS, parentOf, pathIn, type RawPath, sameMode } from '../tree.ts';
import { identityOf, type Keep, type Move, type Placed } from './record.ts';

const SET_GROUP = 0o2000;
const UNCHANGED = -1;

export const isFile = (side: Placed | undefined): side is Placed & { kind: 'file' | 'link' } =>
  !!side && !isFolder(side);

/** Who is to own the new side of a move, in a folder with this mode. */
export function ownerFor({ from, to }: Move, { owner, isLimited }: Keep, parentMode: number): Owner | undefined {
  if (to?.isOriginal) return to;
  // A file stays its owner's, but what a task wrote never becomes root's in the folder of someone else.
  const isForeign = from?.uid !== owner.uid && (isLimited || from?.uid === 0);
  if (from?.kind === to?.kind && !isForeign) return from;
  const gid = isLimited && !groupsOf(owner).includes(owner.gid) ? groupsOf(owner)[0] : owner.gid;
  return { uid: owner.uid, gid: parentMode & SET_GROUP ? UNCHANGED : (gid ?? owner.gid) };
}

/** Without root's rights, or on a disk that has no owners, a file stays with whoever made it. */
export function giveTo(owner: Owner | undefined, change: (uid: number, gid: number) => void): void {
  try {
    if (owner) change(isRoot() ? owner.uid : UNCHANGED, owner.gid);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') throw error;
  }
}

/** False where the two are not on one disk, or the disk has no hard links. */
function linked(source: Location, to: Buffer): boolean {
  try {
    reach(source, (name) => fs.linkSync(name, to));
    return true;
  } catch (error) {
    if (cannotLink(error)) return false;
    throw error;
  }
}

/** The file in the folder to which the new one is to be a hard link, if that still has the same content and mode. */
function twinOf({ base: root, owner }: Keep, { twin, at, mode }: Placed, moved: Set<RawPath>): Location | undefined {
  if (!twin || !at || moved.has(twin)) return undefined;
  const location = { root, path: twin };
  const stats = statAt(location);
  return stats?.isFile() && stats.uid === owner.uid && sameMode(stats, { mode }) && sameBytes('file', at, location)
    ? location
    : undefined;
}

/** Throws unless the owner could make a file of this name. */
function checkWritable(name: Buffer, owner: Owner): void {
  asOwner(owner, () => {
    fs.closeSync(fs.openSync(name, 'wx'));
    fs.unlinkSync(name);
  });
}

function ensureRoomFor(folder: string, sources: (fs.Stats | undefined)[]): void {
  const sizes = new Map(
    sources.map((stats, index) => [(stats && inodeOf(stats)) ?? index, stats ? spaceFor(stats) : 0]),
  );
  ensureRoom(
    folder,
    [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0),
    sizes.size,
  );
}

/** Writes every new file beside its place. Whatever runs out here, the folder's own files are untouched. */
export function stage(keep: Keep, home: string): void {
  const { base: root, moves, owner } = keep;
  const sources = moves.map(({ to }) => (isFile(to) && to.at ? statAt(to.at) : undefined));
  if (fs.statSync(root).dev === fs.statSync(home).dev)
    ensureRoomFor(
      home,
      sources.filter((_, index) => isFile(moves[index]?.to) && !moves[index]?.to?.isSame),
    );
  const moved = new Set(moves.map(({ path }) => path));
  const firstNames = new Map<string | undefined, Location>();

  for (const [index, move] of moves.entries()) {
    reportProgress('Writing the new files', index, moves.length);
    const { path, aside, from, to } = move;
    if (from && from.kind !== 'link') from.attributes = ifPresent(() => using(openAt({ root, path }), attributesOf));
    if (!isFile(to)) continue;
    const [source, stats] = [to.at, sources[index]];
    if (!source || !stats) throw new Refusal('conflict', "The box's copy of a file is missing.");
    const given = ownerFor(move, keep, statAt({ root, path: parentOf(aside) })?.mode ?? 0);
    const attributes = to.isOriginal
      ? to.attributes
      : from?.attributes && from.kind === 'file'
        ? forNewContent(from.attributes)
        : undefined;
    // Hard links stay hard links, unless the files that they replace differ in owner, mode or attributes.
    const inode =
      inodeOf(stats) && JSON.stringify([inodeOf(stats), to.mode, from ? [given?.uid, given?.gid, attributes] : []]);
    const twin =
      (to.isSame && sameMode(stats, to) ? source : undefined) ?? firstNames.get(inode) ?? twinOf(keep, to, moved);
    reach({ root, path: aside }, (name) => {
      if (keep.isLimited) checkWritable(name, owner);
      if (!twin || !linked(twin, name)) {
        copy(to.kind, source, name, (fd) => {
          giveTo(given, (uid, gid) => fs.fchownSync(fd, uid, gid));
          if (attributes) setAttributes(fd, attributes);
          fs.fchmodSync(fd, to.isOriginal ? to.mode : to.mode & PERMISSIONS);
        });
        if (to.kind === 'link') giveTo(given, (uid, gid) => fs.lchownSync(name, uid, gid));
      }
      to.identity = identityOf(fs.lstatSync(name));
    });
    if (inode) firstNames.set(inode, { root, path: aside });
  }
}

/**
 * Saves the files that have been moved aside in `folder`: the very files where that is on their disk, and else copies.
 * `namesOf` gives the paths that a file with several had. Returns the names that it wrote.
 */
export function saveDisplaced(
  { base: root, moves }: Keep,
  folder: string,
  namesOf: (inode: number) => RawPath[],
): string[] {
  const moved = new Set(moves.map(({ path }) => path));
  const firstNames = new Map<string | undefined, Location>();
  return moves.flatMap(({ aside, from }, index) => {
    reportProgress('Saving the old files', index, moves.length);
    if (!isFile(from)) return [];
    const [source, saved] = [
      { root, path: aside },
      { root: folder, path: `old-${index}` },
    ];
    const stats = reach(source, (name) => fs.lstatSync(name));
    from.isSame = linked(source, pathIn(folder, saved.path));
    from.at = saved;
    if (from.isSame) return [];
    const first = firstNames.get(inodeOf(stats));
    ensureRoom(folder, spaceFor(stats), 1);
    if (!first || !linked(first, pathIn(folder, saved.path))) copy(from.kind, source, pathIn(folder, saved.path));
    if (inodeOf(stats)) {
      firstNames.set(inodeOf(stats), saved);
      from.twin = namesOf(stats.ino).find((path) => !moved.has(path));
    }
    return saved.path;
  });
}
