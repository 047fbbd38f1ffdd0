// The owner may rewrite their history while a task builds on it, and git then deletes the old objects. So a view pins
// them: it has a second name for each of their files, which git never changes, or a copy where that cannot be.
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { ifPresent, using } from '../../system/files.ts';
import { needMemory, reportProgress } from '../../system/job.ts';
import { declare } from '../../system/libc.ts';
import { ensureRoom } from '../../system/space.ts';
import { listAt, nameIn, openAt, openReadable } from '../content.ts';
import { copyContent, spaceFor } from '../copy.ts';
import type { Owner } from '../owner.ts';
import { stampOf } from '../tree.ts';
import type { LayerWriter } from './layer-writer.ts';

const FOLDER = /^([0-9a-f]{2}|pack)$/;
const FILE = /^([0-9a-f]+|[\w-]+\.(pack|idx|promisor))$/;
/** What a name takes, in memory or in a folder on disk. */
const NAME_BYTES = 300;
const CANNOT_LINK = ['EXDEV', 'EPERM', 'EMLINK', 'ENOTSUP'];

const linkAt = declare('int linkat(int from, const char *name, int to, const char *other, int flags)');

/** The folders of some stores of objects. Packs come last, since git moves the other objects into them. */
export function objectFolders(stores: string[], reader: Owner): { root: string; path: string; stamp: string }[] {
  const folders: ReturnType<typeof objectFolders> = [];
  for (const root of stores) {
    listAt({ root, path: '', reader }, (path, stats) => {
      if (stats.isDirectory() && FOLDER.test(path)) folders.push({ root, path, stamp: stampOf(stats) });
    });
  }
  return folders.sort((one, other) => one.path.localeCompare(other.path, 'en'));
}

/** False if the file has to be copied. */
function linked(from: number, to: number, name: string): boolean {
  try {
    linkAt(from, name, to, name, 0);
  } catch (error) {
    if (CANNOT_LINK.includes(codeOf(error) ?? '')) return false;
    // Git has just packed it, or another store has it too.
    if (!['ENOENT', 'EEXIST'].includes(codeOf(error) ?? '')) throw error;
  }
  return true;
}

/** Returns the names of the copies, which have to be flushed. */
function pinFolder(from: number, to: number, earlier: string | undefined, owner: Owner): string[] {
  const names = fs.readdirSync(`/proc/self/fd/${from}`).filter((name) => FILE.test(name));
  needMemory(names.length * NAME_BYTES);
  ensureRoom(`/proc/self/fd/${to}`, names.length * NAME_BYTES);
  return names.filter((name) => {
    if (linked(from, to, name)) return false;
    const at = nameIn(to, name);
    if (fs.existsSync(at)) return false;
    if (earlier && fs.lstatSync(`${earlier}/${name}`, { throwIfNoEntry: false })?.isFile()) {
      fs.linkSync(`${earlier}/${name}`, at);
      return true;
    }
    const opened = openReadable(nameIn(from, name), owner);
    if (!opened) return false;
    return using(opened.fd, (source) => {
      if (!opened.stats.isFile()) return false;
      ensureRoom(`/proc/self/fd/${to}`, spaceFor(opened.stats), 1);
      using(fs.openSync(at, 'wx'), (copy) => {
        copyContent(source, copy);
        fs.fchmodSync(copy, 0o444);
      });
      return true;
    });
  });
}

/**
 * Gives a store, below the saved views, with the objects that these stores have now. It is the `earlier` one if they
 * are the same, and never holds others: what the owner has purged is not for a later task.
 */
export function pinObjects(stores: string[], owner: Owner, writer: LayerWriter, earlier: string | undefined): string {
  const folders = objectFolders(stores, owner);
  const name = `objects-${hash('sha256', JSON.stringify(folders)).slice(0, 16)}`;
  if (earlier?.endsWith(name)) return earlier;
  writer.recordFolder(name);
  for (const [done, { root, path }] of folders.entries()) {
    reportProgress("Saving the repository's objects", done, folders.length);
    const from = ifPresent(() => openAt({ root, path, reader: owner }));
    if (from === undefined) continue;
    using(from, () =>
      using(fs.openSync(writer.recordFolder(`${name}/${path}`), 'r'), (to) => {
        const copies = pinFolder(from, to, earlier && `${writer.views}/${earlier}/${path}`, owner);
        for (const copy of copies) writer.unflushed.addFile(`${name}/${path}/${copy}`);
      }),
    );
  }
  return `${writer.store}/${name}`;
}
