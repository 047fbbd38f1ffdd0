import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { asOwner, type Owner } from './owner.ts';

/**
 * Whether this user can get to a file by this path. Owning a file does not open the folders above it: those of a
 * container's volume, say, belong to some uid and lie in a folder that only root may enter.
 */
export function hasWayTo(user: Owner, path: string, { dev, ino }: fs.Stats): boolean {
  try {
    const found = asOwner(user, () => fs.statSync(path));
    return found.dev === dev && found.ino === ino;
  } catch (error) {
    if (codeOf(error) === 'EACCES') return false;
    throw error;
  }
}

/** An admin's task may be given any file. A launcher's gets only what they own and can get to. */
export function mayBeGiven(path: string, stats: fs.Stats, launcherUid: number | undefined): boolean {
  return (
    launcherUid === undefined ||
    (stats.uid === launcherUid && hasWayTo({ uid: stats.uid, gid: stats.gid }, path, stats))
  );
}
