// Build tools such as make take an output that is newer than its sources to be up to date. Files arrive with the times
// that they had, which is right while only one side has worked. Once the owner has too, either side's outputs were built
// without the other's sources. So the task's sources are dated after the owner's last build, and its outputs before the
// owner's edits. A source is dated no later than it must be, since it may really be an output, and would then hide an
// edit that the owner made after that build.
//
// A build may also lie outside the folder, where no search finds it. So if the owner has written nothing in a folder that
// has a Makefile or the like, all files are dated at the keep, in their order, as if the task had only just worked.
import * as fs from 'node:fs';
import { resolve } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';
import { using } from '../../system/files.ts';
import { chunkOf, type Location, openAt } from '../content.ts';
import { setFileTimes } from '../copy.ts';
import { type Layout, layoutOf } from '../layout.ts';
import { below, nameOf, type RawPath } from '../tree.ts';
import { flushAt } from '../unflushed.ts';
import { ignoredIn, prefixOf, readView } from '../view/view.ts';
import { asideTag, type Dating, identityOf, type Keep, mtimeIn, readKeeps, withRights } from './record.ts';
import { writtenSince } from './written.ts';

/** As far as git looks for a zero byte. */
const SNIFFED_BYTES = 8000;
/** Files are dated this far apart, to keep their order. Dating one takes longer, so none ends up in the future. */
const STEP_NS = 1000n;
/** Pictures, fonts and the like are binary, and are sources all the same. */
const ASSET = /\.(png|jpe?g|gif|webp|ico|ttf|otf|woff2?|wav|mp[34])$/i;
/** People have git ignore their own settings, such as `config.h` or `local.mk`. */
const CODE = /\.(c|cc|cpp|h|hh|hpp|mk|cmake)$/;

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

const isBinary = (at: Location) => withFile(at, (fd) => chunkOf(fd, 0, SNIFFED_BYTES).includes(0)) === true;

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
  const isBuilt = (path: RawPath) => !ASSET.test(path) && isBinary({ root, path });
  const isOutput = (path: RawPath) => (ignored.has(path, false) && !CODE.test(path)) || isBuilt(path);
  // A file may arrive with a time from before the task, as a renamed one does. No build would see that it has changed.
  const old = arrivals.filter(({ path }) => (files.get(path)?.mtimeMs ?? began) < began);
  const continued = (view.earlier ?? []).flatMap((id) => readKeeps(layoutOf(layout.tasks, id)));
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
  // If the owner has only built, an ignored text file is safest taken for a source, since its later date can then hide
  // no edit of theirs.
  const outputs = files.size === 0 ? [] : paths.filter(hasEdited || isUndo ? isOutput : isBuilt);
  // Parts that were each dated at their own keep would lose their order among each other.
  const isAlone = !isUndo && files.size === 0 && isWhole && !keeps.some(({ isPart }) => isPart);
  if (hasBuildFile && isAlone) builtAt = Date.now();
  const isUnsure = hasBuildFile && (!isAlone || old.some(({ path }) => !isOutput(path)));
  return { prefix, began, builtAt, outputs, isUnsure };
}

/** Dates the files of a keep or an undo that is final, and returns once their times are on disk. */
export function dateArrivals(keep: Keep): void {
  const { dating } = keep;
  if (!dating || (dating.builtAt === 0 && dating.outputs.length === 0)) return;
  const [root, outputs] = [topOf(keep.base, dating.prefix), new Set(dating.outputs)];
  const isUndo = keep.direction === 'reverted';
  const [beganNs, nowNs] = [nanoseconds(dating.began), nanoseconds(Date.now() + 1)];
  const arrivals = placedBy(keep, dating.prefix).flatMap(({ path, identity }) => {
    const ifUnchanged = <T>(use: (fd: number) => T) =>
      withFile({ root, path }, (fd) => (identityOf(fs.fstatSync(fd)) === identity ? use(fd) : undefined));
    const stats = ifUnchanged((fd) => fs.fstatSync(fd, { bigint: true }));
    if (!stats || stats.mtimeNs > nowNs) return [];
    // An undo leaves a file with hard links alone, since those may lie outside the folder. A keep leaves a time from
    // before the run alone, since the task set that on purpose.
    if (isUndo ? stats.nlink > 1 : stats.mtimeNs < beganNs) return [];
    const date = (timeNs: bigint) => ifUnchanged((fd) => setFileTimes(fd, timeNs, timeNs));
    return { path, timeNs: stats.mtimeNs, date };
  });
  arrivals.sort((one, other) => Number(one.timeNs - other.timeNs));

  let [earlyNs, lateNs, last]: [bigint, bigint, bigint?] = [beganNs, nanoseconds(dating.builtAt)];
  withRights(keep, () => {
    for (const { path, timeNs, date } of arrivals) {
      if (timeNs !== last) [earlyNs, lateNs] = [earlyNs + STEP_NS, lateNs + STEP_NS];
      last = timeNs;
      if (!outputs.has(path) && timeNs < lateNs) date(lateNs);
      else if (outputs.has(path) && !isUndo) date(earlyNs);
    }
  });
  const paths = arrivals.map(({ path }) => path);
  flushAt(root, [dating.prefix], paths);
}
