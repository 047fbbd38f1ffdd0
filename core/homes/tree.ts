// Lists and fills a home. A task chose every name and link in it, so no link is ever followed. Nothing else changes
// either tree meanwhile: the task is not running, and the stored home is locked.
import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { Refusal } from '../../shared/errors.ts';
import { copyContent, inodeOf, spaceFor } from '../files/copy.ts';
import { allNames, using } from '../system/files.ts';
import { noteEntry } from '../system/job.ts';
import type { Usage } from '../system/own-disk.ts';

/** Well under the kernel's limit, so that a path fits below any box's folder. */
const PATH_BYTES = 2048;
const NAME_BYTES = 255;
/** Copying these at every start would take longer than filling them again. */
const CACHES = ['.cache', '.npm/_cacache'];

/** By path, each folder before what is in it. A path is Latin-1 text, which can stand for any bytes. */
export type Listing = Map<string, fs.Stats>;

export const pathIn = (root: string, path: string): Buffer =>
  Buffer.concat([Buffer.from(root), Buffer.from(`/${path}`, 'latin1')]);

/** The name of a database's journal is made from a file's, and may be longer than any file's can be. */
const statIn = (root: string, path: string) =>
  basename(path).length > NAME_BYTES ? undefined : fs.lstatSync(pathIn(root, path), { throwIfNoEntry: false });

/** Files, folders and links. Sockets and pipes mean nothing to a later task. */
export function list(root: string, leftOut: string[] = []): Listing {
  const listing: Listing = new Map();
  const folders = [''];
  for (const folder of folders) {
    for (const name of allNames(pathIn(root, folder))) {
      const path = folder + name;
      if (CACHES.includes(path) || leftOut.includes(path)) continue;
      if (path.length > PATH_BYTES) throw new Refusal('too_large', `A path in it has over ${PATH_BYTES} bytes.`);
      noteEntry(path.length);
      const stats = fs.lstatSync(pathIn(root, path));
      if (stats.isDirectory()) folders.push(`${path}/`);
      if (stats.isDirectory() || stats.isFile() || stats.isSymbolicLink()) listing.set(path, stats);
    }
  }
  return listing;
}

/** What a copy would take. A file with several names counts once. */
export function usageOf(listing: Listing): Usage {
  const files = new Map([...listing].map(([path, stats]) => [inodeOf(stats) ?? `/${path}`, spaceFor(stats)]));
  return { bytes: [...files.values()].reduce((sum, bytes) => sum + bytes, 0), files: listing.size };
}

/** Gives a maker of copies of the files and links below `from`. It keeps hard links, and no setuid bit. */
export function copierFrom(from: string): (path: string, stats: fs.Stats, to: Buffer) => void {
  const firstCopies = new Map<string | undefined, Buffer>();
  return (path, stats, to) => {
    const [source, inode] = [pathIn(from, path), inodeOf(stats)];
    const first = firstCopies.get(inode);
    if (first) fs.linkSync(first, to);
    else if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source, 'buffer'), to);
    else {
      using(fs.openSync(to, 'wx'), (copy) => {
        using(fs.openSync(source, fs.constants.O_NOFOLLOW), (original) => copyContent(original, copy));
        fs.fchmodSync(copy, (stats.mode & 0o777) | 0o400);
      });
      if (inode) firstCopies.set(inode, to);
    }
  };
}

/** A home that is being filled. */
export class Destination {
  private readonly root: string;
  /** The folders that are known to be real ones, all the way from the root. */
  readonly folders = new Set(['.']);

  constructor(root: string) {
    this.root = root;
  }

  /** What is at this path, unless the way to it leads through a link. */
  find(path: string): fs.Stats | undefined {
    const parent = dirname(path);
    if (!this.folders.has(parent) && !this.find(parent)?.isDirectory()) return undefined;
    this.folders.add(parent);
    return statIn(this.root, path);
  }

  /** Makes this a real folder, in place of whatever else is there or on the way. */
  makeFolder(path: string, mode?: number): Buffer {
    const at = pathIn(this.root, path);
    if (!this.find(path)?.isDirectory()) fs.mkdirSync(this.clear(path), 0o700);
    if (mode !== undefined) fs.chmodSync(at, (mode & 0o777) | 0o700);
    this.folders.add(path);
    return at;
  }

  /** Makes the way to a path, and removes what is there. With `isReplaced`, a file stays for a rename to replace. */
  clear(path: string, isReplaced = false): Buffer {
    if (!this.folders.has(dirname(path))) this.makeFolder(dirname(path));
    const [at, found] = [pathIn(this.root, path), statIn(this.root, path)];
    if (found?.isDirectory()) {
      fs.rmSync(at, { recursive: true });
      for (const folder of this.folders) if (`${folder}/`.startsWith(`${path}/`)) this.folders.delete(folder);
    } else if (found && !isReplaced) fs.unlinkSync(at);
    return at;
  }
}
