import { Refusal } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { declare } from './libc.ts';

const RESERVE_SHARE = 0.02;
const RESERVE_MIN_BYTES = 32 * MIB;
const RESERVE_MIN_FILES = 8192;
/** More than `struct statvfs` takes. */
const STATVFS_WORDS = 16;

// Node's statfs leaves out `frsize`, the unit in which blocks are counted. On FUSE and virtiofs it is not `bsize`.
const statvfs = declare('int statvfs(const char *path, void *answer)');
const fstatvfs = declare('int fstatvfs(int fd, void *answer)');

const answer = new BigUint64Array(STATVFS_WORDS);

export interface Space {
  /** What a user other than root could still write. */
  freeBytes: number;
  usedBytes: number;
  sizeBytes: number;
  /** Infinity on a file system that makes inodes as it needs them. */
  freeFiles: number;
  usedFiles: number;
  readOnly: boolean;
}

/** The space on the file system that holds a path or an open file. */
export function diskSpace(at: string | number): Space {
  (typeof at === 'string' ? statvfs : fstatvfs)(at, answer);
  const word = (at: number) => Number(answer[at]);
  const [unit, blocks, unused, available, files, freeFiles] = [word(1), word(2), word(3), word(4), word(5), word(6)];
  return {
    freeBytes: available * unit,
    usedBytes: (blocks - unused) * unit,
    sizeBytes: blocks * unit,
    freeFiles: files === 0 ? Number.POSITIVE_INFINITY : freeFiles,
    usedFiles: files - freeFiles,
    readOnly: (word(9) & 1) === 1,
  };
}

export interface Room {
  free: number;
  reserve: number;
  freeFiles: number;
  reserveFiles: number;
}

/** The bytes and inodes that are free on the disk of `path`, and how many of them are kept for the log. */
export function roomAt(path: string | number): Room {
  const { freeBytes, sizeBytes, freeFiles, usedFiles } = diskSpace(path);
  const allFiles = Number.isFinite(freeFiles) ? freeFiles + usedFiles : 0;
  return {
    free: freeBytes,
    reserve: Math.max(sizeBytes * RESERVE_SHARE, RESERVE_MIN_BYTES),
    freeFiles,
    reserveFiles: Math.max(allFiles * RESERVE_SHARE, Math.min(RESERVE_MIN_FILES, allFiles / 4)),
  };
}

export function spareBytes(path: string): number {
  const { free, reserve } = roomAt(path);
  return Math.max(free - reserve, 0);
}

/** Refuses unless so many bytes, in so many new files, fit beside the log's reserve. */
export function ensureRoom(path: string | number, bytes: number, files = 0): void {
  const { free, reserve, freeFiles, reserveFiles } = roomAt(path);
  if (bytes > Math.max(free - reserve, 0)) {
    throw new Refusal('disk_full', `The box's disk has no room for ${Math.ceil(bytes / MIB)} MiB of the task's files.`);
  }
  if (files > Math.max(freeFiles - reserveFiles, 0)) {
    throw new Refusal('disk_full', `The box's disk has no inodes left for ${files} of the task's files.`);
  }
}
