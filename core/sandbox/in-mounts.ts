import { declare } from '../system/libc.ts';
import { within } from './namespaces.ts';

const umask = declare('uint umask(uint mask)');

/** For a thread in a mount namespace of its own: the files that `work` makes are readable to the task. */
export function readableToAll<T>(work: () => T): T {
  const mask = umask(0o022);
  try {
    return work();
  } finally {
    umask(mask);
  }
}

/** Runs `work` in the holder's mount namespace, making files that the task can read. */
export function inMounts<T>(holder: number, work: () => T): T {
  return within(holder, 'mnt', () => readableToAll(work));
}
