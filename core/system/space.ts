import { statfsSync } from 'node:fs';
import { Refusal } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';

const RESERVE_SHARE = 0.02;
const RESERVE_MIN_BYTES = 32 * MIB;

export function diskSpace(folder: string): { freeBytes: number; sizeBytes: number } {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return { freeBytes: bavail * bsize, sizeBytes: blocks * bsize };
}

/** The bytes that are free on the disk of `path`, and how many of them are kept for the log. */
export function roomAt(path: string): { free: number; reserve: number } {
  const { freeBytes, sizeBytes } = diskSpace(path);
  return { free: freeBytes, reserve: Math.max(sizeBytes * RESERVE_SHARE, RESERVE_MIN_BYTES) };
}

export function spareBytes(path: string): number {
  const { free, reserve } = roomAt(path);
  return Math.max(free - reserve, 0);
}

export function ensureRoom(path: string, bytes: number): void {
  if (bytes > spareBytes(path)) {
    throw new Refusal('disk_full', `The box's disk has no room for ${Math.ceil(bytes / MIB)} MiB of the task's files.`);
  }
}
