// The owner may rewrite their history while a task builds on it, and git then deletes the old objects. So a view pins
// them: it has a second name for each of their files, which git never changes, or a copy where that cannot be.
import { hash } from 'node:crypto';
import { reportProgress } from '../../system/job.ts';
import { listAt } from '../content.ts';
import type { Owner } from '../owner.ts';
import { stampOf } from '../tree.ts';
import type { LayerWriter } from './layer-writer.ts';

const FOLDER = /^([0-9a-f]{2}|pack)$/;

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
    // Packs wait for the other objects, and two stores may have the same one.
    if (path === 'pack' || path === folders[done - 1]?.path) writer.helper.finish();
    const [to, before] = [writer.recordFolder(`${name}/${path}`), earlier && `${writer.views}/${earlier}/${path}`];
    writer.helper.do('pinFolder', [{ root, path, reader: owner }, to, before], (copies) => {
      for (const copy of copies) writer.unflushed.addFile(`${name}/${path}/${copy}`);
    });
  }
  return `${writer.store}/${name}`;
}
