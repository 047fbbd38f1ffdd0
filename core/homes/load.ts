// On a thread, at a start: gives a task its copy of a lasting home. On the task's own disk the copy is bounded and
// flushed like all else that it writes, and belongs to its uid.
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { Refusal } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { SEED_FILE } from '../../shared/seed.ts';
import { formatSize } from '../../shared/sizes.ts';
import type { Layout } from '../files/layout.ts';
import { flushTrees } from '../system/flush.ts';
import { borrowingMemory } from '../system/job.ts';
import { roomForGiven } from '../system/own-disk.ts';
import { rememberStart } from './start-files.ts';
import { withStore } from './store.ts';
import { copierFrom, Destination, list, pathIn, usageOf } from './tree.ts';

export interface LastingHome {
  /** The folder that it is stored in. */
  store: string;
  /** The task's disk limit. What it is given does not count toward that, so a home could otherwise grow without end. */
  limit: { bytes: number; files: number };
  seed?: Uint8Array;
}

/** The home as the task got it. */
export interface Start {
  /** The box's own files at the top of the home, which are never stored. */
  leftOut: string[];
  stamps: [path: string, stamp: Stamp][];
}

/** `content` tells whether a stored file is still the one that was copied, and `changedMs` whether the copy is. */
export interface Stamp {
  content: string;
  changedMs: number;
}

export function contentOf(root: string, path: string, stats: fs.Stats): string {
  if (stats.isSymbolicLink()) return `link ${sha256(fs.readlinkSync(pathIn(root, path), 'latin1'))}`;
  return stats.isDirectory() ? 'folder' : `${stats.size} ${stats.mtimeMs}`;
}

/** The file that holds the `Start`. It exists only once the copying has ended. */
export const startFile = (layout: Layout): string => join(layout.disk, 'home-start.json');

function copyIn(layout: Layout, { store, limit, seed }: LastingHome, own: (path: Buffer) => void): void {
  const stored = list(store);
  const { bytes, files } = usageOf(stored);
  if (bytes > limit.bytes || files > limit.files) {
    const [name, size] = [basename(store), `${formatSize(bytes)} in ${files} files`];
    throw new Refusal(
      'too_large',
      `The home ${name} has ${size}, which is past the task's disk limit. Raise --disk, or run: boxlog homes rm ${name}`,
    );
  }
  roomForGiven(layout, bytes + (seed?.length ?? 0), files + 2);
  const [home, copy] = [new Destination(layout.home), copierFrom(store)];
  for (const [path, stats] of stored) {
    const at = stats.isDirectory() ? home.makeFolder(path, stats.mode) : home.clear(path);
    if (!stats.isDirectory()) copy(path, stats, at);
    own(at);
  }
  rememberStart(layout, store, stored);
  if (!seed) return;
  const at = home.clear(SEED_FILE);
  fs.writeFileSync(at, seed, { flag: 'wx', mode: 0o600 });
  own(at);
}

/** A task that is resumed goes on with its copy. */
export function loadHome(layout: Layout, lasting: LastingHome, uid?: number, boxFiles: string[] = []): void {
  const file = startFile(layout);
  // Made now, since a disk that has no room for the changes may have none for this either.
  fs.writeFileSync(layout.unstored, '');
  if (fs.existsSync(file)) return;
  const own = (path: Buffer) => uid && fs.lchownSync(path, uid, uid);
  borrowingMemory(() => withStore(lasting.store, () => copyIn(layout, lasting, own)));
  const leftOut = [SEED_FILE, ...boxFiles];
  const stamps = [...list(layout.home, leftOut)].map(([path, stats]): [string, Stamp] => [
    path,
    { content: contentOf(layout.home, path, stats), changedMs: stats.ctimeMs },
  ]);
  fs.writeFileSync(`${file}.part`, JSON.stringify({ leftOut, stamps } satisfies Start));
  // A copy that a power cut left empty would count as the task's change.
  flushTrees(layout.home, `${file}.part`);
  fs.renameSync(`${file}.part`, file);
}
