// Build tools such as make take an output that is newer than its sources to be up to date. Files arrive with the times
// that they had, which is right while only one side has worked. Once the owner has too, either side's outputs were built
// without the other's sources. So the task's sources are dated after the owner's last build, and its outputs before the
// owner's edits. A source is dated no later than it must be, since it may really be an output, and would then hide an
// edit that the owner made after that build.
//
// A build may also lie outside the folder, where no search finds it. So if the owner has written nothing in a folder that
// has a Makefile or the like, the files are dated at the keep, in their order. That would hide from an output that one of
// its inputs has changed, so it is done only if no such change is seen. Not every input can be looked at, so the owner is
// still told to build anew if the task may have built.
import * as fs from 'node:fs';
import { statAt } from '../content.ts';
import { readChanges } from '../layer.ts';
import { type Layout, layoutOf } from '../layout.ts';
import { isBinaryOutput, isBuildFileName, isCache, isIgnoredOutput } from '../outputs.ts';
import { joined, type Restored, restoredBy } from '../restored.ts';
import { inside, nameOf, parentOf, type RawPath } from '../tree.ts';
import { ignoredIn, prefixOf, readView, type View } from '../view/view.ts';
import { asideTag, type Dating, type Keep, readKeeps } from './record.ts';
import type { History } from './task-history.ts';
import { isAsPlaced, placedBy, topOf, withFile } from './times.ts';
import { isUnwrittenFile, isUnwrittenSince, seemsUnwrittenSince, type Written, writtenSince } from './written.ts';

/** Older by this much, a file is older on any file system. */
const BEFORE_MS = 2000;
/** FAT, exFAT and the like keep no finer times than this, so files that are dated together lose their order there. */
const COARSE_MS = 10;

type FolderTimes = Map<RawPath, number>;
type Files = Map<RawPath, fs.Stats>;
type Guess = (path: RawPath) => boolean;

/** What a task and those that it continues have restored. One of them may also have taken back another's change. */
function restoredIn(tasks: Layout[], placed: Set<RawPath>): Restored | undefined {
  const all = tasks.flatMap((task) => {
    const { restored, deltas = [] } = readChanges(task) ?? {};
    const dropped = tasks.length > 1 ? deltas.filter(({ path }) => !placed.has(path)) : [];
    return [restored, ...dropped.map(({ path, before, after }) => restoredBy(path, before, after))];
  });
  return all.reduce(joined, undefined);
}

/** Leaves of the newly written files only the owner's. */
function ownersAmong(written: Files, layout: Layout, keeps: Keep[], prefix: RawPath): Files {
  // The old files that this keep has put aside are still in the folder.
  const files = new Map([...written].filter(([path]) => !path.includes(asideTag(layout))));
  for (const keep of keeps) {
    for (const arrival of placedBy(keep, prefix)) {
      const stats = files.get(arrival.path);
      if (stats && isAsPlaced(stats, arrival, keep)) files.delete(arrival.path);
    }
  }
  return files;
}

/** When the owner last built, or 0, and whether they have written anything else. */
function workIn(files: Files, isOutput: Guess): { builtAt: number; hasEdited: boolean } {
  let [builtAt, hasEdited] = [0, false];
  for (const [path, { mtimeMs }] of files) {
    // An editor's swap file is no sign of a build.
    if (nameOf(path).startsWith('.') || !isOutput(path)) hasEdited = true;
    else builtAt = Math.min(Math.max(builtAt, mtimeMs), Date.now());
  }
  return { builtAt, hasEdited };
}

/** The paths whose `ctime` a keep changes, besides those of its files. */
const touchedBy = ({ moves }: Keep): Set<RawPath> =>
  new Set(moves.flatMap(({ path, aside }) => [path, parentOf(path), parentOf(aside)]));

/** For before a keep changes them: when each of the folders in which it will do so last changed. */
export function folderTimes({ base: root, moves }: Keep): FolderTimes {
  const folders = new Set(moves.map(({ aside }) => parentOf(aside)));
  return new Map([...folders].map((path) => [path, statAt({ root, path })?.ctimeMs ?? 0]));
}

/** Whether the owner has removed, renamed or linked anything. The last of `keeps` is the one under way. */
function hasMovedNames({ others }: Written, before: FolderTimes, keeps: Keep[], { prefix, began }: Dating): boolean {
  const touched = keeps.map(touchedBy);
  const isOwners = (path: RawPath | undefined, among: Set<RawPath>[]) =>
    path === undefined || !among.some((paths) => paths.has(path));
  return (
    others.some((path) => isOwners(inside(prefix, path), touched)) ||
    [...before].some(([path, changedMs]) => changedMs >= began && isOwners(path, touched.slice(0, -1)))
  );
}

