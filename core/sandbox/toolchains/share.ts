// Shows a task its toolchains, without their keys. One that it has no right to is left out instead of refused,
// since most come from a PATH and the task may never use them.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { asUser } from '../../files/owner.ts';
import { mayBeGiven } from '../../files/way.ts';
import { isWithin, using } from '../../system/files.ts';
import { O_PATH } from '../../system/kernel.ts';
import { INSIDE } from '../inside.ts';
import { makeLink, pinned } from '../mount-point.ts';
import { attach, READ_ONLY, share, type Trees, withScratch } from '../mounts.ts';
import { SAME_IDS, swapping } from '../namespaces.ts';
import type { RootPlan, Step } from '../root.ts';
import { NO_UID } from '../types.ts';
import { FixedCopies } from './fixed-copy.ts';
import { ifVisible } from './kinds.ts';
import { isPublicToolchain } from './public.ts';

/** The parts stand here with their keys, until the copies are made. No process of the task runs yet. */
const STAGE = join(INSIDE.root, 'stage');

function treeOf(trees: Trees, real: string, { uid, launcherUid }: RootPlan): number | undefined {
  return pinned(real, (name, stats) => {
    if (!stats.isFile() && !stats.isDirectory()) return undefined;
    if (mayBeGiven(real, stats, launcherUid)) return share(trees, name, swapping(stats.uid, uid)).tree;
    if (launcherUid === NO_UID || !isPublicToolchain(real, stats)) return undefined;
    // Root's files stay root's, so the task reads what any user may. Without an id map, sockets would be open too.
    const { tree, mapped } = share(trees, name, SAME_IDS);
    return mapped ? tree : undefined;
  });
}

function placeParts(trees: Trees, parts: { real: string; tree: number }[], uid: number): void {
  const copies = new FixedCopies();
  using(fs.openSync(STAGE, O_PATH), (stage) => {
    for (const [index, { real, tree }] of parts.entries()) {
      const [name, copy] = [`part-${index}`, join(STAGE, `copy-${index}`)];
      attach(tree, join(STAGE, name));
      asUser(uid, [uid], () => copies.make(stage, name, real, copy));
      attach(trees.copy(copy, READ_ONLY), real);
    }
  });
}

export function toolchainSteps(trees: Trees, plan: RootPlan): Step[] {
  const parts = [...new Set(plan.toolchains.map(({ real }) => real))].flatMap((real) => {
    const tree = ifVisible(() => treeOf(trees, real, plan));
    return tree === undefined ? [] : { real, tree };
  });
  if (parts.length === 0) return [];
  const given = new Set(parts.map(({ real }) => real));
  // A mount is put over these, so they need no search.
  const searched = parts.filter(({ real }) => !plan.mounts.some((mount) => isWithin(real, mount.real)));
  const place = () => {
    withScratch(STAGE, plan.uid, () => placeParts(trees, searched, plan.uid));
    const links = plan.toolchains
      .filter(({ path, real }) => path !== real && given.has(real))
      .sort((one, other) => one.path.length - other.path.length);
    for (const { path, real } of links) if (!ifVisible(() => fs.lstatSync(path))) makeLink(real, path);
  };
  return [place];
}
