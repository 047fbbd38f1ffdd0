import * as fs from 'node:fs';
import { ifPresent, using } from '../system/files.ts';
import { syncfsBlocking } from '../system/libc.ts';
import { openAt } from './content.ts';
import type { RawPath } from './tree.ts';

/** Past this many files, one flush of the whole file system is far quicker than one for each. */
const SINGLY_FLUSHED_FILES = 200;

/** Returns once these folders, and these files in them, are on disk. It follows no link, and passes over what is gone. */
export function flushAt(root: string, folders: RawPath[], files: RawPath[] = []): void {
  const distinct = [...new Set(folders)];
  const isWhole = distinct.length + files.length > SINGLY_FLUSHED_FILES;
  const devices = new Set<number>();
  const flushDevice = (fd: number) => {
    const { dev } = fs.fstatSync(fd);
    if (!devices.has(dev)) syncfsBlocking(fd);
    devices.add(dev);
  };
  for (const path of isWhole ? distinct : [...files, ...distinct]) {
    ifPresent(() => using(openAt({ root, path }), isWhole ? flushDevice : fs.fsyncSync));
  }
}