function areUnchanged({ saved }: View, { mounts, toolchains }: History, since: number): boolean {
  const wasConfined = saved?.stackable;
  if (!wasConfined) return false;
  // What a rule that stamps a version into a program depends on.
  const gitState = saved.repositories.flatMap(({ gitDir, commonDir }) => [
    ...['HEAD', 'logs/HEAD'].map((name) => `${gitDir}/${name}`),
    ...['refs/tags', 'packed-refs', 'reftable'].map((name) => `${commonDir}/${name}`),
  ]);
  return (
    [...gitState, ...mounts].every((path) => isUnwrittenSince(path, since)) &&
    toolchains.every((path) => seemsUnwrittenSince(path, since))
  );
}

/** For a keep or an undo whose files are in place: looks at what the owner has done beside it. An undo has no `history`. */
export function planDating(
  layout: Layout,
  keep: Keep,
  before: FolderTimes,
  history: History | undefined,
): Dating | undefined {
  if (keep.moves.length === 0) return undefined;
  const [view, earlier, isUndo] = [readView(layout), readKeeps(layout), keep.direction === 'reverted'];
  if (!view || (isUndo && earlier.length === 0)) return undefined;
  const prefix = prefixOf(view);
  const [root, arrivals] = [topOf(keep.base, prefix), placedBy(keep, prefix)];
  const earlierTasks = (view.earlier ?? []).map((id) => layoutOf(layout.tasks, id));
  const continued = earlierTasks.flatMap(readKeeps);
  const keeps = [...continued, ...earlier, keep];
  // Version 0.1 noted neither time.
  const began = view.saved?.since ?? Math.floor(fs.statSync(layout.view).mtimeMs);

  const ignored = ignoredIn(layout, view);
  const isBuilt: Guess = (path) => withFile({ root, path }, (fd) => isBinaryOutput(path, fd)) === true;
  const isOutput: Guess = (path) => isIgnoredOutput(ignored, path) || isBuilt(path);
  const those = (guess: Guess, among = arrivals) => among.map(({ path }) => path).filter(guess);

  const written = writtenSince(root, (isUndo && earlier[0]?.madeAt) || began, (path) => ignored.has(path, true));
  const files = ownersAmong(written.files, layout, keeps, prefix);
  const { builtAt, hasEdited } = workIn(files, isOutput);
  // If the owner has only built, an ignored text file is safest taken for a source, since its later date can then hide
  // no edit of theirs.
  const outputs = files.size === 0 ? [] : those(hasEdited || isUndo ? isOutput : isBuilt);
  const hasBuildFile =
    written.hasBuildFile || view.saved?.hasBuildFile || arrivals.some(({ path }) => isBuildFileName(nameOf(path)));
  // The outputs that an undo leaves were built from the sources that it takes out.
  const dating: Dating = {
    prefix,
    began,
    builtAt: isUndo && keep.isPart ? Date.now() : builtAt,
    outputs,
    isUnsure: hasBuildFile,
  };
  if (!hasBuildFile || !history) return dating;

  const placed = new Set(keeps.flatMap((one) => placedBy(one, prefix).map(({ path }) => path)));
  const restored = restoredIn([...earlierTasks, layout], placed);
  const doubtful = arrivals.filter(({ time }) => restored && time < restored.lastAt);
  dating.stale = restored && { paths: those(isBuilt, doubtful), at: Math.max(restored.oldestWas - BEFORE_MS, 0) };
  // Parts that were each dated at their own keep would lose their order among each other.
  const isInParts = [continued.at(-1), ...earlier, keep].some((one) => one?.isPart);
  const isCoarse = arrivals.length > 0 && arrivals.every(({ time }) => time % COARSE_MS === 0);
  if (files.size > 0 || !written.isWhole || isInParts || isCoarse) return dating;

  const atKeep = { ...dating, builtAt: Date.now() };
  const built = those(isOutput);
  // Any of the files may have been made from one that the task used.
  if (written.hasAllIgnored && !history.used.every((path) => isUnwrittenFile(path, began))) return dating;
  if (!written.hasAllIgnored || hasMovedNames(written, before, keeps, dating) || !areUnchanged(view, history, began))
    return { ...atKeep, outputs: built, leavesOutputs: true };
  // A file may arrive with a time from before the task, as a renamed one does. No build would see that it has changed.
  const hasOld = arrivals.some(({ time }) => time < began);
  return { ...atKeep, isUnsure: doubtful.length > 0 || hasOld || history.mayHaveBuilt || !built.every(isCache) };
}
