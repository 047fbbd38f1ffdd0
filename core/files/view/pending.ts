// A large layer of a saved view takes longer to flush than to write, so a task starts on it first. Until it is flushed,
// it has a mark that names the mount whose cache holds it. Under any other mount, as after a power cut, it is lost.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { flush, ifPresent } from '../../system/files.ts';
import { flushEach } from '../../system/flush.ts';
import { declare } from '../../system/libc.ts';

/** STATX_MNT_ID and STATX_MNT_ID_UNIQUE. A kernel that has the second gives that one, which it never uses twice. */
const MOUNT_IDS = 0x1000 | 0x4000;
/** Its place in `struct statx`, in words of eight bytes. */
const MOUNT_ID = 18;

const statx = declare('int statx(int folder, const char *path, int flags, uint mask, void *answer)');

interface Layers {
  key: string;
  layers: number[];
}

/** Must not be called on a task's disk, where the thread has mounts of its own. */
function mountOf(folder: string): string {
  const answer = new BigUint64Array(32);
  statx(-1, folder, 0, MOUNT_IDS, answer);
  return `${fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')}${answer[MOUNT_ID]}`;
}

const markIn = (layer: string) => `${layer}/unflushed`;

export function markPending(layer: string): void {
  fs.writeFileSync(markIn(layer), mountOf(layer), { flush: true });
  flushEach(layer, dirname(layer));
}

export const pendingIn = (views: string, saved: Layers | undefined): string[] =>
  saved?.layers.map((layer) => `${views}/${saved.key}/${layer}`).filter((layer) => fs.existsSync(markIn(layer))) ?? [];

export const isLost = (views: string, saved: Layers | undefined): boolean =>
  pendingIn(views, saved).some((layer) => {
    const mount = ifPresent(() => fs.readFileSync(markIn(layer), 'utf8'));
    return mount !== undefined && mount !== mountOf(layer);
  });

export function assertNotLost(views: string, saved: Layers | undefined): void {
  if (isLost(views, saved)) throw new Error('its view of the folder never reached the disk.');
}

/** Returns once all of the view is on disk. */
export function flushPending(views: string, saved: Layers | undefined): void {
  assertNotLost(views, saved);
  const pending = pendingIn(views, saved);
  if (pending.length === 0) return;
  try {
    flush(views);
  } catch (error) {
    // The kernel tells of a failed write only once, so a second flush would seem to work. An empty mark says "lost".
    for (const layer of pending) fs.writeFileSync(markIn(layer), '');
    throw error;
  }
  for (const layer of pending) fs.rmSync(markIn(layer), { force: true });
  flushEach(...pending);
}
