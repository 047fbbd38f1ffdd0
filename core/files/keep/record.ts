// What a keep or an undo does to a folder: first as the journal of one under way, then as the record of a keep.
import * as fs from 'node:fs';
import { ifPresent } from '../../system/files.ts';
import type { Attributes } from '../attributes.ts';
import type { Added } from '../git/branches.ts';
import type { Layout } from '../layout.ts';
import { asOwner, type Owner } from '../owner.ts';
import { load } from '../stored.ts';
import type { RawPath } from '../tree.ts';
import type { Side } from '../work.ts';

/** Which way the real folder is being changed, named for the `keep` result that makes it final. */
export type Direction = 'kept' | 'reverted';

/** A file, link or folder that stood in the real folder, or is to stand there. */
export interface Placed extends Side {
  /** Without these, it gets what its folder gives a new file. */
  attributes?: Attributes;
  /** Stays the same through a rename, and differs after a write. */
  identity?: string;
  /** It is the owner's own, as an undo puts it back: with its owner, group and special bits. */
  isOriginal?: boolean;
  /** `at` is the very file that stood in the folder, not a copy of it. */
  isSame?: boolean;
}

export interface Move {
  path: RawPath;
  /** Where the new file waits, and then the old one: in the nearest folder that stays, which is on the same disk. */
  aside: RawPath;
  from?: Placed;
  to?: Placed;
}

/** What decides the times of a keep's files. Paths are in the task's tree, and times in milliseconds since 1970. */
export interface Dating {
  prefix: RawPath;
  began: number;
  /** When the owner last built beside the task or may have, or 0. */
  builtAt: number;
  /** The arriving files that are taken for a build's outputs. */
  outputs: RawPath[];
  /** Whether those keep their times, since they lack no edit that the owner made in the folder. */
  leavesOutputs?: boolean;
  /** The outputs that lack a change to an input, each with a time before that input's. */
  stale?: [path: RawPath, at: number][];
  /** Whether a build tool goes by these times, and they may mislead it. */
  isUnsure: boolean;
}

export interface Keep {
  direction: Direction;
  /** Its folder below the task's `keeps`. */
  number: number;
  /** How many `keep` events the task had before it. One more makes it final. */
  eventsBefore: number;
  /** When its files were put in place, in milliseconds since 1970. */
  madeAt?: number;
  dating?: Dating;
  /** Whether it leaves out changes, from which its outputs may have been built. */
  isPart?: boolean;
  base: string;
  owner: Owner;
  /** Whether to write only what the owner could. */
  isLimited?: boolean;
  /** Sorted by path. */
  moves: Move[];
  added: Added[];
  /** The changes that are now in the folder, and those that are now in a branch. */
  paths: RawPath[];
  inBranch: RawPath[];
  /** The tips of the task's branches that are now in the repository. */
  commits: string[];
  /** The tops of the task's own repositories whose history is now in the folder. */
  ownRepositories?: RawPath[];
}

export const identityOf = ({ ino, size, mtimeMs, mode }: Pick<fs.Stats, 'ino' | 'size' | 'mtimeMs' | 'mode'>): string =>
  `${ino} ${size} ${mtimeMs} ${mode}`;
export const keepFolder = ({ keeps }: Layout, number: number): string => `${keeps}/${number}`;
export const recordOf = (layout: Layout, number: number): string => `${keepFolder(layout, number)}/record`;

/** Records name the box's home as it was, and a home may be moved or restored elsewhere. */
export function rehome(layout: Layout, keep: Keep & { tasks?: string }): Keep {
  const { tasks = layout.tasks } = keep;
  const moved = (path: string) => (path.startsWith(`${tasks}/`) ? layout.tasks + path.slice(tasks.length) : path);
  for (const side of keep.moves.flatMap(({ from, to }) => [from, to])) if (side?.at) side.at.root = moved(side.at.root);
  return keep;
}

/** The keeps that stand, oldest first. */
export function readKeeps(layout: Layout): Keep[] {
  const numbers = (ifPresent(() => fs.readdirSync(layout.keeps)) ?? []).map(Number).sort((one, other) => one - other);
  return numbers.flatMap((number) => load<Keep>(recordOf(layout, number)) ?? []).map((keep) => rehome(layout, keep));
}

/** Begins the name of each file that a keep holds aside in the folder. */
export const asideTag = ({ id }: Layout): string => `.boxlog-${id}`;

export function withRights<T>(keep: Keep, act: (keep: Keep) => T): T {
  return keep.isLimited ? asOwner(keep.owner, () => act(keep)) : act(keep);
}
