// What a start does on a thread: the task's folders and its mounts. An earlier task decides how many files it is given,
// so this may start again in a process of its own, as it would after a crash.

import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import type { Layout } from '../files/layout.ts';
import { inherit, type Source } from '../files/view/working.ts';
import { type LastingHome, loadHome } from '../homes/load.ts';
import { removeTrees } from '../system/files.ts';
import { cannotStartAgain } from '../system/job.ts';
import { DIST } from '../system/paths.ts';
import { type AwaitedPid, waitForPid } from './awaited-pid.ts';
import { type OpenedDisk, withDisk } from './disk/open.ts';
import { handOver } from './hand-over.ts';
import { inMounts } from './in-mounts.ts';
import { makeFolder, mount, Trees } from './mounts.ts';
import { within } from './namespaces.ts';
import { writePrograms } from './programs.ts';
import { assemble, gather, type RootPlan } from './root.ts';
import { openWork, prepareOpenWork } from './work-folder.ts';

function clearEarlierRun(layout: Layout): void {
  if (fs.existsSync(layout.discarded)) throw new Error("The task's files were thrown away for their size.");
  // A layer here is what a crash left of a run that was never logged as done.
  removeTrees(layout.scratch, layout.changes, layout.layer, layout.before);
  fs.mkdirSync(layout.scratch, { recursive: true, mode: 0o700 });
}

function makeFolders(layout: Layout): void {
  // /tmp starts empty because mount points are made in it, which a link from an earlier run could lead astray.
  removeTrees(layout.tmp, layout.overlay);
  for (const folder of [layout.home, layout.tmp]) fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Readies a task that runs without isolation. Returns where it starts. */
export function prepareOpen(layout: Layout, source: Source | undefined, home?: LastingHome): string {
  if (fs.existsSync(layout.image)) throw new Error('The task began with isolation, and cannot go on without it.');
  clearEarlierRun(layout);
  makeFolders(layout);
  const cwd = prepareOpenWork(layout, source);
  if (home) loadHome(layout, home);
  writePrograms(layout.scratch, process.execPath, DIST);
  return cwd;
}

/** No process of the task is alive, so whatever it left under these names stays removed. */
function writeHomeFiles({ layout, uid, homeFiles = {} }: RootPlan): void {
  for (const [name, content] of Object.entries(homeFiles)) {
    const path = join(layout.home, basename(name));
    const left = fs.lstatSync(path, { throwIfNoEntry: false });
    if (left?.isDirectory()) removeTrees(path);
    else if (left) fs.unlinkSync(path);
    fs.writeFileSync(path, content, { flag: 'wx', mode: 0o600 });
    fs.chownSync(path, uid, uid);
  }
}

type Plan = RootPlan & { home?: LastingHome; blank?: string };

function buildRoot(holder: number, plan: Plan, source?: Source): void {
  const { layout, uid } = plan;
  const trees = new Trees();
  try {
    makeFolders(layout);
    inherit(layout, !source);
    handOver(layout.home, uid);
    handOver(layout.tmp, uid);
    if (plan.home) loadHome(layout, plan.home, uid, Object.keys(plan.homeFiles ?? {}));
    writeHomeFiles(plan);
    const work = openWork(trees, holder, plan, source);
    const steps = gather(trees, plan);
    cannotStartAgain();
    within(holder, 'net', () =>
      inMounts(holder, () => {
        const top = makeFolder(join(layout.scratch, 'top'));
        mount('tmpfs', top, 0, 'mode=700');
        assemble(trees, top, [...steps, ...work]);
      }),
    );
  } finally {
    trees.close();
  }
}

/** Makes the task's disk, and then fills the new namespaces of the process `holder`, which starts meanwhile. */
export function prepareConfined(holder: AwaitedPid, plan: Plan, diskBytes: number, source?: Source): OpenedDisk {
  clearEarlierRun(plan.layout);
  return withDisk(plan.layout, diskBytes, () => buildRoot(waitForPid(holder), plan, source), plan.blank);
}
