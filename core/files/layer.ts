// An ended task's changes, in a form that is the same whichever way they were made.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { ifPresent } from '../system/files.ts';
import { reportProgress } from '../system/job.ts';
import { mark, markDeleted } from './attributes.ts';
import { statAt } from './content.ts';
import { copy, inodeOf, spaceFor } from './copy.ts';
import type { History } from './history/commits.ts';
import type { OwnRepository } from './history/own.ts';
import { type Layout, layoutOf } from './layout.ts';
import type { Restored } from './restored.ts';
import { load } from './stored.ts';
import { type Base, locationOf, type Stores } from './stores.ts';
import { type Delta, type Entry, isFolder, PERMISSIONS, parentOf, pathIn, type RawPath, stack } from './tree.ts';

export interface Changes extends Base {
  /** The path of the base in the tree. */
  prefix?: RawPath;
  /** By path in the tree, with each folder that leads to a change. */
  deltas: Delta[];
  /** The commits that it made, and those of the tasks that it continues. */
  histories?: History[];
  /** The repositories that it made, or committed to in an ignored folder. */
  own?: OwnRepository[];
  /** Sentences about work of the task's that a keep leaves out. */
  leftOut?: string[];
  restored?: Restored;
}

/** Undefined if the task has not been sealed. */
export function readChanges(layout: Layout): Changes | undefined {
  return load<Changes>(layout.changes) ?? load<Changes>(layout.oldChanges, (bytes) => JSON.parse(bytes.toString()));
}

export const isSealed = ({ changes, oldChanges }: Layout): boolean =>
  fs.existsSync(changes) || fs.existsSync(oldChanges);

/** A task that this box has no folder for came with a log from elsewhere, or changed nothing and was pruned. */
const isAbsent = (layer: Layout) => !fs.existsSync(dirname(layer.root));

function deltasOf(layer: Layout): Delta[] {
  const changes = readChanges(layer);
  if (!changes && isAbsent(layer)) return [];
  if (!changes) throw new Error(`The files of task ${layer.id} are missing; undo it to go on without them.`);
  return changes.deltas;
}

/** The tree with the layers of these tasks, newest first, on top. */
export function withLayers(tree: Entry, tasks: string, layers: string[]): Entry {
  return layers.reduceRight((under, id) => stack(under, deltasOf(layoutOf(tasks, id))), tree);
}

export interface Writing {
  /** Whether an entry may become a second name for its source, instead of a copy. */
  shared(entry: Entry): boolean;
  /** Throws unless there is room for so many bytes and files. */
  room(bytes: number, files: number): void;
}

/**
 * Makes `root` hold the new side of the deltas, with its times, holes and hard links. Returns those that it could:
 * the owner may have removed a file that is shared live.
 */
export function writeTree(root: string, deltas: Delta[], stores: Stores, { shared, room }: Writing): Delta[] {
  const inodes = new Map<Entry, string>();
  const sizes = new Map<Entry | string, number>();
  for (const { after } of deltas) {
    const stats = after && !isFolder(after) && !shared(after) && statAt(locationOf(after, stores));
    const inode = stats && inodeOf(stats);
    if (inode) inodes.set(after, `${inode} ${after.mode}`);
    if (stats) sizes.set(inodes.get(after) ?? after, spaceFor(stats));
  }
  room(
    [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0),
    deltas.length,
  );
  fs.mkdirSync(root, { recursive: true });

  const firstNames = new Map<string | undefined, Buffer>();
  const write = (after: Entry, to: Buffer): true => {
    const source = locationOf(after, stores);
    const twin = shared(after) ? pathIn(source.root, source.path) : firstNames.get(inodes.get(after));
    if (twin) fs.linkSync(twin, to);
    else copy(after.kind, source, to, (fd) => fs.fchmodSync(fd, after.mode & PERMISSIONS));
    if (inodes.has(after)) firstNames.set(inodes.get(after), to);
    return true;
  };
  const written = deltas.filter(({ path, after }, index) => {
    reportProgress("Copying the task's files", index, deltas.length);
    if (!after) return true;
    if (isFolder(after)) return fs.mkdirSync(pathIn(root, path)) ?? true;
    if (ifPresent(() => write(after, pathIn(root, path)))) return true;
    if (after.store !== 'base') throw new Error(`A file that the box saved in ${after.store} is missing.`);
    return false;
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
    // Without the `origin` mark, a folder that no other layer has would list its deletion marks as files.
    mark(pathIn(root, parentOf(path)), 'origin');
    if (!fs.existsSync(pathIn(root, path))) markDeleted(pathIn(root, path));
  }
}

/** Readies an ended task's layer for an overlay, once. False if the layer changes nothing. */
export function makeStackable(layer: Layout): boolean {
  if (fs.existsSync(layer.stackable)) return true;
  if (fs.existsSync(layer.blank) || isAbsent(layer)) return false;
  const deltas = deltasOf(layer);
  for (const { path, after } of deltas) {
    // An overlay's layers must belong to root, and a core without root may have written this one.
    if (after) fs.lchownSync(pathIn(layer.layer, path), 0, 0);
  }
  markDeletions(layer.layer, deltas);
  fs.writeFileSync(deltas.length > 0 ? layer.stackable : layer.blank, '');
  return deltas.length > 0;
}
