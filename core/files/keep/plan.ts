// Decides what each change means for the folder as it is now. Content decides; times do not.
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { MIB } from '../../../shared/limits.ts';
import { ifPresent } from '../../system/files.ts';
import { reportProgress } from '../../system/job.ts';
import { listAt, readWhole, sameBytes, statAt } from '../content.ts';
import type { Owner } from '../owner.ts';
import { below, entryOf, isFolder, PERMISSIONS, parentOf, type RawPath, sameMode } from '../tree.ts';
import type { Item, Side } from '../work.ts';
import { mergeTexts } from './merge.ts';
import { identityOf, type Move, type Placed } from './record.ts';

const MERGED_FILE_BYTES = 16 * MIB;

export interface Planning {
  base: string;
  owner: Owner;
  /** Begins the names of the files that wait in the folder. */
  tag: string;
  /** An existing folder for merged files. Without one, nothing is merged. */
  merged?: string;
}

export interface Plan {
  moves: Move[];
  conflicts: RawPath[];
}

const CONFLICT = Symbol('conflict');
const NOTHING = Symbol('nothing to do');
/** What is to stand at a path; undefined to remove what does. */
type Outcome = Placed | undefined | typeof CONFLICT | typeof NOTHING;

function holds(now: Side, side: Side | undefined): boolean {
  if (side?.kind !== now.kind || side.stale) return false;
  if (isFolder(now) || (side.store === 'base' && side.stamp === now.stamp)) return true;
  return !!side.at && !!now.at && sameBytes(now.kind, side.at, now.at);
}

/** Whoever changed the permissions has them their way. Undefined if both did, differently. */
function modeFor(before: Side | undefined, after: Side, now: Side): number | undefined {
  if (before?.kind !== after.kind || now.kind !== after.kind || sameMode(now, before)) return after.mode;
  if (sameMode(before, after)) return now.mode & PERMISSIONS;
  return sameMode(now, after) ? after.mode : undefined;
}

function merge(
  before: Side | undefined,
  after: Side,
  now: Side,
  { merged, owner }: Planning,
  index: number,
): Side | undefined {
  if (!merged || !before || before.stale) return undefined;
  const [old, ours, theirs] = [before, { ...now, at: now.at && { ...now.at, reader: owner } }, after].map(
    ({ kind, size, at }) =>
      kind === 'file' && size <= MERGED_FILE_BYTES && at
        ? ifPresent(() => readWhole({ kind, size }, at).toString('latin1'))
        : undefined,
  );
  if (old === undefined || ours === undefined || theirs === undefined) return undefined;
  const text = theirs === old ? ours : mergeTexts(old, ours, theirs);
  if (text === undefined) return undefined;
  const bytes = Buffer.from(text, 'latin1');
  fs.writeFileSync(`${merged}/${index}`, bytes, { flush: true });
  return {
    ...after,
    size: bytes.length,
    sha256: hash('sha256', bytes),
    twin: undefined,
    at: { root: merged, path: `${index}` },
  };
}

function decide({ before, after }: Item, now: Side | undefined, planning: Planning, index: number): Outcome {
  if (!now) {
    if (!after) return NOTHING;
    // Its owner deleted what the task changed.
    return before?.kind === after.kind && !before.stale ? CONFLICT : after;
  }
  if (!after) return holds(now, before) || (isFolder(now) && isFolder(before)) ? undefined : CONFLICT;
  const mode = modeFor(before, after, now);
  if (mode === undefined) return CONFLICT;
  if (holds(now, { ...after, stale: false })) {
    const isAsWanted = now.kind === 'link' || sameMode(now, { mode }) || (isFolder(now) && !isFolder(before));
    return isAsWanted ? NOTHING : { ...after, mode };
  }
  const content =
    holds(now, before) || (isFolder(now) && isFolder(before)) ? after : merge(before, after, now, planning, index);
  return content ? { ...content, mode } : CONFLICT;
}

/** Changes nothing in the folder. The items are sorted by path. */
export function plan(items: Item[], planning: Planning): Plan {
  const { base: root, tag } = planning;
  const moves = new Map<RawPath, Move>();
  const conflicts = new Set<RawPath>();
  const folders = new Map<RawPath, boolean>([['', true]]);
  const isThere = (path: RawPath) => {
    if (!folders.has(path)) folders.set(path, statAt({ root, path })?.isDirectory() === true);
    return folders.get(path);
  };
  const stays = (path: RawPath) =>
    moves.has(path) ? isFolder(moves.get(path)?.from) && isFolder(moves.get(path)?.to) : isThere(path);

  for (const [index, item] of items.entries()) {
    reportProgress('Comparing with the folder', index, items.length);
    const { path } = item;
    const stats = statAt({ root, path });
    const entry = stats && entryOf(stats, 'base', path);
    const from = stats && entry && { ...entry, at: { root, path }, identity: identityOf(stats) };
    const to = stats && !from ? CONFLICT : decide(item, from, planning, index);
    if (to === CONFLICT) conflicts.add(path);
    if (to === CONFLICT || to === NOTHING) continue;
    let nearest = parentOf(path);
    for (; !stays(nearest); nearest = parentOf(nearest)) {
      // Its owner has removed a folder on the way, or put something else there.
      if (to && !isFolder(moves.get(nearest)?.to)) conflicts.add(nearest);
    }
    moves.set(path, { path, aside: below(nearest, `${tag}-${index}`), from, to });
  }

  // A file can take the place of a folder only if all in that folder goes.
  const mustEmpty = new Set<RawPath>();
  for (const { path, from, to } of moves.values()) {
    if (!isFolder(from) || isFolder(to) || !(to || mustEmpty.has(parentOf(path)))) continue;
    mustEmpty.add(path);
    listAt({ root, path }, (name) => moves.has(below(path, name)) || conflicts.add(path));
  }
  return { moves: [...moves.values()], conflicts: [...conflicts].sort() };
}
