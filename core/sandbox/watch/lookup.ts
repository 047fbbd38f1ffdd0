// Tells a miss along PATH from a program that is there.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';
import { withFileIds } from '../../files/owner.ts';
import { using } from '../../system/files.ts';
import { O_CLOEXEC, O_PATH } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';

const OPENAT2 = 437;
const O_PATH_CLOEXEC = O_PATH | O_CLOEXEC;
const [NO_MAGIC_LINKS, BENEATH, IN_ROOT] = [0x02, 0x08, 0x10];
/** A path that lacks more folders than this is not looked into, which bounds the work for one. */
const MISSING_FOLDERS = 8;

const openat2 = declare('long syscall(long number, long folder, void *path, void *how, long size)', 'openat2');

/** A `struct open_how`. */
const how = Buffer.alloc(24);

export type Miss = 'ENOENT' | 'ENOTDIR' | 'EACCES';

const isMiss = (code: unknown): code is Miss => code === 'ENOENT' || code === 'ENOTDIR' || code === 'EACCES';

/** What is at `path`, or the code of the error. No link leads out of the task's root, or out of a relative `start`. */
function look(start: number, path: string, followLast: boolean): fs.Stats | string | undefined {
  how.writeUInt32LE(O_PATH_CLOEXEC | (followLast ? 0 : fs.constants.O_NOFOLLOW), 0);
  how.writeUInt32LE(NO_MAGIC_LINKS | (path.startsWith('/') ? IN_ROOT : BENEATH), 16);
  try {
    const found = openat2(OPENAT2, start, Buffer.from(`${path}\0`, 'latin1'), how, how.byteLength);
    return using(found, (fd) => fs.fstatSync(fd));
  } catch (error) {
    return codeOf(error);
  }
}

function missBelow(start: number, path: string): Miss | undefined {
  const found = look(start, path, true);
  if (typeof found === 'object') return found.isFile() && (found.mode & 0o111) !== 0 ? undefined : 'EACCES';
  if (!isMiss(found)) return undefined;
  // A link such as /proc/self leads nowhere for the watcher, yet somewhere for the task. So a miss counts only if the
  // last part of the path that exists leads somewhere here too.
  for (let [part, missing] = [path, 0]; missing <= MISSING_FOLDERS; [part, missing] = [dirname(part), missing + 1]) {
    const last = look(start, part, false);
    if (typeof last !== 'object') continue;
    const isSure = missing > 0 && (!last.isSymbolicLink() || typeof look(start, part, true) === 'object');
    return isSure ? found : undefined;
  }
  return undefined;
}

/**
 * The error that starting `path` is sure to give, if any. `start` leads to the folder that the path
 * begins at: the task's root if it is absolute. The path has one character for each of its bytes.
 */
export function missAt(start: string, path: string, uid: number): Miss | undefined {
  const fd = fs.openSync(start, O_PATH_CLOEXEC);
  // With the task's own rights, so that no answer tells it what lies in a folder that is closed to it.
  return using(fd, () => withFileIds(uid, uid, () => missBelow(fd, path.replace(/\/{2,}/g, '/'))));
}
