import * as fs from 'node:fs';
import { using } from '../system/files.ts';
import { addressOf, declare } from '../system/libc.ts';

const CLONE_VM = 0x100;
const CLONE_FS = 0x200;
const CLONE_FILES = 0x400;
const CLONE_VFORK = 0x4000;
const CLONE_NEWUSER = 0x10000000;
const WAIT_ALL = 0x40000000;
const ID_COUNT = 2 ** 32 - 1;

const unshare = declare('int unshare(int flags)');
const setns = declare('int setns(int fd, int type)');
const clone = declare('int clone(void *run, void *stack, int flags, void *argument)');
const waitpid = declare('int waitpid(int pid, void *status, int options)');

type Kind = 'mnt' | 'net' | 'pid_for_children';

/**
 * Runs `work` with this thread in a namespace of another process; for `pid_for_children`, with the processes
 * that it starts in it. `mnt` is for a thread of its own only: it parts the thread's working folder from the rest.
 */
export function within<T>(pid: number, kind: Kind, work: () => T): T {
  return using(fs.openSync(`/proc/${pid}/ns/${kind}`, 'r'), (namespace) => withinNamespace(namespace, kind, work));
}

/** As `within`, for a namespace that is open. */
export function withinNamespace<T>(namespace: number, kind: Kind, work: () => T): T {
  if (kind === 'mnt') unshare(CLONE_FS);
  return using(fs.openSync(`/proc/thread-self/ns/${kind}`, 'r'), (own) => {
    setns(namespace, 0);
    try {
      return work();
    } finally {
      setns(own, 0);
    }
  });
}

/** An id map under which `from` appears as `to`, and every other id as itself. */
export function swapping(from: number, to: number): string {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  const ranges = [
    [from, to, 1],
    [0, 0, low],
    [low + 1, low + 1, high - low - 1],
    [high + 1, high + 1, ID_COUNT - high - 1],
  ];
  return ranges.flatMap((range) => ((range[2] ?? 0) > 0 ? range.join(' ') : [])).join('\n');
}

export const SAME_IDS = `0 0 ${ID_COUNT}`;
/** An id map cannot be empty, so this one maps a single id that nothing has. */
export const NO_IDS = `${ID_COUNT - 1} ${ID_COUNT - 1} 1`;

/** Opens a new user namespace with these maps, to serve as a mount's id map. No process ever runs in it. */
export function openIdMap(uids: string, gids: string): number {
  // A namespace is born with a process. This one shares our memory, so it costs no fork, and ends at once;
  // until it is reaped, /proc still leads to its namespace.
  const stack = Buffer.allocUnsafeSlow(64 * 1024);
  const flags = CLONE_NEWUSER | CLONE_VM | CLONE_FILES | CLONE_VFORK;
  const pid = clone(addressOf('getpid'), stack.subarray(-64), flags, null);
  try {
    fs.writeFileSync(`/proc/${pid}/uid_map`, uids);
    fs.writeFileSync(`/proc/${pid}/gid_map`, gids);
    return fs.openSync(`/proc/${pid}/ns/user`, 'r');
  } finally {
    waitpid(pid, null, WAIT_ALL);
  }
}
