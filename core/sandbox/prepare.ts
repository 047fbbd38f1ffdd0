// What a start does on a thread: the task's folders, its mounts and its proxy's socket.

import * as fs from 'node:fs';
import { join } from 'node:path';
import type { Layout } from '../files/layout.ts';
import type { Source } from '../files/view.ts';
import { removeTrees } from '../system/files.ts';
import { DIST } from '../system/paths.ts';
import { type DiskUse, measure } from './disk-use.ts';
import { handOver } from './hand-over.ts';
import { inMounts } from './in-mounts.ts';
import { listenOnLoopback, type Port } from './listener.ts';
import { makeFolder, mount, Trees } from './mounts.ts';
import { within } from './namespaces.ts';
import { writePrograms } from './programs.ts';
import { assemble, gather, type RootPlan } from './root.ts';
import { openWork, prepareOpenWork } from './work-folder.ts';

function makeFolders(layout: Layout): void {
  if (fs.existsSync(layout.discarded)) throw new Error("The task's files were thrown away for their size.");
  // A layer here is what a crash left of a run that was never logged as done.
  // /tmp starts empty because mount points are made in it, which a link from that run could lead astray.
  removeTrees(layout.tmp, layout.scratch, layout.changes, layout.layer, layout.before);
  for (const folder of [layout.home, layout.tmp, layout.scratch])
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Readies a task that runs without isolation. */
export function prepareOpen(layout: Layout, source: Source | undefined): Port {
  makeFolders(layout);
  prepareOpenWork(layout, source);
  writePrograms(layout.scratch, process.execPath, DIST);
  return listenOnLoopback(false);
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
