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
//
// Where a makefile says what a file is made from, and one of those has changed, the file is dated so that its recipe runs.
import { statAt } from '../content.ts';
import { readChanges } from '../layer.ts';
import type { Layout } from '../layout.ts';
import { isBuildFileName, isCache } from '../outputs.ts';
import { joined, type Restored, restoredBy } from '../restored.ts';
import { inside, nameOf, parentOf, type RawPath } from '../tree.ts';
import { readView, type View } from '../view/view.ts';
import { type Dating, type Keep, readKeeps } from './record.ts';
import { type Found, type Guess, survey } from './survey.ts';
import type { History } from './task-history.ts';
import { type Arrival, placedBy } from './times.ts';
import { isUnwrittenFile, isUnwrittenSince, seemsUnwrittenSince, type Written } from './written.ts';

/** Older by this much, a file is older on any file system. */
const BEFORE_MS = 2000;
/** FAT, exFAT and the like keep no finer times than this, so files that are dated together lose their order there. */
const COARSE_MS = 10;
/** Later by this much, a file is still older than what was written in the clock's next tick. */
const AFTER_MS = 0.001;

type FolderTimes = Map<RawPath, number>;

/** What a task and those that it continues have restored. One of them may also have taken back another's change. */
function restoredIn(tasks: Layout[], placed: Set<RawPath>): Restored | undefined {
  const all = tasks.flatMap((task) => {
    const { restored, deltas = [] } = readChanges(task) ?? {};
    const dropped = tasks.length > 1 ? deltas.filter(({ path }) => !placed.has(path)) : [];
    return [restored, ...dropped.map(({ path, before, after }) => restoredBy(path, before, after))];
  });
  return all.reduce(joined, undefined);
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

/** What a rule that stamps a version into a program depends on. */
const gitStateOf = ({ saved }: View): string[] =>
  (saved?.repositories ?? []).flatMap(({ gitDir, commonDir }) => [
    ...['HEAD', 'logs/HEAD'].map((name) => `${gitDir}/${name}`),
    ...['refs/tags', 'packed-refs', 'reftable'].map((name) => `${commonDir}/${name}`),
  ]);

/** What has changed beyond the folder's files since the task began. */
function changesAround(view: View, { mounts, toolchains }: History, since: number) {
  return {
    inGit: !gitStateOf(view).every((path) => isUnwrittenSince(path, since)),
    inShown:
      !mounts.every((path) => isUnwrittenSince(path, since)) ||
      !toolchains.every((path) => seemsUnwrittenSince(path, since)),
  };
}

const those = (guess: Guess, among: Arrival[]): RawPath[] => among.map(({ path }) => path).filter(guess);

/**
 * Dates for the generated files that may lack a change to an input. Each must be older than some input, so that its recipe
 * runs. The recipe may leave it as it is, so it should also be newer than the owner's last build. Both hold if an arriving
 * source is an input, or if the change came after that build. Otherwise only the builds that are known to use it count.
 */
function outdatedIn(found: Found, { builtAt, outputs }: Dating, isUndo: boolean): Map<RawPath, number> {
  const { generated, arrivals, began, editedAt } = found;
  const early = new Set(outputs);
  // Any edit may be to an unknown input.
  const outdated = generated.filter(
    ({ path, changedAt, hasUnknownInputs }) =>
      !early.has(path) && (changedAt > 0 || (hasUnknownInputs && editedAt > 0)),
  );
  for (const { path } of outdated) early.add(path);
  const sources = new Set(
    arrivals.flatMap(({ path, time }) => (early.has(path) || (time < began && !isUndo) ? [] : path)),
  );
  return new Map(
    outdated.map(({ path, time, changedAt, inputs, usedAt }) => {
      const runsAnyway = changedAt > builtAt || inputs.some((input) => sources.has(input));
      return [path, Math.max(Math.min(time, began - 1), runsAnyway ? builtAt : Math.min(usedAt + AFTER_MS, builtAt))];
    }),
  );
}

/** For a folder in which the owner has written nothing, though they may have built outside it. */
function atKeep(dating: Dating, found: Found, before: FolderTimes, history: History): Dating {
  const { view, arrivals, keeps, began, written } = found;
  // Any of the files may have been made from one that the task used.
  if (written.hasAllIgnored && !history.used.every((path) => isUnwrittenFile(path, began))) return dating;
  const wasConfined = view.saved?.stackable;
  const { inGit, inShown } = changesAround(view, history, began);
  // So may any that a build wrote, by a rule that could not be read.
  if ((history.mayHaveBuilt || !wasConfined) && (inShown || (inGit && found.namesGit))) return dating;

  const dated = { ...dating, builtAt: Date.now() };
  const fromUnknown = found.generated.filter(({ hasUnknownInputs }) => hasUnknownInputs).map(({ path }) => path);
  const outputs = [...those(found.isOutput, arrivals), ...fromUnknown];
  if (!wasConfined || inGit || inShown || !written.hasAllIgnored || hasMovedNames(written, before, keeps, dating))
    return { ...dated, outputs, leavesOutputs: true };
  // A file may arrive with a time from before the task, as a renamed one does. No build would see that it has changed.
  const hasOld = arrivals.some(({ time }) => time < began);
  return { ...dated, isUnsure: hasOld || history.mayHaveBuilt || !outputs.every(isCache) };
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
  const found = survey(layout, keep, view, earlier);
  const { prefix, arrivals, keeps, began, written, isBuilt, isOutput } = found;
  // If the owner has only built, an ignored text file is safest taken for a source, since its later date can then hide
  // no edit of theirs.
  const outputs = found.hasWritten ? those(found.editedAt > 0 || isUndo ? isOutput : isBuilt, arrivals) : [];
  const hasBuildFile =
    written.buildFiles.length > 0 ||
    view.saved?.hasBuildFile ||
    arrivals.some(({ path }) => isBuildFileName(nameOf(path)));
  // The outputs that an undo leaves were built from the sources that it takes out.
  const builtAt = isUndo && keep.isPart ? Date.now() : found.builtAt && found.builtAt + AFTER_MS;
  const dating: Dating = { prefix, began, builtAt, outputs, isUnsure: hasBuildFile };
  const stale = outdatedIn(found, dating, isUndo);
  if (isUndo) return { ...dating, stale: [...stale] };
  if (!hasBuildFile || !history) return dating;

  const placed = new Set(keeps.flatMap((one) => placedBy(one, prefix).map(({ path }) => path)));
  const restored = restoredIn(found.tasks, placed);
  const doubtful = arrivals.filter(({ time }) => restored && time < restored.lastAt);
  for (const path of those(isBuilt, doubtful)) stale.set(path, Math.max((restored?.oldestWas ?? 0) - BEFORE_MS, 0));
  dating.stale = [...stale];
  const isCoarse = arrivals.length > 0 && arrivals.every(({ time }) => time % COARSE_MS === 0);
  if (found.hasWritten || !written.isWhole || found.isInParts || isCoarse) return dating;
  const dated = atKeep(dating, found, before, history);
  return { ...dated, isUnsure: dated.isUnsure || doubtful.length > 0 || stale.size > 0 };
}
