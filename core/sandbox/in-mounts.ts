import { declare } from '../system/libc.ts';
import { within } from './namespaces.ts';

const umask = declare('uint umask(uint mask)');

/** Runs `work` in the holder's mount namespace, making files that the task can read. */
export function inMounts<T>(holder: number, work: () => T): T {
  return within(holder, 'mnt', () => {
    const mask = umask(0o022);
    try {
      return work();
    } finally {
      umask(mask);
    }
  });
}
