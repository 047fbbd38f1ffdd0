// Finds the files that were written in a folder since some moment.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { eachName, ifPresent } from '../../system/files.ts';
import { inFolder, nameIn } from '../content.ts';
import { below, isGit, type RawPath } from '../tree.ts';

/** A keep must not take longer for a larger folder. */
const SEARCHED_NAMES = 10_000;

/** A rename or a keep brings a file with an old time. Linking changes `ctime` too, but not what this name holds. */
const isWritten = ({ mtimeMs, ctimeMs, nlink }: fs.Stats, since: number) =>
  ctimeMs >= since && (mtimeMs >= since || nlink === 1);

/** Undefined if the folder is too large to search, or has a part that cannot be read. */
export function writtenSince(root: string, since: number): Map<RawPath, fs.Stats> | undefined {
  const written = new Map<RawPath, fs.Stats>();
  const folders: RawPath[] = [''];
  let left = SEARCHED_NAMES;
  const search = (folder: RawPath, fd: number) => {
    for (const name of eachName(nameIn(fd, '.'))) {
      if (--left < 0) return;
      const stats = isGit(name) ? undefined : fs.lstatSync(nameIn(fd, name), { throwIfNoEntry: false });
      if (stats?.isDirectory()) folders.push(below(folder, name));
      else if (stats?.isFile() && isWritten(stats, since)) written.set(below(folder, name), stats);
    }
  };
  try {
    for (const path of folders) {
      ifPresent(() => inFolder({ root, path }, (fd) => search(path, fd)));
      if (left < 0) return undefined;
    }
  } catch (error) {
    if (['EACCES', 'ENAMETOOLONG'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
  return written;
}
