// Most of a start goes into learning that files have not changed, and most of a first start into copying small ones.
// Through Node's own calls, each takes several times as long as here.
import { constants } from 'node:fs';
import { KIB } from '../../../shared/limits.ts';
import { ifPresent, using } from '../../system/files.ts';
import { AT_EMPTY_PATH, O_CLOEXEC, openIn } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';
import type { Entry, RawPath } from '../tree.ts';
import { SMALL_BYTES, TIMES_BYTES } from './small-files.ts';

const AT_SYMLINK_NOFOLLOW = 0x100;
const { O_NOFOLLOW, O_NONBLOCK, S_IFDIR, S_IFMT, S_IFREG } = constants;
const BASIC_STATS = 0x7ff;
/** Places in `struct statx`, in words of four bytes. */
const [LINKS, UID, GID, MODE, INODE, SIZE, BLOCKS, ATIME, CTIME, MTIME] = [4, 5, 6, 7, 8, 10, 12, 16, 24, 28];
const IN_STAMP = [INODE, INODE + 1, SIZE, SIZE + 1, MTIME, MTIME + 1, MTIME + 2, CTIME, CTIME + 1, CTIME + 2];

const statx = declare('int statx(int folder, void *name, int flags, uint mask, void *answer)');
const read = declare('long read(int fd, void *bytes, size_t size)');

const name = Buffer.alloc(KIB);
const NO_NAME = Buffer.alloc(1);
const timesAndContent = Buffer.alloc(TIMES_BYTES + SMALL_BYTES);
const content = timesAndContent.subarray(TIMES_BYTES);
const words = new Uint32Array(64);
const wordsAfter = new Uint32Array(64);
const times = new Uint32Array(timesAndContent.buffer, 0, TIMES_BYTES / 4);

const word = (at: number) => words[at] as number;
const wide = (at: number) => word(at) + (word(at + 1) | 0) * 2 ** 32;
const milliseconds = (at: number) => wide(at) * 1000 + word(at + 2) / 1e6;
const stamp = () => `${wide(INODE)} ${wide(SIZE)} ${milliseconds(MTIME)} ${milliseconds(CTIME)}`;

function look(folder: number, child: string): boolean {
  name[name.write(child, 'latin1')] = 0;
  return ifPresent(() => statx(folder, name, AT_SYMLINK_NOFOLLOW, BASIC_STATS, words)) === 0;
}

interface Seen {
  isFolder: boolean;
  changedMs: number;
  stamp: string;
}

/** What a name in an open folder is, and when it last changed. Undefined if it is gone. */
export function quickLook(folder: number, child: string): Seen | undefined {
  if (!look(folder, child)) return undefined;
  return { isFolder: (word(MODE) & S_IFMT) === S_IFDIR, changedMs: milliseconds(CTIME), stamp: stamp() };
}

/** As `stampOf`, for a name in an open folder. Undefined if it is gone, or is one of several names. */
export function quickStamp(folder: number, child: string): string | undefined {
  return look(folder, child) && word(LINKS) === 1 ? stamp() : undefined;
}

export interface QuickCopy {
  /** Whose files may be read. Root may read all. */
  uid: number;
  store: string;
  /** Whether a later write to a file that last changed at this time would show in its stamp. */
  isSettled(changedMs: number): boolean;
  isWanted(path: RawPath): boolean;
  /** The bytes hold only until this returns. */
  write(path: RawPath, mode: number, timesAndContent: Buffer): void;
}

/** Copies a small, plain file that its owner can read and nobody is changing. For any other, it does nothing. */
export function quickCopy(folder: number, child: string, path: RawPath, how: QuickCopy): Entry | undefined {
  const seen = quickStamp(folder, child);
  const [size, mode, uid, gid] = [wide(SIZE), word(MODE) & 0xffff, word(UID), word(GID)];
  const isPlain = (mode & S_IFMT) === S_IFREG && size <= SMALL_BYTES && wide(BLOCKS) * 512 >= size;
  const isReadable = (how.uid === 0 || how.uid === uid) && (mode & 0o400) !== 0;
  if (!seen || !isPlain || !isReadable || !how.isSettled(milliseconds(CTIME))) return undefined;
  if (!how.isWanted(path)) return undefined;
  for (let at = 0; at < 3; at++) {
    times[at] = word(ATIME + at);
    times[at + 4] = word(MTIME + at);
  }
  try {
    const isWhole = using(openIn(folder, name, O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0), (fd) => {
      const length = size === 0 ? 0 : read(fd, content, size);
      statx(fd, NO_NAME, AT_EMPTY_PATH, BASIC_STATS, wordsAfter);
      return length === size && IN_STAMP.every((at) => words[at] === wordsAfter[at]);
    });
    if (!isWhole) return undefined;
  } catch {
    // The caller then copies it the slower way, which meets the same error and deals with it.
    return undefined;
  }
  how.write(path, mode & 0o777, timesAndContent.subarray(0, TIMES_BYTES + size));
  return { kind: 'file', mode: mode & 0o7777, size, uid, gid, stamp: seen, store: how.store, path };
}
