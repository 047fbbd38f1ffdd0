// Looks at what the owner has done in the folder beside a task, and at which files there are made from which.
import * as fs from 'node:fs';
import { type Layout, layoutOf } from '../layout.ts';
import { isBinaryOutput, isIgnoredOutput } from '../outputs.ts';
import { nameOf, type RawPath } from '../tree.ts';
import { ignoredIn, prefixOf, type View } from '../view/view.ts';
import { Makefiles } from './makefiles.ts';
import { asideTag, type Keep, readKeeps, withRights } from './record.ts';
import { Targets } from './targets.ts';
import { isAsPlaced, placedBy, topOf, withFile } from './times.ts';
import { writtenSince } from './written.ts';

type Files = [RawPath, fs.Stats][];
export type Guess = (path: RawPath) => boolean;

/** Tells a file that is still as one of the keeps left it. */
function placedIn(keeps: Keep[], prefix: RawPath): (path: RawPath, stats: fs.Stats) => boolean {
  const placed = keeps.map((keep) => ({ keep, files: new Map(placedBy(keep, prefix).map((one) => [one.path, one])) }));
  return (path, stats) =>
    placed.some(({ keep, files }) => {
      const arrival = files.get(path);
      return arrival !== undefined && isAsPlaced(stats, arrival, keep);
    });
}

/** When the owner last built, and when they last wrote anything else. Each is 0 if they have not. */
function workIn(files: Files, isOutput: Guess, isTarget: Guess): { builtAt: number; editedAt: number } {
  let [builtAt, editedAt] = [0, 0];
  for (const [path, { mtimeMs }] of files) {
    // An editor's swap file is no sign of a build.
    const isGuessed = !nameOf(path).startsWith('.') && isOutput(path);
    // People also edit some targets by hand.
    if (!isGuessed) editedAt = Math.max(editedAt, mtimeMs, 1);
    if (isGuessed || isTarget(path)) builtAt = Math.min(Math.max(builtAt, mtimeMs), Date.now());
  }
  return { builtAt, editedAt };
}

/** For a keep or an undo whose files are in place. `earlier` are the task's other keeps. */
export function survey(layout: Layout, keep: Keep, view: View, earlier: Keep[]) {
  const prefix = prefixOf(view);
  const [root, arrivals] = [topOf(keep.base, prefix), placedBy(keep, prefix)];
  const earlierTasks = (view.earlier ?? []).map((id) => layoutOf(layout.tasks, id));
  const continued = earlierTasks.flatMap(readKeeps);
  const keeps = [...continued, ...earlier, keep];
  // Version 0.1 noted neither time.
  const began = view.saved?.since ?? Math.floor(fs.statSync(layout.view).mtimeMs);
  const since = (keep.direction === 'reverted' && earlier[0]?.madeAt) || began;

  const ignored = ignoredIn(layout, view);
  const written = writtenSince(root, since, (path) => ignored.has(path, true));
  const isPlaced = placedIn(keeps, prefix);
  // The old files that this keep has put aside are still in the folder.
  const owners = [...written.files].filter(
    ([path, stats]) => !path.includes(asideTag(layout)) && !isPlaced(path, stats),
  );

  const isBuilt: Guess = (path) => withFile({ root, path }, (fd) => isBinaryOutput(path, fd)) === true;
  const isOutput: Guess = (path) => isIgnoredOutput(ignored, path) || isBuilt(path);
  // A launcher's makefile must not tell them about files that they cannot reach.
  const makefiles = withRights(keep, () => new Makefiles(root, written.buildFiles));
  const [targets, edits] = [new Targets(root, makefiles), owners.map(([path]) => path)];
  const { made, generated } = withRights(keep, () => {
    const made = new Map(owners.filter(([path]) => targets.has(path)).map(([path, { mtimeMs }]) => [path, mtimeMs]));
    const judged = arrivals
      .filter(({ path }) => targets.has(path))
      .map((one) => ({
        ...one,
        changedAt: targets.inputChangedAt(one, { began, edits, isPlaced }),
        hasUnknownInputs: targets.hasUnknownInputs(one.path),
      }));
    const [paths, used] = [arrivals.map(({ path }) => path), targets.usedBy(made)];
    const generated = judged.map((one) => ({
      ...one,
      inputs: one.changedAt > 0 ? targets.inputsOf(one.path, paths) : [],
      usedAt: used.get(one.path) ?? 0,
    }));
    return { made, generated };
  });
  return {
    view,
    prefix,
    arrivals,
    keeps,
    began,
    written,
    isBuilt,
    isOutput,
    namesGit: makefiles.namesGit || !written.isWhole,
    generated,
    ...workIn(owners, isOutput, (path) => made.has(path)),
    tasks: [...earlierTasks, layout],
    hasWritten: owners.length > 0,
    // Parts that were each dated at their own keep would lose their order among each other.
    isInParts: [continued.at(-1), ...earlier, keep].some((one) => one?.isPart),
  };
}
export type Found = ReturnType<typeof survey>;
