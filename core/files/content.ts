import * as fs from 'node:fs';
import { ifPresent, using } from '../system/files.ts';
import { type Layout, layoutOf } from './layout.ts';
import { type Entry, entryOf, nameOf, parentOf, pathIn, type RawPath } from './tree.ts';

const O_PATH = 0o10000000;
const CHUNK_BYTES = 256 * 1024;
const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, COPYFILE_FICLONE } = fs.constants;

/** A file or link. `root` is a real path. */
export interface Location {
  root: string;
  path: RawPath;
}

export interface Owner {
  uid: number;
  gid: number;
}

/**
 * Calls `use` with a name for the location that leads through no link, whatever is renamed meanwhile.
 * Throws ELOOP if one of the folders above the location is a link.
 */
export function reach<T>({ root, path }: Location, use: (name: Buffer) => T): T {
  const folder = parentOf(path) ? pathIn(root, parentOf(path)) : Buffer.from(root);
  return using(fs.openSync(folder, O_PATH | O_DIRECTORY), (fd) => {
    if (!fs.readlinkSync(`/proc/self/fd/${fd}`, 'buffer').equals(folder)) {
      throw Object.assign(new Error('ELOOP: a folder has been replaced by a link'), { code: 'ELOOP' });
    }
    return use(Buffer.from(`/proc/self/fd/${fd}/${nameOf(path)}`, 'latin1'));
  });
}

export function statAt(location: Location): fs.Stats | undefined {
  return ifPresent(() => reach(location, (name) => fs.lstatSync(name)));
}

export function entryAt(location: Location): Entry | undefined {
  const stats = statAt(location);
  return stats && entryOf(stats, 'base', location.path);
}

/** Opens a file or folder, never through a link and never waiting on a pipe. */
export function openAt(location: Location): number {
  return reach(location, (name) => fs.openSync(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
}

export function targetAt(location: Location): Buffer {
  return reach(location, (name) => fs.readlinkSync(name, 'buffer'));
}

/** Where an entry's content lies, for the task with this layout and base. */
export function locationOf({ store, path }: Entry, layout: Layout, base: string): Location {
  if (store === 'base') return { root: base, path };
  return { root: store === 'work' ? layout.work : layoutOf(layout.tasks, store).layer, path };
}

/** Whether the entry's content is still what it was when it was seen. A layer never changes. */
export function isIntact(entry: Entry, base: string): boolean {
  return entry.store !== 'base' || entryAt({ root: base, path: entry.path })?.stamp === entry.stamp;
}

function chunk(fd: number, at: number, size: number): Buffer {
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - at));
  return buffer.subarray(0, fs.readSync(fd, buffer, 0, buffer.length, at));
}

/** Compares two files of one size, or two links. */
export function sameBytes({ kind, size }: Entry, one: Location, other: Location): boolean {
  if (kind === 'link') return targetAt(one).equals(targetAt(other));
  return using(openAt(one), (a) =>
    using(openAt(other), (b) => {
      for (let at = 0; at < size; at += CHUNK_BYTES) if (!chunk(a, at, size).equals(chunk(b, at, size))) return false;
      return true;
    }),
  );
}

/** Makes a new file or link with the entry's mode and the source's content and times. */
export function copy({ kind, mode }: Entry, source: Location, to: Buffer, owner?: Owner): void {
  if (kind === 'link') {
    fs.symlinkSync(targetAt(source), to);
    if (owner) fs.lchownSync(to, owner.uid, owner.gid);
    return;
  }
  using(openAt(source), (from) =>
    using(fs.openSync(to, 'wx', 0o600), (fd) => {
      const { atimeMs, mtimeMs, size } = fs.fstatSync(from);
      // copyFile truncates first, and ext4 answers that by writing the file out as it is closed.
      if (size <= CHUNK_BYTES) fs.writeFileSync(fd, chunk(from, 0, size));
      else fs.copyFileSync(`/proc/self/fd/${from}`, `/proc/self/fd/${fd}`, COPYFILE_FICLONE);
      if (owner) fs.fchownSync(fd, owner.uid, owner.gid);
      fs.fchmodSync(fd, mode);
      fs.futimesSync(fd, atimeMs / 1000, mtimeMs / 1000);
    }),
  );
}
