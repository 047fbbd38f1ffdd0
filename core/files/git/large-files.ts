// Git LFS keeps a file's content outside the commits, so a task's branches are whole only with these objects.
import * as fs from 'node:fs';
import { GIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { hashOf, type Location, openAt, reach, statAt } from '../content.ts';
import { copyContent } from '../copy.ts';
import { asOwner, type Owner } from '../owner.ts';
import { locationOf, type Stores } from '../stores.ts';
import { differences, type Entry, find, nameOf, parentOf, type RawPath } from '../tree.ts';
import { flushAt } from '../unflushed.ts';

const LARGE_FILES = 'lfs/objects';
/** An object is hashed before it is added, and a file of holes costs a task nothing. */
const LARGE_FILE_BYTES = 16 * GIB;

/** One object of the task's. Its name is the SHA-256 of its content. */
export interface LargeFile {
  entry: Entry;
  at: Location;
}

export function largeFilesIn(gitDir: Entry | undefined, stores: Stores): LargeFile[] {
  return differences(undefined, find(gitDir, LARGE_FILES)).flatMap(({ path, after }) =>
    after?.kind === 'file' && after.size <= LARGE_FILE_BYTES && /^[0-9a-f]{64}$/.test(nameOf(path))
      ? { entry: after, at: locationOf(after, stores) }
      : [],
  );
}

export const placeOf = (hash: string): RawPath => `${LARGE_FILES}/${hash.slice(0, 2)}/${hash.slice(2, 4)}/${hash}`;

/** Adds those that the repository lacks, as its owner. One whose content does not match its name is no object. */
export function addLargeFiles(root: string, owner: Owner, files: LargeFile[]): void {
  const write = <T>(path: RawPath, act: (name: Buffer) => T) =>
    reach({ root, path }, (name) => asOwner(owner, () => act(name)));
  const folders: RawPath[] = [];
  const makeFolder = (path: RawPath) => {
    if (path === '' || statAt({ root, path })) return;
    makeFolder(parentOf(path));
    write(path, (name) => fs.mkdirSync(name, 0o755));
    folders.push(parentOf(path));
  };
  for (const { entry, at } of files) {
    const hash = nameOf(at.path);
    const path = placeOf(hash);
    if (statAt({ root, path }) || hashOf(entry, at, 'sha256') !== hash) continue;
    makeFolder(parentOf(path));
    const partial = `${path}.part`;
    write(partial, (name) => fs.rmSync(name, { force: true }));
    using(
      write(partial, (name) => fs.openSync(name, 'wx', 0o644)),
      (to) => {
        using(openAt(at), (from) => copyContent(from, to));
        fs.fsyncSync(to);
      },
    );
    reach({ root, path: partial }, (from) => write(path, (to) => fs.renameSync(from, to)));
    folders.push(parentOf(path));
  }
  flushAt(root, folders);
}
