// Most of a start goes into learning that files have not changed. Node's lstat takes several times as long as this.
import { KIB } from '../../../shared/limits.ts';
import { ifPresent } from '../../system/files.ts';
import { declare } from '../../system/libc.ts';

const AT_SYMLINK_NOFOLLOW = 0x100;
const BASIC_STATS = 0x7ff;
/** Places in `struct statx`, in words of four bytes. */
const [LINKS, INODE, SIZE, CTIME, MTIME] = [4, 8, 10, 24, 28];

const statx = declare('int statx(int folder, void *name, int flags, uint mask, void *answer)');
const name = Buffer.alloc(KIB);
const words = new Uint32Array(64);

const wide = (at: number) => (words[at] as number) + ((words[at + 1] as number) | 0) * 2 ** 32;
const milliseconds = (at: number) => wide(at) * 1000 + (words[at + 2] as number) / 1e6;

/** As `stampOf`, for a name in an open folder. Undefined if it is gone, or is one of several names. */
export function quickStamp(folder: number, child: string): string | undefined {
  name[name.write(child, 'latin1')] = 0;
  const isThere = ifPresent(() => statx(folder, name, AT_SYMLINK_NOFOLLOW, BASIC_STATS, words)) === 0;
  return isThere && words[LINKS] === 1
    ? `${wide(INODE)} ${wide(SIZE)} ${milliseconds(MTIME)} ${milliseconds(CTIME)}`
    : undefined;
}
