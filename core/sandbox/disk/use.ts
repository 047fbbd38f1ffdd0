// How much of a disk a task takes.
import * as fs from 'node:fs';
import { codeOf, Refusal } from '../../../shared/errors.ts';
import { KIB } from '../../../shared/limits.ts';
import type { Layout } from '../../files/layout.ts';
import { removeTrees, visit } from '../../system/files.ts';
import { flushEach } from '../../system/flush.ts';
import type { Usage } from '../../system/own-disk.ts';
import { diskSpace } from '../../system/space.ts';

/** A limit allows one file, folder or link for so many of its bytes, which is the least that one with content takes. */
const BYTES_PER_FILE = 4 * KIB;

export const NOTHING: Usage = { bytes: 0, files: 0 };

export const limitOf = (bytes: number): Usage => ({ bytes, files: Math.ceil(bytes / BYTES_PER_FILE) });
export const plus = (a: Usage, b: Usage): Usage => ({ bytes: a.bytes + b.bytes, files: a.files + b.files });
export const minus = (a: Usage, b: Usage): Usage => ({ bytes: a.bytes - b.bytes, files: a.files - b.files });
export const exceeds = (used: Usage, limit: Usage): boolean => used.bytes > limit.bytes || used.files > limit.files;

/** All that is on a task's own disk. It takes microseconds, and misses nothing that is deleted or not yet written. */
export function usageOfDisk(at: string | number): Usage {
  const { usedBytes, usedFiles } = diskSpace(at);
  return { bytes: usedBytes, files: usedFiles };
}

/** Processes end and close files while they are looked at. */
function unlessGone<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** The group's files that the processes have deleted but still hold, open or mapped. */
function heldFiles(pids: number[], group: number): Usage {
  const held = new Map<string, number>();
  const inMemory = /^\/(memfd:|dev\/|SYSV|task\/dev\/)/;
  for (const folder of pids.flatMap((pid) => [`/proc/${pid}/fd`, `/proc/${pid}/map_files`])) {
    for (const name of unlessGone(() => fs.readdirSync(folder)) ?? []) {
      unlessGone(() => {
        const { nlink, dev, ino, blocks, gid } = fs.statSync(`${folder}/${name}`);
        if (nlink === 0 && gid === group && !inMemory.test(fs.readlinkSync(`${folder}/${name}`)))
          held.set(`${dev} ${ino}`, blocks);
      });
    }
  }
  return { bytes: [...held.values()].reduce((sum, blocks) => sum + blocks * 512, 0), files: held.size };
}

/** Counts the files of a task that has plain folders. A tree too deep to count is over any limit. */
export function countFiles(layout: Layout, pids: number[]): Usage {
  const used = heldFiles(pids, fs.statSync(layout.tmp).gid);
  const linked = new Set<number>();
  const add = (_: Buffer, stats: fs.Stats) => {
    used.files++;
    if (!linked.has(stats.ino)) used.bytes += stats.blocks * 512;
    if (stats.nlink > 1 && !stats.isDirectory()) linked.add(stats.ino);
  };
  try {
    for (const folder of [layout.work, layout.home, layout.tmp]) visit(folder, add);
    return used;
  } catch (error) {
    if (error instanceof Refusal) return { bytes: Number.POSITIVE_INFINITY, files: used.files };
    throw error;
  }
}

/** Gives the disk its space back. The mark keeps a crash from resuming the task without its files. */
export function discard(layout: Layout): void {
  fs.renameSync(layout.scratch, layout.discarded);
  removeTrees(layout.image, layout.view, layout.work, layout.under, layout.home, layout.tmp);
  flushEach(layout.root);
}
