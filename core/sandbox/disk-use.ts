import * as fs from 'node:fs';
import { Refusal } from '../../shared/errors.ts';
import type { Layout } from '../files/layout.ts';
import { bytesIn, removeTrees } from '../system/files.ts';

export interface DiskUse {
  usedBytes: number;
  /** The part of it that the box copied there for the task. */
  copiedBytes: number;
}

/** The space of the group's files that the processes have deleted but still hold, open or mapped. */
function heldBytes(pids: number[], group: number): number {
  const held = new Map<string, number>();
  const inMemory = /^\/(memfd:|dev\/|SYSV|task\/dev\/)/;
  const attempt = (look: () => void) => {
    try {
      look();
    } catch {
      // Processes end and close files while they are looked at.
    }
  };
  for (const folder of pids.flatMap((pid) => [`/proc/${pid}/fd`, `/proc/${pid}/map_files`])) {
    attempt(() => {
      for (const name of fs.readdirSync(folder)) {
        attempt(() => {
          const { nlink, dev, ino, blocks, gid } = fs.statSync(`${folder}/${name}`);
          if (nlink === 0 && gid === group && !inMemory.test(fs.readlinkSync(`${folder}/${name}`)))
            held.set(`${dev} ${ino}`, blocks);
        });
      }
    });
  }
  return [...held.values()].reduce((sum, blocks) => sum + blocks * 512, 0);
}

/** The space that a task takes on the box's disk. A tree too deep to count is over any limit. */
export function measure(layout: Layout, pids: number[]): number {
  try {
    return bytesIn(layout.work, layout.home, layout.tmp) + heldBytes(pids, fs.statSync(layout.tmp).gid);
  } catch (error) {
    if (error instanceof Refusal) return Number.POSITIVE_INFINITY;
    throw error;
  }
}

/** Gives the disk its space back. The mark keeps a crash from resuming the task without its files. */
export function discard(layout: Layout): void {
  fs.renameSync(layout.scratch, layout.discarded);
  removeTrees(layout.view, layout.work, layout.under, layout.home, layout.tmp);
}
