import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import type { Change } from '../../shared/events.ts';
import { ifPresent } from '../system/files.ts';
import { declare } from '../system/libc.ts';
import { isIntact, locationOf, sameBytes } from './content.ts';
import { type Changes, terminated, withLayers } from './layer.ts';
import type { Layout } from './layout.ts';
import * as trees from './tree.ts';
import { type Delta, type Entry, isFolder, PERMISSIONS, pathIn, type RawPath } from './tree.ts';
import { readView, type View } from './view.ts';

const getAttribute = declare('long lgetxattr(const char *path, const char *name, void *value, size_t size)');
const attribute = Buffer.alloc(4096);

function overlayMark(folder: Buffer, name: 'opaque' | 'redirect'): string | undefined {
  try {
    const length = getAttribute(terminated(folder), `trusted.overlay.${name}`, attribute, attribute.length);
    return attribute.toString('latin1', 0, length);
  } catch (error) {
    if (codeOf(error) === 'ENODATA') return undefined;
    throw error;
  }
}

/** What the overlay showed in the end, worked out from its upper layer without mounting it. */
function readOverlay(work: string, seen: Entry): Entry {
  const merge = (folder: RawPath, lower: Entry | undefined) => {
    const children = new Map(lower?.children);
    for (const name of ifPresent(() => fs.readdirSync(pathIn(work, folder), 'latin1')) ?? []) {
      const path = trees.below(folder, name);
      const stats = ifPresent(() => fs.lstatSync(pathIn(work, path)));
      const entry = stats && trees.entryOf(stats, 'work', path);
      if (entry) children.set(name, entry);
      else children.delete(name);
      if (entry?.kind !== 'folder') continue;
      // A renamed folder says where its content lies: beside it, or at a path from the root.
      const from = overlayMark(pathIn(work, path), 'redirect') ?? name;
      const under = from.startsWith('/') ? trees.find(seen, from.slice(1)) : lower?.children?.get(from);
      entry.children = merge(path, overlayMark(pathIn(work, path), 'opaque') === 'y' ? undefined : under);
    }
    return children;
  };
  return { ...seen, children: merge('', seen) };
}

function readCopy(work: string, seen: Entry, { copies }: View): Entry {
  return trees.scan(work, 'work', (entry) => {
    // A core without root has to be able to read what the task closed to itself.
    const needed = process.geteuid?.() === 0 ? 0 : isFolder(entry) ? 0o500 : 0o400;
    if ((entry.mode & needed) !== needed) {
      entry.mode |= needed;
      fs.chmodSync(pathIn(work, entry.path), entry.mode);
    }
    return !isFolder(entry) && copies.get(entry.path) === entry.stamp ? trees.find(seen, entry.path) : entry;
  });
}

/** What the task has changed so far; undefined if it never started or its files are gone. */
export function findChanges(layout: Layout, realFolder: boolean): Changes | undefined {
  const view = readView(layout);
  if (!view || !fs.existsSync(layout.work)) return undefined;
  const { base, hidden } = view;
  if (view.kind === 'overlay' && fs.readdirSync(layout.work).length === 0) return { base, deltas: [] };
  if (view.kind === 'overlay' && process.geteuid?.() !== 0) throw new Error("Only root can read this task's files.");

  const seen = withLayers(view.tree, layout.tasks, view.layers);
  const now = view.kind === 'overlay' ? readOverlay(layout.work, seen) : readCopy(layout.work, seen, view);
  const alike = (before: Entry, after: Entry) => {
    if (before === after) return true;
    if ((before.mode ^ after.mode) & PERMISSIONS) return false;
    if (isFolder(before)) return true;
    if (before.size !== after.size || !isIntact(before, base)) return false;
    return (
      ifPresent(() => sameBytes(before, locationOf(before, layout, base), locationOf(after, layout, base))) === true
    );
  };
  const skip = (path: RawPath) => hidden.includes(path) || (realFolder && trees.isGit(path));
  return { base, deltas: trees.differences(seen, now, alike, skip) };
}

/** The deltas as people read them. A folder is listed only where nothing in it tells of its change. */
export function listChanges(deltas: Delta[]): Change[] {
  const shown = deltas.filter(({ path }) => !trees.isGit(path));
  const parents = new Set(deltas.map(({ path }) => trees.parentOf(path)));
  return shown.flatMap(({ path, before, after }) => {
    const [was, is] = [before, after].map((entry) => entry && !(isFolder(entry) && parents.has(path)));
    const newMode = before && after && (before.mode ^ after.mode) & PERMISSIONS;
    if (!was && !is && !newMode) return [];
    return { path: trees.toText(path), change: !was === !is ? 'modified' : is ? 'added' : 'deleted' };
  });
}
