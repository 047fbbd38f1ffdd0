// Shows a task its toolchains, without their keys. One that it has no right to is left out instead of refused,
// since most come from a PATH and the task may never use them.
import * as fs from 'node:fs';
import { asUser } from '../../files/owner.ts';
import { mayBeGiven } from '../../files/way.ts';
import { isWithin, using } from '../../system/files.ts';
import { isInCore } from '../../system/job.ts';
import { O_PATH } from '../../system/kernel.ts';
import { inPrivateMounts } from '../../system/own-disk.ts';
import { readableToAll } from '../in-mounts.ts';
import { makeLink, pinned } from '../mount-point.ts';
import { attach, chroot, mount, NO_DEVICES, READ_ONLY, share, Trees } from '../mounts.ts';
import { SAME_IDS, swapping } from '../namespaces.ts';
import type { RootPlan, Step } from '../root.ts';
import { NO_UID } from '../types.ts';
import { FixedCopies } from './fixed-copy.ts';
import { ifVisible } from './kinds.ts';
import { isPublicToolchain } from './public.ts';

/** A folder that every machine has. It is covered for one thread only. */
const STAGE = '/dev';

type ToolchainPlan = Pick<RootPlan, 'toolchains' | 'mounts' | 'uid' | 'launcherUid'>;
type Part = { real: string; tree: number };

/** A task's copies, as mounts that are not attached yet, and the links that lead to them. */
export interface Toolchains {
  parts: Part[];
  links: RootPlan['toolchains'];
}

function treeOf(trees: Trees, real: string, { uid, launcherUid }: ToolchainPlan): number | undefined {
  return pinned(real, (name, stats) => {
    if (!stats.isFile() && !stats.isDirectory()) return undefined;
    if (mayBeGiven(real, stats, launcherUid)) return share(trees, name, swapping(stats.uid, uid)).tree;
    if (launcherUid === NO_UID || !isPublicToolchain(real, stats)) return undefined;
    // Root's files stay root's, so the task reads what any user may. Without an id map, sockets would be open too.
    const { tree, mapped } = share(trees, name, SAME_IDS);
    return mapped ? tree : undefined;
  });
}

/** The parts stand in a tmpfs with their keys until the copies are made. That is all that this thread then sees. */
function copyParts(into: Trees, parts: Part[], uid: number): Part[] {
  mount('tmpfs', STAGE, NO_DEVICES, `mode=755,uid=${uid}`);
  chroot(STAGE);
  const copies = new FixedCopies();
  return using(fs.openSync('/', O_PATH), (stage) =>
    parts.map(({ real, tree }, index) => {
      const [name, copy] = [`part-${index}`, `/copy-${index}`];
      attach(tree, `/${name}`);
      asUser(uid, [uid], () => copies.make(stage, name, real, copy));
      return { real, tree: into.copy(copy, READ_ONLY) };
    }),
  );
}

/** The trees that it returns are open in `into`. */
export function copyToolchains(plan: ToolchainPlan, into = new Trees()): Toolchains {
  const originals = new Trees();
  try {
    const shown = [...new Set(plan.toolchains.map(({ real }) => real))].flatMap((real) => {
      const tree = ifVisible(() => treeOf(originals, real, plan));
      return tree === undefined ? [] : { real, tree };
    });
    // A mount is put over these, so they need no search.
    const searched = shown.filter(({ real }) => !plan.mounts.some((mount) => isWithin(real, mount.real)));
    const copy = () => inPrivateMounts(() => readableToAll(() => copyParts(into, searched, plan.uid)));
    const given = new Set(shown.map(({ real }) => real));
    const links = plan.toolchains
      .filter(({ path, real }) => path !== real && given.has(real))
      .sort((one, other) => one.path.length - other.path.length);
    return { parts: searched.length === 0 ? [] : copy(), links };
  } catch (error) {
    into.close();
    throw error;
  } finally {
    originals.close();
  }
}

export function toolchainStep(trees: Trees, plan: RootPlan): Step {
  // A process of the job's own has none of the core's descriptors.
  const { parts, links } = (isInCore() && plan.copied) || copyToolchains(plan, trees);
  return () => {
    for (const { real, tree } of parts) attach(tree, real);
    for (const { path, real } of links) if (!ifVisible(() => fs.lstatSync(path))) makeLink(real, path);
  };
}
