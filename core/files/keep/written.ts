// Finds the files that were written in a folder since some moment.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { eachName, ifPresent } from '../../system/files.ts';
import { inFolder, nameIn } from '../content.ts';
import { below, isGit, type RawPath } from '../tree.ts';
import { quickLook } from '../view/quick.ts';

/** A keep must not take longer for a larger folder. So many names are searched, and as many in ignored folders. */
const SEARCHED_NAMES = 10_000;
/** The files of build tools that go by modification times. */
const BUILD_FILE = /^((GNU)?makefile(\.\w+)?|.+\.mk|build\.ninja|CMakeLists\.txt|meson\.build|Cargo\.toml)$/i;

export interface Written {
  files: Map<RawPath, fs.Stats>;
  hasBuildFile: boolean;
  /** False if some folder that git does not ignore was left out. */
  isWhole: boolean;
  /** The same for the folders that it ignores. */
  hasAllIgnored: boolean;
}

/**
 * For a file whose `ctime` is new. An old `mtime` still counts, since a rename or a keep brings such files. But a new
 * hard link also changes `ctime`, so a file with several names needs a new `mtime`.
 */
const isWritten = ({ mtimeMs, nlink }: fs.Stats, since: number) => mtimeMs >= since || nlink === 1;

/** Searches level by level, so that what a bound leaves out lies deepest. */
export function writtenSince(root: string, since: number, isIgnored: (folder: RawPath) => boolean): Written {
  const written: Written = { files: new Map(), hasBuildFile: false, isWhole: true, hasAllIgnored: true };
  const [plain, ignored]: [RawPath[], RawPath[]] = [[''], []];
  const search = (folders: RawPath[]): boolean => {
    let [left, isAllRead] = [SEARCHED_NAMES, true];
    const read = (folder: RawPath, fd: number) => {
      for (const name of eachName(nameIn(fd, '.'))) {
        if (--left < 0) return;
        const path = below(folder, name);
        const seen = isGit(name) ? undefined : quickLook(fd, name);
        if (seen?.isFolder) (folders === ignored || isIgnored(path) ? ignored : plain).push(path);
        else if (seen && seen.changedMs >= since) {
          const stats = fs.lstatSync(nameIn(fd, name), { throwIfNoEntry: false });
          if (stats?.isFile() && isWritten(stats, since)) written.files.set(path, stats);
        }
        if (folders === plain && BUILD_FILE.test(name)) written.hasBuildFile = true;
      }
    };
    for (const path of folders) {
      try {
        ifPresent(() => inFolder({ root, path }, (fd) => read(path, fd)));
      } catch (error) {
        if (codeOf(error) === undefined) throw error;
        isAllRead = false;
      }
      if (left < 0) return false;
    }
    return isAllRead;
  };
  written.isWhole = search(plain);
  written.hasAllIgnored = search(ignored);
  return written;
}

/** Whether a file, or all of a folder, is surely as it was. */
export function isUnwrittenSince(path: string, since: number): boolean {
  try {
    const real = fs.realpathSync(path);
    const stats = fs.statSync(real);
    if (stats.ctimeMs >= since) return false;
    if (!stats.isDirectory()) return true;
    const { files, isWhole } = writtenSince(real, since, () => false);
    return isWhole && files.size === 0;
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    return false;
  }
}
