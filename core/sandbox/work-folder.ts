import * as fs from 'node:fs';
import { join } from 'node:path';
import { inFolder, statAt } from '../files/content.ts';
import { objectsInside } from '../files/git/repository.ts';
import type { Layout } from '../files/layout.ts';
import { save } from '../files/stored.ts';
import { toText } from '../files/tree.ts';
import { prefixOf, type View } from '../files/view/view.ts';
import { inherit, makeCopy, makeOverlay, type Source, viewToStart } from '../files/view/working.ts';
import { ifPresent, isWithin } from '../system/files.ts';
import { handOver } from './hand-over.ts';
import { inMounts } from './in-mounts.ts';
import { attach, mount, READ_ONLY, share, type Trees } from './mounts.ts';
import { swapping } from './namespaces.ts';
import { gatherOverlay } from './overlay.ts';
import type { RootPlan, Step } from './root.ts';

/** Makes the home and the working folder of a task that runs without isolation. Returns where it starts. */
export function prepareOpenWork(layout: Layout, source: Source | undefined): string {
  inherit(layout, !source);
  if (!source) fs.mkdirSync(layout.work, { recursive: true });
  const view = source && viewToStart(layout, source);
  if (view?.kind === 'overlay') throw new Error('The task began with isolation, and cannot go on without it.');
  return join(layout.work, toText(prefixOf(view && makeCopy(layout, view))));
}

/** The owner's objects, which the task's repositories borrow. */
function objectStores(trees: Trees, { saved, base }: View, uid: number): Step[] {
  const stores = new Set(saved?.repositories.flatMap(({ objects }) => objects));
  return [...stores].flatMap((store) => {
    const place = (fd: number): Step => {
      if (fs.fstatSync(fd).uid !== saved?.owner.uid && !isWithin(store, base))
        throw new Error(`${store} has changed hands since the task was created.`);
      const { tree } = share(trees, `/proc/self/fd/${fd}`, swapping(saved?.owner.uid ?? 0, uid));
      const hasAlternates = statAt({ root: store, path: 'info/alternates' });
      return () => {
        attach(tree, objectsInside(store));
        // `info/alternates` names paths on the host, and the task finds those stores elsewhere, so it is covered.
        if (hasAlternates) mount('tmpfs', join(objectsInside(store), 'info'), READ_ONLY, 'mode=555');
      };
    };
    return ifPresent(() => inFolder({ root: store, path: '' }, place)) ?? [];
  });
}

/** The objects that the owner's repositories had when the view was taken. */
function pinnedStores(trees: Trees, { views }: Layout, { saved }: View, uid: number): Step[] {
  return [...new Set(saved?.repositories.map(({ pinned }) => pinned))].map((store) => {
    const { tree } = share(trees, `${views}/${store}`, swapping(saved?.owner.uid ?? 0, uid));
    return () => attach(tree, objectsInside(store));
  });
}

/** The working folder from a task's tree and, for a subfolder, the `.git` at its repository's top. */
function mountsOf(trees: Trees, tree: string, view: View | undefined, cwd: string): Step[] {
  const prefix = prefixOf(view);
  // The task may have written anything here in an earlier run, but not above its own folder.
  const work = trees.copy(join(tree, toText(prefix)));
  const steps = [() => attach(work, cwd)];
  if (prefix === '' || !fs.existsSync(join(tree, '.git'))) return steps;
  const git = trees.copy(join(tree, '.git'));
  return [...steps, () => attach(git, join(cwd, prefix.replace(/[^/]+/g, '..'), '.git'))];
}

/** The steps that mount the working folder: an overlay where the file systems allow one, and a copy where they do not. */
export function openWork(trees: Trees, holder: number, { layout, uid, cwd }: RootPlan, source?: Source): Step[] {
  const plain = (view?: View) => {
    fs.mkdirSync(layout.work, { recursive: true });
    handOver(layout.work, uid);
    return mountsOf(trees, layout.work, view, cwd);
  };
  const stacked = (view: View) => {
    handOver(layout.work, uid);
    const mountOverlay = gatherOverlay(trees, layout, view, uid);
    return inMounts(holder, () => {
      const stage = join(layout.scratch, 'stage');
      mount('tmpfs', stage, 0, 'mode=700');
      return mountsOf(trees, mountOverlay(stage), view, cwd);
    });
  };
  if (!source) return plain();
  const start = viewToStart(layout, source);
  const stores = [...objectStores(trees, start, uid), ...pinnedStores(trees, layout, start, uid)];
  if (start.kind === 'copy' || start.saved?.stackable === false) return [...stores, ...plain(makeCopy(layout, start))];
  let [view, steps]: [View, Step[]] = [start, []];
  try {
    view = makeOverlay(layout, start);
    steps = stacked(view);
  } catch (error) {
    if (start.kind) throw error;
    return [...stores, ...plain(makeCopy(layout, start))];
  }
  // The view is saved as an overlay only once that has been mounted. Otherwise a start that falls back to a copy, and
  // has to try again on a larger disk or in a process of its own, would find an overlay recorded.
  if (!start.kind) save(layout.view, view);
  return [...stores, ...steps];
}
