// Shows a task its toolchains. They are mounts with their credential files covered, and one that cannot be given is
// left out instead of refused, since most come from a PATH and the task may never use them.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { mayBeGiven } from '../../files/way.ts';
import { INSIDE } from '../inside.ts';
import { makeLink, pinned } from '../mount-point.ts';
import { attach, READ_ONLY, share, type Trees } from '../mounts.ts';
import { SAME_IDS, swapping } from '../namespaces.ts';
import type { RootPlan, Step } from '../root.ts';
import { NO_UID } from '../types.ts';
import { credentialsIn } from './credentials.ts';
import { ifVisible } from './kinds.ts';
import { isPublicToolchain } from './public.ts';

const BLANK = { file: join(INSIDE.root, 'blank-file'), folder: join(INSIDE.root, 'blank-folder') };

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

/** An empty file reads as no settings, where a closed one would stop npm or pip. */
function cover(trees: Trees, path: string): void {
  const isFolder = fs.lstatSync(path).isDirectory();
  if (isFolder) fs.mkdirSync(BLANK.folder, { recursive: true });
  else fs.writeFileSync(BLANK.file, '');
  attach(trees.copy(isFolder ? BLANK.folder : BLANK.file, READ_ONLY), path);
}

export function toolchainSteps(trees: Trees, plan: RootPlan): Step[] {
  const attaching: Step[] = [];
  const given = new Set<string>();
  for (const real of new Set(plan.toolchains.map(({ real }) => real))) {
    const tree = ifVisible(() => treeOf(trees, real, plan));
    const credentials = tree === undefined ? undefined : credentialsIn(real);
    if (tree === undefined || credentials === undefined) continue;
    given.add(real);
    attaching.push(() => {
      attach(tree, real);
      // On the host, root may see files that it does not through the mount.
      for (const path of credentials) ifVisible(() => cover(trees, path));
    });
  }
  const links = plan.toolchains
    .filter(({ path, real }) => path !== real && given.has(real))
    .sort((one, other) => one.path.length - other.path.length);
  const linking = links.map(({ path, real }) => () => {
    if (!ifVisible(() => fs.lstatSync(path))) makeLink(real, path);
  });
  return [...attaching, ...linking];
}
