// Shows a task its toolchains. They are mounts with their keys covered, and one that cannot be given is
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
import { type CleanedScript, ScriptSearch } from './script-keys.ts';

const BLANK = { file: join(INSIDE.root, 'blank-file'), folder: join(INSIDE.root, 'blank-folder') };

interface Part {
  tree: number;
  scripts: CleanedScript[];
  /** Whose files the task reads as its own. */
  owner?: number;
}

function partAt(trees: Trees, real: string, { uid, launcherUid }: RootPlan, search: ScriptSearch): Part | undefined {
  return pinned(real, (name, stats) => {
    if (!stats.isFile() && !stats.isDirectory()) return undefined;
    const part = (tree: number, owner?: number) => {
      const scripts = search.in(real, name, stats);
      return scripts && { tree, owner, scripts };
    };
    if (mayBeGiven(real, stats, launcherUid)) return part(share(trees, name, swapping(stats.uid, uid)).tree, stats.uid);
    if (launcherUid === NO_UID || !isPublicToolchain(real, stats)) return undefined;
    // Root's files stay root's, so the task reads what any user may. Without an id map, sockets would be open too.
    const { tree, mapped } = share(trees, name, SAME_IDS);
    return mapped ? part(tree) : undefined;
  });
}

/** The copy gives the task no right that the script did not. */
function coverScript(trees: Trees, real: string, { name, stats, text }: CleanedScript, owner?: number): void {
  const copy = join(fs.mkdtempSync(join(INSIDE.root, 'script-')), 'copy');
  fs.writeFileSync(copy, text, 'latin1');
  fs.chmodSync(copy, ((stats.uid === owner ? stats.mode >> 6 : stats.mode) & 0o5) * 0o111);
  attach(trees.copy(copy, READ_ONLY), join(real, name));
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
  const search = new ScriptSearch();
  for (const real of new Set(plan.toolchains.map(({ real }) => real))) {
    const part = ifVisible(() => partAt(trees, real, plan, search));
    const credentials = part && credentialsIn(real);
    if (part === undefined || credentials === undefined) continue;
    given.add(real);
    attaching.push(() => {
      attach(part.tree, real);
      for (const script of part.scripts) ifVisible(() => coverScript(trees, real, script, part.owner));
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
