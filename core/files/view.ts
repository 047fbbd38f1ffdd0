import * as fs from 'node:fs';
import { relative } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { bytesIn, isWithin, removeTrees } from '../system/files.ts';
import { flushTrees } from '../system/flush.ts';
import { mountTable } from '../system/mount-table.ts';
import { roomForGiven } from '../system/own-disk.ts';
import { makeStackable, markDeletions, withLayers, writeTree } from './layer.ts';
import { type Layout, layoutOf } from './layout.ts';
import { differences, type Entry, entryOf, pathIn, type RawPath, scan, toRaw } from './tree.ts';

/** An overlay takes 500 lower layers. Older ones than these are merged into one. */
const DIRECT_LAYERS = 400;

/** What a task is to work on. All paths are real. */
export interface Source {
  base: string;
  /** Newest first. */
  layers: string[];
  /** The box's own files, which no task sees. */
  closed: string[];
}

/** What a task saw when it first started, against which its changes are found. */
export interface View {
  kind: 'overlay' | 'copy';
  base: string;
  layers: string[];
  /** The base without the layers. */
  tree: Entry;
  /** Paths of the base that the task neither sees nor may make. */
  hidden: RawPath[];
  /** For a copy: the stamp that each copied file got, and the space that they took. */
  copies: Map<RawPath, string>;
  copiedBytes: number;
}

/** Undefined also if a crash cut its writing short. No step can have been logged by then, so nothing is lost. */
export function readView(layout: Layout): View | undefined {
  try {
    return deserialize(fs.readFileSync(layout.view));
  } catch {
    return undefined;
  }
}

function mayRead(base: string, { kind, path, uid, mode }: Entry): boolean {
  const me = process.geteuid?.();
  if (me === 0 || kind === 'link' || (uid === me && mode & 0o400)) return true;
  try {
    fs.accessSync(pathIn(base, path), fs.constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

function begin(kind: View['kind'], layout: Layout, { base, layers, closed }: Source): View {
  removeTrees(layout.work, layout.under);
  const hidden = closed.filter((path) => isWithin(path, base)).map((path) => toRaw(relative(base, path)));
  const tree = scan(base, 'base', (entry) =>
    hidden.includes(entry.path) || !mayRead(base, entry) ? undefined : entry,
  );
  return { kind, base, layers, tree, hidden, copies: new Map(), copiedBytes: 0 };
}

/** Makes the working folder a copy of the base and the layers. */
export function makeCopy(layout: Layout, source: Source): View {
  const view = begin('copy', layout, source);
  const deltas = differences(undefined, withLayers(view.tree, layout.tasks, view.layers), () => false);
  roomForGiven(
    layout,
    deltas.reduce((bytes, { after }) => bytes + (after?.size ?? 0), 0),
    deltas.length,
  );
  for (const { path } of writeTree(layout.work, { base: view.base, deltas }, layout, () => false)) {
    view.copies.set(path, entryOf(fs.lstatSync(pathIn(layout.work, path)), 'work', path)?.stamp ?? '');
  }
  view.copiedBytes = bytesIn(layout.work);
  // A copy that a power cut left empty would count as the task's change.
  flushTrees(layout.work);
  fs.writeFileSync(layout.view, serialize(view));
  flushTrees(layout.view);
  return view;
}

/** The mount points below the base, where an overlay would show the folder underneath instead. */
function mountsIn(base: string): RawPath[] {
  const prefix = `${toRaw(base)}/`;
  return mountTable('latin1').flatMap(({ point }) => (point.startsWith(prefix) ? point.slice(prefix.length) : []));
}

/**
 * Readies an empty upper layer, and an `under` layer with the oldest of many layers and with copies of what the
 * task could not use where it lies: files of other owners than the base's, and files on other mounts.
 */
export function makeOverlay(layout: Layout, source: Source): View {
  const view = begin('overlay', layout, source);
  const mounts = mountsIn(view.base);
  const usable = ({ uid, path }: Entry) => uid === view.tree.uid && !mounts.some((mount) => isWithin(path, mount));
  const merged = withLayers(view.tree, layout.tasks, view.layers.slice(DIRECT_LAYERS));
  const deltas = differences(view.tree, merged, (before, after) => before === after && usable(before));
  if (deltas.length > 0) {
    for (const id of view.layers.slice(DIRECT_LAYERS)) makeStackable(layoutOf(layout.tasks, id));
    writeTree(layout.under, { base: view.base, deltas }, layout, ({ store }) => store !== 'base');
    markDeletions(layout.under, deltas);
    flushTrees(layout.under);
  }
  fs.mkdirSync(layout.work);
  fs.writeFileSync(layout.view, serialize(view));
  flushTrees(layout.view);
  return view;
}

/** The folders that an overlay stacks on the base, top first. Root owns all that they hold. */
export function lowerLayers(layout: Layout, view: View): string[] {
  const layers = view.layers.slice(0, DIRECT_LAYERS).map((id) => layoutOf(layout.tasks, id));
  return [...layers.filter(makeStackable).map(({ layer }) => layer), ...[layout.under].filter(fs.existsSync)];
}
