// Reading files that others may change meanwhile. Nothing here follows a link.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { KIB } from '../../shared/limits.ts';
import { allNames, ifPresent, using } from '../system/files.ts';
import { stopIfUnread } from '../system/job.ts';
import { O_PATH } from '../system/kernel.ts';
import { mayRead, type Owner } from './owner.ts';
import { type Entry, entryOf, nameOf, parentOf, pathIn, type RawPath } from './tree.ts';

export const CHUNK_BYTES = 256 * KIB;
/** As far as git looks for a zero byte. */
const SNIFFED_BYTES = 8000;
const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

/** A file, link or folder. `root` is a real path. */
export interface Location {
  root: string;
  path: RawPath;
  /** If given, the file counts as missing unless this user may read it. */
  reader?: Owner;
}

const missing = (code: string, why: string) => Object.assign(new Error(`${code}: ${why}`), { code });

/** The name of something in an open folder, which stays right whatever is renamed above it. */
export const nameIn = (folder: number, name: string): Buffer =>
  Buffer.from(`/proc/self/fd/${folder}/${name}`, 'latin1');

/** Calls `use` with a handle on the folder. Throws ELOOP if it, or a folder above it, is a link. */
export function inFolder<T>({ root, path }: Location, use: (fd: number) => T): T {
  const folder = pathIn(root, path);
  return using(fs.openSync(folder, O_PATH | O_DIRECTORY), (fd) => {
    if (!fs.readlinkSync(`/proc/self/fd/${fd}`, 'buffer').equals(folder)) {
      throw missing('ELOOP', 'a folder has been replaced by a link');
    }
    return use(fd);
  });
}

/** Calls `use` with a name for the location that leads through no link, whatever is renamed meanwhile. */
export function reach<T>({ root, path }: Location, use: (name: Buffer) => T): T {
  return inFolder({ root, path: parentOf(path) }, (fd) => use(nameIn(fd, nameOf(path) || '.')));
}

export function statAt(location: Location): fs.Stats | undefined {
  return ifPresent(() => reach(location, (name) => fs.lstatSync(name, { throwIfNoEntry: false })));
}

export function entryAt(location: Location): Entry | undefined {
  const stats = statAt(location);
  return stats && entryOf(stats, 'base', location.path);
}

/** Opens a file or folder by a name from `reach` or `nameIn`, never through a link and never waiting on a pipe. */
export const openName = (name: Buffer): number => fs.openSync(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);

/** Like `openName`, but undefined for what is gone, is no file or folder, or is closed to the reader. */
export function openReadable(name: Buffer, reader: Owner): { fd: number; stats: fs.Stats } | undefined {
  let fd: number | undefined;
  try {
    fd = ifPresent(() => openName(name));
  } catch (error) {
    if (!['EACCES', 'ENXIO'].includes(codeOf(error) ?? '')) throw error;
  }
  if (fd === undefined) return undefined;
  const stats = fs.fstatSync(fd);
  if ((stats.isFile() || stats.isDirectory()) && mayRead(reader, fd, stats)) return { fd, stats };
  fs.closeSync(fd);
  return undefined;
}

export function openAt(location: Location): number {
  const { reader } = location;
  const fd = reach(location, (name) => (reader ? openReadable(name, reader)?.fd : openName(name)));
  if (fd === undefined) throw missing('ENOENT', "a file is gone, or closed to its folder's owner");
  return fd;
}

export function targetAt(location: Location): Buffer {
  return reach(location, (name) => fs.readlinkSync(name, 'buffer'));
}

/** Calls `see` for all that a folder holds, if the folder is there. */
export function listAt(location: Location, see: (name: string, stats: fs.Stats, at: Buffer) => void): void {
  const fd = ifPresent(() => openAt(location));
  if (fd === undefined) return;
  using(fd, () => {
    for (const name of ifPresent(() => allNames(`/proc/self/fd/${fd}`)) ?? []) {
      const at = nameIn(fd, name);
      const stats = fs.lstatSync(at, { throwIfNoEntry: false });
      if (stats) see(name, stats, at);
    }
  });
}

export function chunkOf(fd: number, at: number, end: number): Buffer {
  stopIfUnread();
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at));
  return buffer.subarray(0, fs.readSync(fd, buffer, 0, buffer.length, at));
}

/** Calls `see` with each piece of a link's target, or of a file's first `size` bytes. */
export function readPieces({ kind, size }: Pick<Entry, 'kind' | 'size'>, at: Location, see: (piece: Buffer) => void) {
  if (kind === 'link') return see(targetAt(at));
  using(openAt(at), (fd) => {
    for (let start = 0; start < size; start += CHUNK_BYTES) see(chunkOf(fd, start, size));
  });
}

export function readWhole(entry: Pick<Entry, 'kind' | 'size'>, at: Location): Buffer {
  const pieces: Buffer[] = [];
  readPieces(entry, at, (piece) => pieces.push(piece));
  return Buffer.concat(pieces);
}

/** A small file's text, a character for each byte. Undefined if no such file is there, or it is larger. */
export function textAt(location: Location, maxBytes: number): string | undefined {
  const entry = entryAt(location);
  if (entry?.kind !== 'file' || entry.size > maxBytes) return undefined;
  return ifPresent(() => readWhole(entry, location).toString('latin1'));
}

export function hashOf(entry: Entry, at: Location, algorithm: string, start = ''): string {
  const hash = createHash(algorithm).update(start);
  readPieces(entry, at, (piece) => hash.update(piece));
  return hash.digest('hex');
}

export function sameContent(one: number, other: number): boolean {
  const { size } = fs.fstatSync(one);
  if (fs.fstatSync(other).size !== size) return false;
  for (let at = 0; at < size; at += CHUNK_BYTES)
    if (!chunkOf(one, at, size).equals(chunkOf(other, at, size))) return false;
  return true;
}

/** Compares two files or two links. False if either is gone. */
export function sameBytes(kind: Entry['kind'], one: Location, other: Location): boolean {
  const same = ifPresent(() =>
    kind === 'link'
      ? targetAt(one).equals(targetAt(other))
      : using(openAt(one), (a) => using(openAt(other), (b) => sameContent(a, b))),
  );
  return same === true;
}

export const isBinary = (fd: number): boolean => chunkOf(fd, 0, SNIFFED_BYTES).includes(0);
