// On a thread, at a start: gives a task a disk of its own where the machine can, and plain folders where it cannot.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { MIB } from '../../../shared/limits.ts';
import type { Layout } from '../../files/layout.ts';
import { eachName, ifPresent, isEmpty } from '../../system/files.ts';
import { flushEach } from '../../system/flush.ts';
import { isInCore } from '../../system/job.ts';
import { DiskTooSmall, onDisk, type Usage, whileFilling } from '../../system/own-disk.ts';
import { NoOwnDisks, onNewDisk } from './image.ts';
import { countFiles, limitOf, plus, usageOfDisk } from './use.ts';

/** The room for what a task is given, until its start asks for more. */
const FIRST_ROOM: Usage = { bytes: 2 * MIB, files: 128 };

export const firstSize = (limitBytes: number): Usage => plus(limitOf(limitBytes), FIRST_ROOM);

/** What a start learned of a task's disk. */
export interface OpenedDisk {
  isOwn: boolean;
  /** An open folder on its own disk, which keeps that mounted. A job in a process of its own can give none. */
  fd?: number;
  /** Why it has plain folders, if the machine is the reason. */
  whyShared?: string;
  used: Usage;
  /** What the box put there for it, which does not count toward its limit. */
  given: Usage;
  /** It has a disk of its own, and no files on it. */
  isBlank: boolean;
}

/** The figures are a link's target, since a link is written whole or not at all. It also marks a finished first start. */
const givenPath = (layout: Layout) => join(layout.disk, 'given');
const readGiven = (layout: Layout): Usage | undefined =>
  ifPresent(() => JSON.parse(fs.readlinkSync(givenPath(layout))));

/** Whether the disk holds nothing that the task could change or remove. */
function isBlank({ tmp, home, work, overlay }: Layout): boolean {
  // /tmp holds only the way to mount points, which a task cannot remove, unless that way is a link.
  if (fs.readdirSync(tmp, { withFileTypes: true }).some((entry) => entry.isSymbolicLink())) return false;
  if (!isEmpty(home)) return false;
  const [top, other] = eachName(work);
  if (top === undefined) return true;
  // An overlay that was mounted has the top of the task's tree one folder down.
  const isTop = other === undefined && fs.existsSync(join(overlay, 'work'));
  return (
    isTop &&
    fs.lstatSync(join(work, top), { throwIfNoEntry: false })?.isDirectory() === true &&
    isEmpty(join(work, top))
  );
}

function describe(layout: Layout, isOwn: boolean): OpenedDisk {
  const count = () => (isOwn ? usageOfDisk(layout.disk) : countFiles(layout, []));
  let [used, given] = [count(), readGiven(layout)];
  if (!given) {
    given = used;
    fs.symlinkSync(JSON.stringify(given), givenPath(layout));
    if (isOwn) used = count();
  }
  if (!isOwn) return { isOwn, used, given, isBlank: false };
  // Later flushes are of the image alone, so the way to it must be on disk now.
  flushEach(layout.root, dirname(layout.root), layout.tasks);
  return { isOwn, used, given, isBlank: isBlank(layout), fd: isInCore() ? holdDisk(layout) : undefined };
}

export const holdDisk = (layout: Layout): number => onDisk(layout, () => fs.openSync(layout.disk, 'r'));

/**
 * Calls `fill` with the task's disk in place, to make its folders and what is in them. If `fill` asks for more room, it
 * is called again on a larger, empty disk. A task that began with plain folders goes on with them. `blank`
 * is an image of the `firstSize` that was made beforehand.
 */
export function withDisk(layout: Layout, limitBytes: number, fill: () => void, blank?: string): OpenedDisk {
  const filled = (isOwn: boolean) => {
    fill();
    return describe(layout, isOwn);
  };
  if (fs.existsSync(layout.image)) {
    const resumed = onDisk(layout, () => readGiven(layout) && filled(true));
    if (resumed) return resumed;
  } else if (fs.existsSync(layout.home)) {
    return filled(false);
  }
  for (let room = FIRST_ROOM; ; ) {
    try {
      const wanted = plus(limitOf(limitBytes), room);
      return onNewDisk(layout, wanted, () => whileFilling(layout, room, () => filled(true)), blank);
    } catch (error) {
      if (error instanceof NoOwnDisks) return { ...filled(false), whyShared: error.message };
      if (!(error instanceof DiskTooSmall)) throw error;
      // A tenth more, in case the folder is growing.
      room = { bytes: error.given.bytes * 1.1, files: error.given.files * 1.1 };
    }
  }
}
