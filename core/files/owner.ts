// A folder's owner, and what they may read. The box shows a task nothing more.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { declare } from '../system/libc.ts';

export interface Owner {
  uid: number;
  gid: number;
}

const NO_GROUP = 65534;
const SETGROUPS = process.arch === 'x64' ? 116 : 159;
const { O_RDONLY, O_NONBLOCK } = fs.constants;

const setGroups = declare('long syscall(long n, long count, void *groups)', 'setgroups');
const setFileUid = declare('int setfsuid(uint uid)');
const setFileGid = declare('int setfsgid(uint gid)');

export const isRoot = (): boolean => process.geteuid?.() === 0;

const groups = new WeakMap<Owner, number[]>();

/** The owner's groups, the main one first. Someone with no account has the folder's group, unless that is root's. */
export function groupsOf(owner: Owner): number[] {
  if (owner.uid === 0) return [owner.gid];
  let found = groups.get(owner);
  if (!found) {
    const { status, stdout, error } = spawnSync('id', ['-G', String(owner.uid)], { encoding: 'utf8' });
    if (error) throw error;
    found = status === 0 ? stdout.trim().split(' ').map(Number) : [owner.gid || NO_GROUP];
    groups.set(owner, found);
  }
  return found;
}

/** Runs `work` with this thread's rights over files cut to the owner's. */
export function asOwner<T>(owner: Owner, work: () => T): T {
  return !isRoot() || owner.uid === 0 ? work() : asUser(owner.uid, groupsOf(owner), work);
}

/** This makes the system call itself, since the C library's function would change every thread of the core. */
export function setThreadGroups(ids: number[]): void {
  setGroups(SETGROUPS, ids.length, Uint32Array.from(ids));
}

/** For root: runs `work` with this thread using files as that user and group. Its other groups stay as they are. */
export function withFileIds<T>(uid: number, gid: number, work: () => T): T {
  const [ownGid, ownUid] = [setFileGid(gid), setFileUid(uid)];
  try {
    return work();
  } finally {
    setFileUid(ownUid);
    setFileGid(ownGid);
  }
}

/** As `asOwner`, for root, with the user's groups given. The first is the main one. */
export function asUser<T>(uid: number, theirs: number[], work: () => T): T {
  const ours = process.getgroups?.() ?? [];
  setThreadGroups(theirs);
  try {
    return withFileIds(uid, theirs[0] as number, work);
  } finally {
    setThreadGroups(ours);
  }
}

/** Whether the kernel lets the owner open this path for reading. */
export function mayOpen(owner: Owner, path: string | Buffer): boolean {
  try {
    fs.closeSync(asOwner(owner, () => fs.openSync(path, O_RDONLY | O_NONBLOCK)));
    return true;
  } catch (error) {
    if (codeOf(error) === 'EACCES') return false;
    throw error;
  }
}

/**
 * Whether the owner could read this open file, or list and enter this open folder. One of their own always counts, since
 * they could change its mode.
 */
export function mayRead(owner: Owner, fd: number, stats: fs.Stats): boolean {
  if (owner.uid === 0 || stats.uid === owner.uid) return true;
  return mayOpen(owner, `/proc/self/fd/${fd}${stats.isDirectory() ? '/.' : ''}`);
}
