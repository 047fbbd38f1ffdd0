import { codeOf } from '../shared/errors.ts';

type Become = (uid: number) => void;

let become: Become | undefined;

function throughNode(uid: number): void {
  process.setgid?.(uid);
  process.setuid?.(uid);
}

function throughLibc(): Become {
  const libc = require('koffi').load(null);
  const setgroups = libc.func('int setgroups(size_t, void *)');
  const [setgid, setuid] = [libc.func('int setgid(uint32_t)'), libc.func('int setuid(uint32_t)')];
  return (uid) => {
    if (setgroups(0, null) || setgid(uid) || setuid(uid)) throw new Error(`It could not become uid ${uid}.`);
  };
}

/** Does the slow part of `dropRoot`, so that a spare can do it before a task waits. Throws unless this is root. */
export function prepareToDropRoot(): Become {
  if (become) return become;
  try {
    process.setgroups?.([]);
    become = throughNode;
  } catch (error) {
    // Node 20 refuses these calls when it is built on the system's libuv, since it cannot tell whether an io_uring
    // would stay root. The core starts brokers with io_uring off, so the C library can safely be called directly.
    if (codeOf(error) !== 'ERR_INVALID_STATE') throw error;
    become = throughLibc();
  }
  return become;
}

/** Makes every thread of this process run as `uid`, with that number as its only group. Throws if it cannot. */
export function dropRoot(uid: number): void {
  prepareToDropRoot()(uid);
}
