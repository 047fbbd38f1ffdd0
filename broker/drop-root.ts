import { codeOf } from '../shared/errors.ts';

/** Makes every thread of this process run as `uid`, with that number as its only group. Throws if it cannot. */
export function dropRoot(uid: number): void {
  try {
    process.setgroups?.([]);
    process.setgid?.(uid);
    process.setuid?.(uid);
  } catch (error) {
    // Node 20 refuses these calls when it is built on the system's libuv, since it cannot tell whether an io_uring
    // would stay root. The core starts brokers with io_uring off, so the C library can safely be called directly.
    if (codeOf(error) !== 'ERR_INVALID_STATE') throw error;
    const libc = require('koffi').load(null);
    const failed =
      libc.func('int setgroups(size_t, void *)')(0, null) ||
      libc.func('int setgid(uint32_t)')(uid) ||
      libc.func('int setuid(uint32_t)')(uid);
    if (failed) throw new Error(`It could not become uid ${uid}.`);
  }
}
