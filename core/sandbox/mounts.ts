import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { terminated } from '../files/attributes.ts';
import { using } from '../system/files.ts';
import { AT_EMPTY_PATH, AT_FDCWD, mount as mountCall, O_CLOEXEC } from '../system/kernel.ts';
import { declare } from '../system/libc.ts';
import { openMountPoint } from './mount-point.ts';
import { NO_IDS, openIdMap } from './namespaces.ts';

// The C library wraps these only from glibc 2.36. Their numbers are the same on every architecture.
const OPEN_TREE = 428;
const MOVE_MOUNT = 429;
const MOUNT_SETATTR = 442;
const openTree = declare('long syscall(long n, long dir, const char *path, long flags)', 'open_tree');
const moveMount = declare(
  'long syscall(long n, long tree, const char *from, long dir, const char *to, long flags)',
  'move_mount',
);
const setAttributes = declare(
  'long syscall(long n, long dir, const char *path, long flags, void *attributes, size_t size)',
  'mount_setattr',
);
const unmount = declare('int umount2(const char *path, int flags)');
const pivotRoot = declare('int pivot_root(const char *root, const char *old)');
export const chroot = declare('int chroot(const char *path)');
export const chdir = declare('int chdir(const char *path)');

const AT_RECURSIVE = 0x8000;
const OPEN_TREE_CLONE = 1;
const MOVE_FROM_FD = 0x4;
const MOVE_TO_FD = 0x40;
const MS_PRIVATE = 1 << 18;
const MNT_DETACH = 2;
const IDMAP = 0x100000;

// The same bits serve mount(2) and mount_setattr(2).
export const READ_ONLY = 1;
const NO_SETUID = 2;
export const NO_DEVICES = 4;
const NO_EXEC = 8;
/** What a file system without id maps answers, and a machine that allows no user namespaces. */
const NO_ID_MAPS = ['EINVAL', 'EPERM', 'EACCES', 'ENOSPC', 'ENOTSUP'];

export interface IdMap {
  uids: string;
  gids: string;
}

function configure(tree: number, set: number, idMap = 0): void {
  // Private, or what is later mounted on a copy would appear on the host too.
  const attributes = BigUint64Array.from([set, NO_EXEC, MS_PRIVATE, idMap], BigInt);
  setAttributes(MOUNT_SETATTR, tree, '', AT_EMPTY_PATH | AT_RECURSIVE, attributes, attributes.byteLength);
}

/** Copies of mounts that are not attached anywhere yet, and so can be carried into another namespace. */
export class Trees {
  private readonly open: number[] = [];
  private readonly idMaps = new Map<string, number>();

  /** A copy of the mounts at and below `path`, on which setuid bits and devices have no effect. */
  copy(path: string, flags = 0, recursive = AT_RECURSIVE): number {
    const tree = openTree(OPEN_TREE, AT_FDCWD, path, OPEN_TREE_CLONE | O_CLOEXEC | recursive);
    this.open.push(tree);
    configure(tree, flags | NO_SETUID | NO_DEVICES);
    return tree;
  }

  /** A read-only copy of the one mount at `path`, whose files show other owners. Throws where that cannot be. */
  mapped(path: string, ids: IdMap): number {
    const tree = this.copy(path, READ_ONLY, 0);
    this.mapIds(tree, ids);
    return tree;
  }

  /** Making a map takes longer than a mount does, and most trees need the same one. */
  mapIds(tree: number, { uids, gids }: IdMap): void {
    const key = `${uids}/${gids}`;
    let idMap = this.idMaps.get(key);
    if (idMap === undefined) {
      idMap = openIdMap(uids, gids);
      this.open.push(idMap);
      this.idMaps.set(key, idMap);
    }
    configure(tree, IDMAP, idMap);
  }

  close(): void {
    for (const tree of this.open.splice(0)) fs.closeSync(tree);
    this.idMaps.clear();
  }
}

/**
 * A read-only copy of a host path. Its files have no known group, and the kernel lets nobody write to such a file:
 * that closes the sockets and pipes in it too, which a read-only mount does not.
 */
export function share(trees: Trees, path: string, uids: string): { tree: number; mapped: boolean } {
  const tree = trees.copy(path, READ_ONLY);
  try {
    trees.mapIds(tree, { uids, gids: NO_IDS });
    return { tree, mapped: true };
  } catch (error) {
    // Not every file system has id maps. There, the files' own modes decide.
    if (!NO_ID_MAPS.includes(codeOf(error) ?? '')) throw error;
    return { tree, mapped: false };
  }
}

export function makeFolder(path: string): string {
  fs.mkdirSync(path, { recursive: true, mode: 0o755 });
  return path;
}

/** Attaches a tree, making its mount point if there is none. Refuses a path with a link in it. */
export function attach(tree: number, path: string): void {
  using(openMountPoint(path, fs.fstatSync(tree).isDirectory()), (point) =>
    moveMount(MOVE_MOUNT, tree, '', point, '', MOVE_FROM_FD | MOVE_TO_FD),
  );
}

/** Mounts an open file or folder, and all below it, at a new path in a folder that nobody else can change. */
export function bind(fd: number, path: Buffer): void {
  if (fs.fstatSync(fd).isDirectory()) fs.mkdirSync(path);
  else fs.closeSync(fs.openSync(path, 'wx'));
  using(openTree(OPEN_TREE, fd, '', OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH), (tree) =>
    moveMount(MOVE_MOUNT, tree, '', AT_FDCWD, terminated(path), MOVE_FROM_FD),
  );
}

export function mount(type: string, path: string, flags: number, options: string): void {
  mountCall(type, makeFolder(path), type, flags | NO_SETUID, options);
}

/** Makes a mount the namespace's root and lets go of all the host's. */
export function pivotTo(path: string): void {
  chdir(path);
  pivotRoot('.', '.');
  unmount('.', MNT_DETACH);
  chdir('/');
}
