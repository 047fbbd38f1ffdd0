// Puts chosen files on disk without waiting for what others have written to the same file system.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import { ifPresent, using, visit } from './files.ts';
import { declare, syncfsBlocking } from './libc.ts';

/** Each fsync empties the drive's cache, so past this many one flush of the whole file system is far quicker. */
const SINGLY_FLUSHED_FILES = 500;
const [WRITE, WAIT_WRITE_WAIT] = [2, 7];

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const syncRange = declare('int sync_file_range(int fd, int64_t offset, int64_t length, uint flags)');

/** Sends a file's unwritten data to the drive, and waits. It keeps a long copy from piling up; it is no fsync. */
export function writeOut(fd: number): void {
  syncRange(fd, 0, 0, WAIT_WRITE_WAIT);
}

function opened(path: string | Buffer, use: (fd: number) => void): void {
  const fd = ifPresent(() => fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  if (fd !== undefined) using(fd, use);
}

/** Returns once these files, or the names in these folders, are on disk. */
export function flushEach(...paths: string[]): void {
  for (const path of paths) using(fs.openSync(path, O_RDONLY), fs.fsyncSync);
}

function flushTree(root: string, isFolder: boolean): void {
  let isClosed = false;
  const each = (use: (fd: number) => void) => {
    const open = (path: string | Buffer) => {
      try {
        opened(path, use);
      } catch (error) {
        // Without root, a file's own mode may close it.
        if (codeOf(error) !== 'EACCES') throw error;
        isClosed = true;
      }
    };
    if (isFolder) visit(root, (path, stats) => (stats.isFile() || stats.isDirectory()) && open(path));
    open(root);
  };
  let count = 0;
  // All the writes are begun first, so that the first fsync does most of the work of the others.
  each((fd) => ++count <= SINGLY_FLUSHED_FILES && syncRange(fd, 0, 0, WRITE));
  if (count <= SINGLY_FLUSHED_FILES && !isClosed) {
    each(fs.fsyncSync);
    return;
  }
  using(fs.openSync(dirname(root), O_RDONLY), syncfsBlocking);
  // syncfs keeps quiet about a failed write that another caller was told of. The file itself still tells.
  each(writeOut);
}

/** Returns once these files and trees, and their names, are on disk. A path that is missing is passed over. */
export function flushTrees(...paths: string[]): void {
  const parents = new Set<string>();
  for (const path of paths) {
    const stats = fs.lstatSync(path, { throwIfNoEntry: false });
    if (!stats) continue;
    flushTree(path, stats.isDirectory());
    parents.add(dirname(path));
  }
  flushEach(...parents);
}
