// Build tools such as make take an output that is newer than its sources to be up to date. Files arrive with the times
// that they had, which is right while only one side has worked. Once the owner has too, either side's outputs were built
// without the other's sources. So the task's sources are dated after the owner's last build, and its outputs before the
// owner's edits. A source is dated no later than it must be, since it may really be an output, and would then hide an
// edit that the owner made after that build.
//
// A build may also lie outside the folder, where no search finds it. So if the owner has written nothing in a folder that
// has a Makefile or the like, the sources are dated at the keep. The outputs are not, since an input may lie outside too.
import * as fs from 'node:fs';
import { resolve } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';
import { using } from '../../system/files.ts';
import { type Location, openAt } from '../content.ts';
import { setFileTimes } from '../copy.ts';
import { readChanges } from '../layer.ts';
import { type Layout, layoutOf } from '../layout.ts';
import { isBinaryOutput, isIgnoredOutput } from '../outputs.ts';
import { joined, type Restored, restoredBy } from '../restored.ts';
import { below, nameOf, type RawPath } from '../tree.ts';
import { flushAt } from '../unflushed.ts';
import { ignoredIn, prefixOf, readView } from '../view/view.ts';
import { asideTag, type Dating, identityOf, type Keep, mtimeIn, readKeeps, withRights } from './record.ts';
import { writtenSince } from './written.ts';

/** Files are dated this far apart, to keep their order. Dating one takes longer, so none ends up in the future. */
const STEP_NS = 1000n;
/** Older by this much, a file is older on any file system. */
const BEFORE_MS = 2000;

const nanoseconds = (ms: number): bigint => BigInt(Math.ceil(ms * 1000)) * 1000n;

/** Undefined for a file that is gone, closed or no longer a file. It keeps its time, and the keep stands. */
function withFile<T>(at: Location, use: (fd: number) => T): T | undefined {
  try {
    return using(openAt(at), use);
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    return undefined;
  }
}

/** A subfolder is often built from the top of its repository, so paths count from there. */
const topOf = (base: string, prefix: RawPath): string => resolve(base, prefix.replace(/[^/]+/g, '..'));

const placedBy = ({ moves }: Keep, prefix: RawPath) =>
  moves.flatMap(({ path, to }) => (to?.kind === 'file' ? { path: below(prefix, path), identity: to.identity } : []));

/** Whether a file is as a keep left it, with the time that it arrived with or the late one that it was then given. */
function isAsPlaced(stats: fs.Stats, identity: string | undefined, { dating, moves }: Keep): boolean {
  const sinceNs = nanoseconds(stats.mtimeMs) - nanoseconds(dating?.builtAt ?? 0);
  const wasDated = sinceNs >= 0 && sinceNs <= BigInt(moves.length + 1) * STEP_NS;
  return identityOf(wasDated ? { ...stats, mtimeMs: mtimeIn(identity) } : stats) === identity;
}

/** What a task and those that it continues have restored. One of them may also have taken back another's change. */
function restoredIn(tasks: Layout[], placed: Set<RawPath>): Restored | undefined {
  const all = tasks.flatMap((task) => {
    const { restored, deltas = [] } = readChanges(task) ?? {};
    const dropped = tasks.length > 1 ? deltas.filter(({ path }) => !placed.has(path)) : [];
    return [restored, ...dropped.map(({ path, before, after }) => restoredBy(path, before, after))];
  });
  return all.reduce(joined, undefined);
}

