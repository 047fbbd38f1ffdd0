import * as fs from 'node:fs';
import { codeOf, Refusal } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { needMemory } from './job.ts';
import { syncfsBlocking } from './libc.ts';
import { spawnSilent, waitFor } from './spawn.ts';

/** What even an empty file is charged, so that millions of them count for something. */
const ENTRY_BYTES = 512;
const MAX_DEPTH = 1000;
const NAMES_AT_ONCE = 256;
/** A folder's own size follows the length of its names. */
const [LARGE_FOLDER_BYTES, NAMES_TIMES_FOLDER] = [MIB, 4];

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW } = fs.constants;

export const isWithin = (path: string, folder: string): boolean =>
  folder === '/' || path === folder || path.startsWith(`${folder}/`);

export function using<T>(fd: number, use: (fd: number) => T): T {
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** Undefined where `look` finds its path gone, or no longer what it was. */
export function ifPresent<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Undefined if the system refuses, for whatever reason. For a look that only informs a guess. */
export function ifPossible<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    return undefined;
  }
}

/** Returns once the whole file system that holds the folder is on disk. */
export function flush(folder: string | Buffer): void {
  using(fs.openSync(folder, O_RDONLY | O_DIRECTORY), syncfsBlocking);
}

/** Removes trees of any depth, which `fs.rm` cannot, and read-only folders too. It follows no link. */
export function removeTrees(...paths: string[]): void {
  const present = paths.filter((path) => ifPresent(() => fs.lstatSync(path)));
  if (present.length === 0) return;
  const script = 'rm -rf -- "$@" || { chmod -R u+rwx -- "$@"; rm -rf -- "$@"; }';
  const pid = spawnSilent(['/bin/sh', '-c', script, 'sh', ...present], { env: {}, ownSession: false });
  if (waitFor(pid).code !== 0) throw new Error(`${present.join(', ')} could not be removed.`);
}

/** The names in a folder that may hold millions, in no order, with a character for each byte. None if it is gone. */
export function* eachName(folder: string | Buffer): Generator<string> {
  // As bytes, since Node looks a name up again on a file system that lists no types. Its typings lack this encoding.
  const options = { encoding: 'buffer' as BufferEncoding, bufferSize: NAMES_AT_ONCE };
  const listing = ifPresent(() => fs.opendirSync(folder, options));
  if (!listing) return;
  try {
    for (let entry = listing.readSync(); entry; entry = listing.readSync())
      yield Buffer.from(entry.name).toString('latin1');
  } finally {
    listing.closeSync();
  }
}

export function isEmpty(folder: string): boolean {
  const [first] = eachName(folder);
  return first === undefined;
}

/** As `eachName`, but sorted and all at once, so a job may have to leave the core for them. */
export function allNames(folder: string | Buffer): string[] {
  const { size } = fs.statSync(folder);
  if (size > LARGE_FOLDER_BYTES) needMemory(NAMES_TIMES_FOLDER * size);
  return fs.readdirSync(folder, 'latin1');
}

/** Visits everything below a folder, which may be changing meanwhile. It follows no link, at any length of path. */
export function visit(folder: string | Buffer, see: (path: Buffer, stats: fs.Stats) => void, depth = 0): void {
  if (depth > MAX_DEPTH) throw new Refusal('too_large', `The task nested folders more than ${MAX_DEPTH} deep.`);
  const fd = ifPresent(() => fs.openSync(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  if (fd === undefined) return;
  using(fd, () => {
    for (const name of eachName(`/proc/self/fd/${fd}`)) {
      const path = Buffer.from(`/proc/self/fd/${fd}/${name}`, 'latin1');
      const stats = fs.lstatSync(path, { throwIfNoEntry: false });
      if (stats) see(path, stats);
      if (stats?.isDirectory()) visit(path, see, depth + 1);
    }
  });
}

/** The space that the folders' contents take. A file with several names counts once. */
export function bytesIn(...folders: string[]): number {
  const linked = new Set<number>();
  let bytes = 0;
  for (const folder of folders) {
    visit(folder, (_, { blocks, ino, nlink }) => {
      bytes += linked.has(ino) ? ENTRY_BYTES : Math.max(blocks * 512, ENTRY_BYTES);
      if (nlink > 1) linked.add(ino);
    });
  }
  return bytes;
}
