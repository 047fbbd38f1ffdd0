// Makes the image of a task's own disk.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, messageOf, Refusal } from '../../../shared/errors.ts';
import { GIB, MIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { BLOCK_BYTES } from '../../system/loop.ts';
import { type DiskPlace, onDisk, type Usage } from '../../system/own-disk.ts';
import { diskSpace, roomAt } from '../../system/space.ts';
import { SYSTEM_PATH } from '../inside.ts';

export const INODE_BYTES = 256;
export const MOST_JOURNAL_MIB = 16;
/** The disk holds half as much again as the limit, within these bounds, so that a task is seen to pass its limit. */
const [MIN_SLACK_BYTES, MAX_SLACK_BYTES] = [8 * MIB, 64 * MIB];
const SLACK_FILES = 256;
/** For bitmaps, and for the 2% that ext4 keeps to itself. */
const OVERHEAD_SHARE = 0.04;
/** With an inode for every block, ext4's 32-bit inode numbers would not last for twice this. */
const MAX_IMAGE_BYTES = 8 * 1024 * GIB;

/** Stated in full, since machines' defaults vary. There are no spare superblocks: they would only take space. */
const FEATURES =
  'none,has_journal,extent,flex_bg,metadata_csum,64bit,sparse_super,sparse_super2,' +
  'huge_file,large_file,dir_nlink,dir_index,extra_isize,filetype,ext_attr';
const EXTENDED = 'lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0';

/** What a machine answers that has no mke2fs, loop devices or ext4, or keeps them from the core. */
const NOT_OFFERED = ['ENOENT', 'ENODEV', 'EPERM', 'EACCES', 'EROFS', 'EINVAL', 'ENOTTY', 'EFBIG'];

export class NoOwnDisks extends Error {}

export const MKE2FS_ENV = { PATH: SYSTEM_PATH, MKE2FS_CONFIG: '/dev/null' };

/** Makes the empty file of an image, and gives the arguments with which mke2fs formats it. */
export function planImage(path: string, wanted: Usage): string[] {
  const { free, reserve } = roomAt(dirname(path));
  // Even an empty image takes some room, so enough starts would use up the log's.
  if (free < reserve / 2) throw new Refusal('disk_full', 'The task could not be started: the disk is full.');
  const { sizeBytes } = diskSpace(dirname(path));
  // A smaller image is quicker to make, and the inodes alone of a larger one would fill the box's disk.
  const most = Math.min((sizeBytes * BLOCK_BYTES) / INODE_BYTES, MAX_IMAGE_BYTES);
  const inodes = Math.ceil(Math.min(wanted.files, most / BLOCK_BYTES)) + SLACK_FILES;
  const slack = Math.min(Math.max(wanted.bytes / 2, MIN_SLACK_BYTES), MAX_SLACK_BYTES);
  const dataBytes = Math.max(Math.min(wanted.bytes, most) + slack, inodes * BLOCK_BYTES);
  const journalMib = Math.min(dataBytes, sizeBytes / 4) < GIB ? 4 : MOST_JOURNAL_MIB;
  const bytes = (dataBytes + inodes * INODE_BYTES) * (1 + OVERHEAD_SHARE) + journalMib * MIB;
  const blocks = Math.ceil(bytes / BLOCK_BYTES);
  using(fs.openSync(path, 'wx', 0o600), (fd) => fs.ftruncateSync(fd, blocks * BLOCK_BYTES));

  const options = {
    b: BLOCK_BYTES,
    I: INODE_BYTES,
    N: inodes,
    m: 0,
    O: FEATURES,
    E: EXTENDED,
    J: `size=${journalMib}`,
  };
  const flags = Object.entries(options).flatMap(([flag, value]) => [`-${flag}`, String(value)]);
  return ['-qF', ...flags, path];
}

function format(path: string, wanted: Usage): void {
  const { error, status, stderr } = spawnSync('mke2fs', planImage(path, wanted), { env: MKE2FS_ENV, encoding: 'utf8' });
  if (error) throw error;
  if (status !== 0) throw new Error(`The task's disk could not be made (${stderr.trim().split('\n').at(-1)}).`);
}

/**
 * Makes an empty image with room for `wanted`, and calls `use` on it. Throws NoOwnDisks, and leaves no image, if this
 * machine cannot make or mount one. It takes the image `blank` instead, if that is there.
 */
export function onNewDisk<T>(place: DiskPlace, wanted: Usage, use: () => T, blank?: string): T {
  // mke2fs flushes it, so an image that has its name can always be mounted.
  const part = `${place.image}.part`;
  let wasMounted = false;
  try {
    fs.rmSync(part, { force: true });
    const isMade = blank !== undefined && fs.existsSync(blank);
    if (!isMade) format(part, wanted);
    fs.renameSync(isMade ? blank : part, place.image);
    return onDisk(place, () => {
      wasMounted = true;
      return use();
    });
  } catch (error) {
    if (wasMounted) throw error;
    for (const path of [part, place.image]) fs.rmSync(path, { force: true });
    throw NOT_OFFERED.includes(codeOf(error) ?? '') ? new NoOwnDisks(messageOf(error)) : error;
  }
}
