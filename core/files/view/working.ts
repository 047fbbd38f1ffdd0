// Makes a task's working folder from its view. All of this runs on the task's disk.
import * as fs from 'node:fs';
import { ifPresent, removeTrees } from '../../system/files.ts';
import { flushTrees } from '../../system/flush.ts';
import { noteEntry } from '../../system/job.ts';
import { onDisk, roomForGiven } from '../../system/own-disk.ts';
import { ensureRoom } from '../../system/space.ts';
import { setDefaultAcl } from '../attributes.ts';
import { listAt, statAt } from '../content.ts';
import { makeStackable, markDeletions, withLayers, writeTree } from '../layer.ts';
import { type Layout, layoutOf, TOP } from '../layout.ts';
import { isRoot } from '../owner.ts';
import { assertPresent } from '../presence.ts';
import { save } from '../stored.ts';
import { savedLayer } from '../stores.ts';
import { below, type Children, differences, type Entry, entryOf, isFolder, pathIn, stampOf } from '../tree.ts';
import { baseTree, readView, storesOf, type View } from './view.ts';

/** An overlay takes 500 lower layers, those of a saved view among them. Older ones than these are merged into one. */
const DIRECT_LAYERS = 400;

/** What the sandbox knows of a task's folder or workspace when it starts the task. */
export interface Source {
  /** The workspace's done tasks, newest first. */
  layers: string[];
}

/** The view of a task that is about to start, for the first time or again. */
export function viewToStart(layout: Layout, { layers }: Source): View {
  const view = readView(layout);
  if (!view) throw new Error("The task's view of its folder is missing.");
  // This is what a crash left of a run that was never logged as ended.
  fs.rmSync(layout.oldChanges, { force: true });
  if (view.kind) return view;
  // A task that continued a failed one brings that one's changes with it.
  const withEarlier = (id: string) => {
    const layer = layoutOf(layout.tasks, id);
    return [id, ...(fs.existsSync(layer.continues) ? (readView(layer)?.earlier?.toReversed() ?? []) : [])];
  };
  return { ...view, layers: [...new Set([...view.layers, ...layers.flatMap(withEarlier)])] };
}

const given = (layout: Layout) => ({
  shared: () => false,
  room: (bytes: number, files: number) => roomForGiven(layout, bytes, files),
});

/** Makes the working folder a copy of the view and the layers, unless it is one already. */
export function makeCopy(layout: Layout, start: View): View {
  if (start.kind === 'copy' && (!start.saved || fs.existsSync(layout.copied))) return start;
  const view: View = { ...start, kind: 'copy', copies: new Map() };
  removeTrees(layout.work, layout.under);
  const deltas = differences(undefined, withLayers(baseTree(layout, view), layout.tasks, view.layers));
  for (const { path, after } of writeTree(layout.work, deltas, storesOf(layout, view), given(layout))) {
    if (isFolder(after) && after?.store.includes('/')) setDefaultAcl(pathIn(layout.work, path), after.stamp);
    view.copies.set(path, '');
  }
  for (const path of view.copies.keys()) view.copies.set(path, stampOf(fs.lstatSync(pathIn(layout.work, path))));
  // A copy that a power cut left empty would count as the task's change.
  flushTrees(layout.work);
  save(layout.view, view);
  fs.writeFileSync(layout.copied, '');
  flushTrees(layout.copied);
  return view;
}

/** Readies an empty upper layer, and an `under` layer with the oldest of very many layers. The view is not saved. */
export function makeOverlay(layout: Layout, start: View): View {
  const view: View = { ...start, kind: 'overlay' };
  const stores = storesOf(layout, view);
  if (fs.existsSync(stores.work) && start.kind) return view;
  const tree = baseTree(layout, view);
  const oldest = view.layers.slice(DIRECT_LAYERS);
  removeTrees(layout.work, layout.under);
  if (oldest.length > 0) {
    const deltas = differences(tree, withLayers(tree, layout.tasks, oldest));
    for (const id of oldest) makeStackable(layoutOf(layout.tasks, id));
    const room = (bytes: number, files: number) => ensureRoom(layout.root, bytes, files);
    writeTree(`${layout.under}/${TOP}`, deltas, stores, { shared: () => true, room });
    markDeletions(`${layout.under}/${TOP}`, deltas);
    flushTrees(layout.under);
  }
  fs.mkdirSync(stores.work, { recursive: true });
  setDefaultAcl(Buffer.from(stores.work), tree.stamp);
  fs.chmodSync(stores.work, tree.mode | 0o700);
  flushTrees(layout.work);
  return view;
}

/** The box's folders that an overlay stacks, top first. Root owns all that they hold. */
export function lowerLayers(layout: Layout, { layers, saved }: View): string[] {
  const tasks = layers
    .slice(0, DIRECT_LAYERS)
    .map((id) => layoutOf(layout.tasks, id))
    .filter(makeStackable);
  const under = [layout.under].filter(fs.existsSync);
  if (!saved) return [...tasks.map(({ layer }) => layer), ...under];
  const views = saved.layers.map((layer) => savedLayer(layout, `${saved.key}/${layer}`).slice(0, -TOP.length - 1));
  return [...tasks.map(({ root }) => root), ...under, ...views];
}

function copyFolder(from: string, to: string, layout: Layout): void {
  const read = (path: string): Children => {
    const children: Children = new Map();
    listAt({ root: from, path }, (name, stats, at) => {
      noteEntry(path.length + name.length);
      const entry = entryOf(stats, 'work', below(path, name));
      if (entry && !isRoot() && entry.kind !== 'link') fs.chmodSync(at, entry.mode | (isFolder(entry) ? 0o500 : 0o400));
      if (entry) children.set(name, isFolder(entry) ? { ...entry, children: read(entry.path) } : entry);
    });
    return children;
  };
  const tree = { ...(entryOf(fs.statSync(from), 'work', '') as Entry), children: read('') };
  removeTrees(to);
  writeTree(to, differences(undefined, tree), { layout, base: '', work: from }, given(layout));
  flushTrees(to);
}

/** Copies the home of the task that this one continues, once; also its working folder, if it had no other. */
export function inherit(layout: Layout, withWork: boolean): void {
  const id = ifPresent(() => fs.readFileSync(layout.continues, 'utf8'));
  if (id === undefined || fs.existsSync(layout.inherited)) return;
  const earlier = layoutOf(layout.tasks, id);
  assertPresent(earlier);
  onDisk(earlier, () => {
    for (const name of withWork ? (['home', 'work'] as const) : (['home'] as const)) {
      if (statAt({ root: earlier[name], path: '' })) copyFolder(earlier[name], layout[name], layout);
    }
  });
  fs.writeFileSync(layout.inherited, '');
  flushTrees(layout.inherited);
}