/** For a keep or an undo whose files are in place: looks at what the owner has done beside it. */
export function planDating(layout: Layout, keep: Keep): Dating | undefined {
  if (keep.moves.length === 0) return undefined;
  const view = readView(layout);
  const earlier = readKeeps(layout);
  const isUndo = keep.direction === 'reverted';
  if (!view || (isUndo && earlier.length === 0)) return undefined;
  const prefix = prefixOf(view);
  const [root, arrivals] = [topOf(keep.base, prefix), placedBy(keep, prefix)];
  // Version 0.1 noted neither time.
  const began = view.saved?.since ?? Math.floor(fs.statSync(layout.view).mtimeMs);
  const since = (isUndo && earlier[0]?.madeAt) || began;
  const ignored = ignoredIn(layout, view);
  const { files, hasBuildFile, isWhole } = writtenSince(root, since, (path) => ignored.has(path, true));
  const isBuilt = (path: RawPath) => withFile({ root, path }, (fd) => isBinaryOutput(path, fd)) === true;
  const isOutput = (path: RawPath) => isIgnoredOutput(ignored, path) || isBuilt(path);
  // A file may arrive with a time from before the task, as a renamed one does. No build would see that it has changed.
  const old = arrivals.filter(({ path }) => (files.get(path)?.mtimeMs ?? began) < began);
  const earlierTasks = (view.earlier ?? []).map((id) => layoutOf(layout.tasks, id));
  const continued = earlierTasks.flatMap(readKeeps);
  const keeps = [...continued, ...earlier, keep];
  for (const one of keeps) {
    for (const { path, identity } of placedBy(one, prefix)) {
      const stats = files.get(path);
      if (stats && isAsPlaced(stats, identity, one)) files.delete(path);
    }
  }
  // The old files that this keep has put aside are still in the folder, and are not the owner's work.
  for (const path of files.keys()) if (path.includes(asideTag(layout))) files.delete(path);

  let [builtAt, hasEdited] = [0, false];
  for (const [path, { mtimeMs }] of files) {
    // An editor's swap file is no sign of a build.
    if (nameOf(path).startsWith('.') || !isOutput(path)) hasEdited = true;
    else builtAt = Math.min(Math.max(builtAt, mtimeMs), Date.now());
  }
  const paths = arrivals.map(({ path }) => path);
  // Parts that were each dated at their own keep would lose their order among each other.
  const isInParts = [continued.at(-1), ...earlier, keep].some((one) => one?.isPart);
  const isAlone = hasBuildFile && !isUndo && files.size === 0 && isWhole && !isInParts;
  if (isAlone) builtAt = Date.now();
  // If the owner has only built, an ignored text file is safest taken for a source, since its later date can then hide
  // no edit of theirs.
  const outputs = files.size === 0 && !isAlone ? [] : paths.filter(hasEdited || isUndo || isAlone ? isOutput : isBuilt);

  const placed = new Set(keeps.flatMap((one) => placedBy(one, prefix).map(({ path }) => path)));
  const restored = hasBuildFile && !isUndo ? restoredIn([...earlierTasks, layout], placed) : undefined;
  const doubtful = arrivals.flatMap(({ path, identity }) =>
    restored && mtimeIn(identity) < restored.lastAt && isOutput(path) ? path : [],
  );
  const stale = restored && { paths: doubtful.filter(isBuilt), at: Math.max(restored.oldestWas - BEFORE_MS, 0) };
  const isUnsure = hasBuildFile && (!isAlone || doubtful.length > 0 || old.some(({ path }) => !isOutput(path)));
  return { prefix, began, builtAt, outputs, leavesOutputs: isAlone, stale, isUnsure };
}

/**
 * Dates the files of a keep or an undo that is final, and returns once their times are on disk. The times come from the
 * record alone, so a second call after a crash gives the remaining files what the first would have.
 */
export function dateArrivals(keep: Keep): void {
  const { dating } = keep;
  if (!dating || (dating.builtAt === 0 && dating.outputs.length === 0 && !dating.stale)) return;
  const [root, outputs, stale] = [
    topOf(keep.base, dating.prefix),
    new Set(dating.outputs),
    new Set(dating.stale?.paths),
  ];
  const isUndo = keep.direction === 'reverted';
  const now = Date.now() + 1;
  // A keep leaves a time from before the run alone, since the task set that on purpose.
  const arrivals = placedBy(keep, dating.prefix)
    .map((arrival) => ({ ...arrival, time: mtimeIn(arrival.identity) }))
    .filter(({ time }) => time <= now && (isUndo || time >= dating.began))
    .sort((one, other) => one.time - other.time);

  let [earlyNs, lateNs, last]: [bigint, bigint, number?] = [nanoseconds(dating.began), nanoseconds(dating.builtAt)];
  withRights(keep, () => {
    for (const { path, identity, time } of arrivals) {
      const date = (timeNs: bigint) =>
        withFile({ root, path }, (fd) => {
          const stats = fs.fstatSync(fd);
          // An undo leaves a file with hard links alone, since those may lie outside the folder.
          if (identityOf(stats) === identity && !(isUndo && stats.nlink > 1)) setFileTimes(fd, timeNs, timeNs);
        });
      if (time !== last) [earlyNs, lateNs] = [earlyNs + STEP_NS, lateNs + STEP_NS];
      last = time;
      if (stale.has(path)) date(nanoseconds(dating.stale?.at ?? 0));
      else if (!outputs.has(path) && nanoseconds(time) < lateNs) date(lateNs);
      else if (outputs.has(path) && !isUndo && !dating.leavesOutputs) date(earlyNs);
    }
  });
  const paths = arrivals.map(({ path }) => path);
  flushAt(root, [dating.prefix], paths);
}
