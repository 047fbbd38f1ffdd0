// Root makes mount points along paths that users own and can change meanwhile. So it follows no link on the way: one
// could put a user's files over a program that still runs as root, or lead through /proc to the host.
import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { ifPresent, using } from '../system/files.ts';
import { O_CLOEXEC, O_PATH } from '../system/kernel.ts';
import { declare } from '../system/libc.ts';

const { O_NOFOLLOW, S_IFREG } = fs.constants;

const openAt = declare('int openat(int folder, const char *name, int flags)');
const mkdirAt = declare('int mkdirat(int folder, const char *name, uint mode)');
const mknodAt = declare('int mknodat(int folder, const char *name, uint mode, uint64_t device)');
const symlinkAt = declare('int symlinkat(const char *target, int folder, const char *name)');

const throughLink = (path: string) => new Error(`The path ${path} has come to lead through a link.`);

/** Opens a path, making what is missing of it: folders, and at its end a folder or an empty file. */
export function openMountPoint(path: string, isFolder: boolean): number {
  if (dirname(path) === path) return fs.openSync(path, O_PATH);
  const name = basename(path);
  const fd = using(openMountPoint(dirname(path), true), (parent) => {
    const open = () => openAt(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    const present = ifPresent(open);
    if (present !== undefined) return present;
    if (isFolder) mkdirAt(parent, name, 0o755);
    else mknodAt(parent, name, S_IFREG | 0o644, 0);
    return open();
  });
  if (!fs.fstatSync(fd).isSymbolicLink()) return fd;
  fs.closeSync(fd);
  throw throughLink(path);
}

export function makeLink(target: string, path: string): void {
  using(openMountPoint(dirname(path), true), (parent) => symlinkAt(target, parent, basename(path)));
}

/** On the host: calls `use` with a name for what is at this real path now, whatever is renamed afterwards. */
export function pinned<T>(real: string, use: (name: string, stats: fs.Stats) => T): T {
  return using(fs.openSync(real, O_PATH), (fd) => {
    const name = `/proc/self/fd/${fd}`;
    if (fs.readlinkSync(name) !== real) throw throughLink(real);
    return use(name, fs.fstatSync(fd));
  });
}
