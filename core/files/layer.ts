import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { ifPresent } from '../system/files.ts';
import { declare } from '../system/libc.ts';
import { ensureRoom } from '../system/space.ts';
import { copy, type Location, locationOf } from './content.ts';
import { type Layout, layoutOf } from './layout.ts';
import { type Delta, type Entry, isFolder, PERMISSIONS, parentOf, pathIn, stack } from './tree.ts';

const mknod = declare('int mknod(const char *path, uint mode, uint64_t device)');
const setAttribute = declare('int lsetxattr(const char *path, const char *name, void *value, size_t size, int flags)');

/** The content of `changes.json`. */
export interface Changes {
  /** The real path of the workspace or folder. */
  base: string;
  deltas: Delta[];
}

export const terminated = (path: Buffer): Buffer => Buffer.concat([path, Buffer.of(0)]);

export function readChanges(layout: Layout): Changes | undefined {
  return ifPresent(() => JSON.parse(fs.readFileSync(layout.changes, 'utf8')));
}

/** A task that this box has no folder for came with a log from elsewhere, and left nothing here. */
const isForeign = (layer: Layout) => !fs.existsSync(dirname(layer.root));

function deltasOf(layer: Layout): Delta[] {
  const changes = readChanges(layer);
  if (!changes && isForeign(layer)) return [];
  if (!changes) throw new Error(`The files of task ${layer.id} are missing; undo it to go on without them.`);
  return changes.deltas;
}

/** The tree with the layers of these tasks, newest first, on top. */
export function withLayers(tree: Entry, tasks: string, layers: string[]): Entry {
  return layers.reduceRight((under, id) => stack(under, deltasOf(layoutOf(tasks, id))), tree);
}

function copyIfPresent(entry: Entry, source: Location, to: Buffer): boolean {
  const copied = ifPresent(() => {
    copy({ ...entry, mode: entry.mode & PERMISSIONS }, source, to);
    return true;
  });
  if (!copied && entry.store !== 'base') throw new Error(`A file of task ${entry.store} is missing.`);
  return copied === true;
}

/**
 * Makes `root` hold the new side of the deltas, and returns those it could: the base's owner may have removed a file
 * meanwhile. An entry for which `shared` holds becomes a second name for its source instead of a copy.
 */
export function writeTree(
  root: string,
  { base, deltas }: Changes,
  layout: Layout,
  shared: (entry: Entry) => boolean,
): Delta[] {
  const copied = deltas.filter(({ after }) => after && !isFolder(after) && !shared(after));
  ensureRoom(
    layout.root,
    copied.reduce((bytes, { after }) => bytes + (after?.size ?? 0), 0),
  );
  fs.mkdirSync(root);
  const written = deltas.filter(({ path, after }) => {
    if (!after) return true;
    const [source, to] = [locationOf(after, layout, base), pathIn(root, path)];
    if (isFolder(after)) fs.mkdirSync(to);
    else if (shared(after)) fs.linkSync(pathIn(source.root, source.path), to);
    else return copyIfPresent(after, source, to);
    return true;
  });
  // Last, because a folder may be read-only.
  for (const { path, after } of written) if (after?.kind === 'folder') fs.chmodSync(pathIn(root, path), after.mode);
  return written;
}

/** Marks the deleted paths in a written tree the way an overlay reads them. Only root can. */
export function markDeletions(root: string, deltas: Delta[]): void {
  const folders = new Set(['', ...deltas.filter(({ after }) => isFolder(after)).map(({ path }) => path)]);
  for (const { path, after } of deltas) {
    if (after || !folders.has(parentOf(path))) continue;
    // Without this, a folder that no other layer has would list its marks as files.
    setAttribute(terminated(pathIn(root, parentOf(path))), 'trusted.overlay.origin', null, 0, 0);
    const mark = pathIn(root, path);
    if (!fs.existsSync(mark)) mknod(terminated(mark), fs.constants.S_IFCHR, 0);
  }
}

/** Readies a done task's layer for an overlay, once. False if the layer changes nothing. */
export function makeStackable(layer: Layout): boolean {
  if (fs.existsSync(layer.stackable)) return true;
  if (fs.existsSync(layer.blank) || isForeign(layer)) return false;
  const deltas = deltasOf(layer);
  for (const { path, after } of deltas) {
    // A core without root may have written it.
    if (after) fs.lchownSync(pathIn(layer.layer, path), 0, 0);
  }
  markDeletions(layer.layer, deltas);
  fs.writeFileSync(deltas.length > 0 ? layer.stackable : layer.blank, '');
  return deltas.length > 0;
}
