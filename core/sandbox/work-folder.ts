import * as fs from 'node:fs';
import { join } from 'node:path';
import type { Layout } from '../files/layout.ts';
import { makeCopy, makeOverlay, readView, type Source, type View } from '../files/view.ts';
import { isWithin } from '../system/files.ts';
import { handOver } from './hand-over.ts';
import { inMounts } from './in-mounts.ts';
import { mount, type Trees } from './mounts.ts';
import { gatherOverlay } from './overlay.ts';
import type { RootPlan } from './root.ts';

/** The working folder of a task that runs without isolation. */
export function prepareOpenWork(layout: Layout, source: Source | undefined): void {
  if (!source) fs.mkdirSync(layout.work, { recursive: true });
  else if ((readView(layout) ?? makeCopy(layout, source)).kind === 'overlay') {
    throw new Error('The task began with isolation, and cannot go on without it.');
  }
}

/** The working folder as a mount: an overlay where the file systems allow one, and a copy where they do not. */
export function openWork(trees: Trees, holder: number, { layout, uid }: RootPlan, source?: Source): [number, View?] {
  const plain = (view?: View): [number, View?] => {
    fs.mkdirSync(layout.work, { recursive: true });
    handOver(layout.work, uid);
    return [trees.copy(layout.work), view];
  };
  if (!source) return plain();
  const earlier = readView(layout);
  if (earlier?.kind === 'copy') return plain(earlier);
  // An overlay would show the box's own files, and cannot have its upper layer inside a lower one.
  if (!earlier && source.closed.some((path) => isWithin(path, source.base))) return plain(makeCopy(layout, source));

  const view = earlier ?? makeOverlay(layout, source);
  handOver(layout.work, uid);
  try {
    const mountOverlay = gatherOverlay(trees, layout, view, uid);
    return inMounts(holder, () => {
      const stage = join(layout.scratch, 'stage');
      mount('tmpfs', stage, 0, 'mode=700');
      return [trees.copy(mountOverlay(stage)), view];
    });
  } catch (error) {
    if (earlier) throw error;
    fs.rmSync(layout.view);
    return plain(makeCopy(layout, source));
  }
}
