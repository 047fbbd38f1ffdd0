// Finds what was written in a folder since some moment.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { eachName, ifPossible, ifPresent } from '../../system/files.ts';
import { inFolder, nameIn } from '../content.ts';
import { isBuildFileName } from '../outputs.ts';
import { below, isGit, type RawPath } from '../tree.ts';
import { quickLook } from '../view/quick.ts';

/** A keep must not take longer for a larger folder. So many names are searched, and as many in ignored folders. */
const SEARCHED_NAMES = 10_000;
/** Enough for a toolchain's programs and settings, which lie near its top. */
const TOOLCHAIN_NAMES = 1000;

export interface Written {
  files: Map<RawPath, fs.Stats>;
  /** The folders whose names have changed, and new links. */
  others: RawPath[];
  /** Those in folders that git does not ignore, written or not. */
  buildFiles: RawPath[];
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
export function writtenSince(
  root: string,
  since: number,
  isIgnored: (folder: RawPath) => boolean = () => false,
  mostNames = SEARCHED_NAMES,
): Written {
  const written: Written = { files: new Map(), others: [], buildFiles: [], isWhole: true, hasAllIgnored: true };
  const [plain, ignored]: [RawPath[], RawPath[]] = [[''], []];
  const search = (folders: RawPath[]): boolean => {
    let [left, isAllRead] = [mostNames, true];
    const read = (folder: RawPath, fd: number) => {
      if (fs.fstatSync(fd).ctimeMs >= since) written.others.push(folder);
      for (const name of eachName(nameIn(fd, '.'))) {
        if (--left < 0) return;
        const path = below(folder, name);
        const seen = isGit(name) ? undefined : quickLook(fd, name);
        if (seen?.isFolder) (folders === ignored || isIgnored(path) ? ignored : plain).push(path);
        else if (seen && seen.changedMs >= since) {
          const stats = fs.lstatSync(nameIn(fd, name), { throwIfNoEntry: false });
          if (stats?.isFile() && isWritten(stats, since)) written.files.set(path, stats);
          else if (stats?.isSymbolicLink()) written.others.push(path);
        }
        if (folders === plain && isBuildFileName(name)) written.buildFiles.push(path);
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

/** `isAsItWas` judges a folder. False if the path cannot be looked at. */
const isUnwritten = (path: string, since: number, isAsItWas: (real: string) => boolean): boolean =>
  ifPossible(() => {
    const stats = ifPresent(() => fs.statSync(path, { throwIfNoEntry: false }));
    return stats?.isDirectory() ? isAsItWas(fs.realpathSync(path)) : !stats || stats.ctimeMs < since;
  }) ?? false;

/** Whether a file, or all of a folder, is surely as it was. */
export const isUnwrittenSince = (path: string, since: number): boolean =>
  isUnwritten(path, since, (real) => {
    const { files, others, isWhole } = writtenSince(real, since);
    return isWhole && files.size + others.length === 0;
  });

/** A folder counts as unwritten, whatever it holds. */
export const isUnwrittenFile = (path: string, since: number): boolean => isUnwritten(path, since, () => true);

/** Looks only near the top, and not at folders, in which a version manager makes and removes its locks. */
export const seemsUnwrittenSince = (toolchain: string, since: number): boolean =>
  isUnwritten(toolchain, since, (real) => writtenSince(real, since, undefined, TOOLCHAIN_NAMES).files.size === 0);
