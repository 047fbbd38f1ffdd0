// A task's own disk: an ext4 file system in a sparse file, its image. It is never mounted where the machine sees it.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { using } from './files.ts';
import { mount } from './kernel.ts';
import { declare } from './libc.ts';
import { BLOCK_BYTES, openLoop } from './loop.ts';
import { ensureRoom } from './space.ts';

export interface DiskPlace {
  image: string;
  /** Where the image is mounted. For a task that has none, it is a plain folder. */
  disk: string;
}

const [CLONE_FS, CLONE_NEWNS] = [0x200, 0x20000];
const [MS_NOSUID, MS_NODEV, MS_NOATIME, MS_REC, MS_SLAVE] = [2, 4, 1 << 10, 1 << 14, 1 << 19];
/**
 * `discard` gives freed blocks back to the box's disk. The image's holes read as zeros, so no table needs clearing.
 * The core flushes whenever that matters, so the journal need not hurry.
 */
const OPTIONS = 'discard,noinit_itable,commit=30,errors=remount-ro';

const unshare = declare('int unshare(int flags)');
const setns = declare('int setns(int fd, int type)');

/** Runs `work` with this thread in a copy of its mount namespace, which ends with it. */
export function inPrivateMounts<T>(work: () => T): T {
  unshare(CLONE_FS);
  return using(fs.openSync('/proc/thread-self/ns/mnt', 'r'), (own) => {
    unshare(CLONE_NEWNS);
    try {
      mount(null, '/', null, MS_REC | MS_SLAVE, null);
      return work();
    } finally {
      setns(own, 0);
    }
  });
}

const isMounted = ({ disk }: DiskPlace) => fs.statSync(disk).dev !== fs.statSync(dirname(disk)).dev;

/**
 * Runs `work` with the task's files at `disk`, whether or not the task is running. Only this thread, which must be a
 * job's, and the programs that it starts see them there. A descriptor that `work` opens stays good afterwards.
 */
export function onDisk<T>(place: DiskPlace, work: () => T): T {
  if (!fs.statSync(place.image, { throwIfNoEntry: false })) return work();
  if (process.geteuid?.() !== 0) throw new Error("Only root can read this task's files.");
  fs.mkdirSync(place.disk, { recursive: true });
  if (isMounted(place)) return work();
  return inPrivateMounts(() => {
    using(openLoop(place.image), (device) =>
      mount(`/proc/self/fd/${device}`, place.disk, 'ext4', MS_NOSUID | MS_NODEV | MS_NOATIME, OPTIONS),
    );
    return work();
  });
}

/** An amount of a disk. */
export interface Usage {
  bytes: number;
  files: number;
}

/** The sandbox catches this, and makes a larger image. */
export class DiskTooSmall extends Error {
  readonly given: Usage;

  constructor(given: Usage) {
    super("The task's disk is too small for the files that it is to be given.");
    this.given = given;
  }
}

/** What the image that this thread is filling was sized to be given. */
let filling: { image: string; left: Usage; asked: Usage } | undefined;

/** Runs `work`, which fills a new image that has room for `room` beyond the task's limit. */
export function whileFilling<T>({ image }: DiskPlace, room: Usage, work: () => T): T {
  filling = { image, left: room, asked: { bytes: 0, files: 0 } };
  try {
    return work();
  } finally {
    filling = undefined;
  }
}

/** To be called before files are copied to a task's disk for it. What this throws must reach the sandbox. */
export function roomForGiven({ image, disk }: DiskPlace, bytes: number, files: number): void {
  if (filling?.image !== image) {
    fs.mkdirSync(disk, { recursive: true });
    ensureRoom(disk, bytes, files);
    return;
  }
  const { asked, left } = filling;
  // Each file may waste most of a block.
  asked.bytes += bytes + files * BLOCK_BYTES;
  asked.files += files;
  ensureRoom(image, asked.bytes);
  if (asked.bytes > left.bytes || asked.files > left.files) throw new DiskTooSmall(asked);
}
