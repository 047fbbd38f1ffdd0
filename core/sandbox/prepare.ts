// What a start does on a thread: the task's folders, its mounts and its proxy's socket.
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { Layout } from '../files/layout.ts';
import { makeCopy, makeOverlay, readView, type Source, type View } from '../files/view.ts';
import { isWithin, removeTrees, visit } from '../system/files.ts';
import { declare } from '../system/libc.ts';
import { DIST } from '../system/paths.ts';
import { type DiskUse, measure } from './disk-use.ts';
import { listenOnLoopback, type Port } from './listener.ts';
import { makeFolder, mount, Trees } from './mounts.ts';
import { within } from './namespaces.ts';
import { gatherOverlay } from './overlay.ts';
import { writePrograms } from './programs.ts';
import { assemble, gather, type RootPlan } from './root.ts';

const umask = declare('uint umask(uint mask)');

function makeFolders(layout: Layout): void {
  if (fs.existsSync(layout.discarded)) throw new Error("The task's files were thrown away for their size.");
  // A layer here is what a crash left of a run that was never logged as done.
  // /tmp starts empty because mount points are made in it, which a link from that run could lead astray.
  removeTrees(layout.tmp, layout.scratch, layout.changes, layout.layer, layout.before);
  for (const folder of [layout.home, layout.tmp, layout.scratch])
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Gives a folder and all in it to the task, whose uid may differ from that of its last run. */
function handOver(folder: string, uid: number): void {
  if (fs.statSync(folder).uid === uid) return;
  visit(folder, (path) => fs.lchownSync(path, uid, uid));
  fs.chownSync(folder, uid, uid);
}

/** Readies a task that runs without isolation. */
export function prepareOpen(layout: Layout, source: Source | undefined): Port {
  makeFolders(layout);
  if (!source) fs.mkdirSync(layout.work, { recursive: true });
  else if ((readView(layout) ?? makeCopy(layout, source)).kind === 'overlay') {
    throw new Error('The task began with isolation, and cannot go on without it.');
  }
  writePrograms(layout.scratch, process.execPath, DIST);
  return listenOnLoopback(false);
}

/** Runs `work` in the holder's mount namespace, making files that the task can read. */
function inMounts<T>(holder: number, work: () => T): T {
  return within(holder, 'mnt', () => {
    const mask = umask(0o022);
    try {
      return work();
    } finally {
      umask(mask);
    }
  });
}

/** The working folder as a mount: an overlay where the file systems allow one, and a copy where they do not. */
function openWork(trees: Trees, holder: number, { layout, uid }: RootPlan, source?: Source): [number, View?] {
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

/** Fills the new namespaces of the process `holder`. */
export function prepareConfined(holder: number, plan: RootPlan, source?: Source): Port & DiskUse {
  const { layout, uid } = plan;
  const trees = new Trees();
  try {
    makeFolders(layout);
    handOver(layout.home, uid);
    handOver(layout.tmp, uid);
    const [work, view] = openWork(trees, holder, plan, source);
    const usedBytes = measure(layout, []);
    const steps = gather(trees, plan);
    return within(holder, 'net', () => {
      inMounts(holder, () => {
        const top = makeFolder(join(layout.scratch, 'top'));
        mount('tmpfs', top, 0, 'mode=700');
        assemble(trees, top, steps, work, plan.cwd);
      });
      return { ...listenOnLoopback(true), copiedBytes: view?.copiedBytes ?? 0, usedBytes };
    });
  } finally {
    trees.close();
  }
}
