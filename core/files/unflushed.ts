import * as fs from 'node:fs';
import { ifPresent, using } from '../system/files.ts';
import { syncfsBlocking } from '../system/libc.ts';
import { type Location, openAt } from './content.ts';

/** Past this many files, one flush of the whole file system is far quicker than one for each. */
const SINGLY_FLUSHED_FILES = 200;

/** Returns once these files and folders are on disk. It follows no link, and passes over what is gone. */
export function flushAt(root: string, paths: Iterable<string>): void {
  const all = [...new Set(paths)];
  const devices = new Set<number>();
  const flush = (fd: number) => {
    if (all.length <= SINGLY_FLUSHED_FILES) return fs.fsyncSync(fd);
    const { dev } = fs.fstatSync(fd);
    if (!devices.has(dev)) syncfsBlocking(fd);
    devices.add(dev);
  };
  for (const path of all) ifPresent(() => using(openAt({ root, path } satisfies Location), flush));
}
