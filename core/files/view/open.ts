// Gives a new task its view: of the folder as it is now, or the one that an earlier task had.

import * as fs from 'node:fs';
import { Refusal } from '../../../shared/errors.ts';
import type { ViewFacts } from '../../../shared/events.ts';
import { MIB } from '../../../shared/limits.ts';
import type { EnvFolders } from '../../../shared/scrub/names.ts';
import { replaceDurably } from '../../system/disk.ts';
import { removeTrees } from '../../system/files.ts';
import { flushEach } from '../../system/flush.ts';
import { spareBytes } from '../../system/space.ts';
import { type Layout, layoutOf } from '../layout.ts';
import type { Owner } from '../owner.ts';
import { save } from '../stored.ts';
import { inside, type RawPath, toText } from '../tree.ts';
import type { Opened } from '../types.ts';
import { hasWayTo } from '../way.ts';
import { flushPending, isLost, pendingIn } from './pending.ts';
import { type Subject, saveView } from './saved.ts';
import { readView, type View } from './view.ts';

export interface Opening {
  /** Undefined for a task with no folder or workspace. */
  subject: Subject | undefined;
  /** The user to whom the folder must belong. */
  launcherUid?: number;
  /** The sealed task that it continues. `isLayer` if that one's changes reach it as a layer of their workspace. */
  continues?: { id: string; isLayer: boolean };
}

export function factsOf(layout: Layout, view = readView(layout)): ViewFacts {
  const { repositories = [], prefix = '', warnings = [] } = view?.saved ?? {};
  return { base: repositories.findLast(({ path }) => inside(path, prefix) !== undefined)?.head, warnings };
}

function viewFor(
  layout: Layout,
  subject: Subject,
  { continues, launcherUid }: Opening,
): { view: View; envFolders?: EnvFolders } {
  const admit = (owner: Owner, stats?: fs.Stats) => {
    if (!subject.realFolder || launcherUid === undefined) return;
    if (owner.uid !== launcherUid || !hasWayTo(owner, subject.base, stats ?? fs.statSync(subject.base)))
      throw new Refusal(
        'forbidden',
        'The folder does not belong to its launcher, or lies in one that they cannot enter.',
      );
  };
  const fresh = (earlier: string[]) => {
    const { saved, envFolders } = saveView(layout, subject, admit);
    const { base } = subject;
    return {
      view: { base, layers: earlier.toReversed(), earlier, hidden: saved.hidden, copies: new Map(), saved },
      envFolders,
    };
  };
  if (!continues || continues.isLayer) return fresh([]);
  const theirs = readView(layoutOf(layout.tasks, continues.id));
  const earlier = [...(theirs?.earlier ?? []), continues.id];
  // Version 0.1 saved no view, so the folder as it is now has to stand for it.
  if (!subject.realFolder || !theirs?.saved || isLost(layout.views, theirs.saved)) return fresh(earlier);
  if (theirs.base !== subject.base)
    throw new Refusal('conflict', `The folder of task ${continues.id} has been replaced by a link.`);
  admit(theirs.saved.owner);
  return { view: { ...theirs, kind: undefined, layers: earlier.toReversed(), earlier, copies: new Map() } };
}

export const flushView = (layout: Layout): void => flushPending(layout.views, readView(layout)?.saved);

/**
 * For a task that an earlier core opened. If a power cut took its view, none of its steps is in the log, so its files
 * go and it can be opened anew.
 */
export function reopenView(layout: Layout): void {
  if (isLost(layout.views, readView(layout)?.saved)) removeTrees(layout.disk, layout.image, layout.view);
  else flushView(layout);
}

/** Returns once all that the task's first start needs is on disk, but for a view that `isPending`. */
export function openView(layout: Layout, opening: Opening): Opened & { isPending?: boolean } {
  const { subject, continues } = opening;
  fs.mkdirSync(layout.root, { recursive: true, mode: 0o700 });
  if (continues) replaceDurably(layout.continues, continues.id);
  if (!subject) return { warnings: [] };
  // Its changes could not be saved, and would stay in the room that is left for running tasks.
  if (spareBytes(layout.root) < MIB) {
    const next = 'To free what ended tasks hold: boxlog prune, which also has --unkept and --older-than';
    throw new Refusal('disk_full', `The task could not be started: the room that is left is kept for the log. ${next}`);
  }
  const { view, envFolders } = viewFor(layout, subject, opening);
  save(layout.view, view);
  flushEach(`${layout.tasks}/${layout.id}`, layout.tasks);
  // A name that is not UTF-8 could be taken for another.
  const named = (paths: RawPath[]) => paths.map(toText).filter((path) => !path.includes('\ufffd'));
  const isPending = pendingIn(layout.views, view.saved).length > 0;
  return {
    ...factsOf(layout, view),
    envFolders: envFolders && { with: named(envFolders.with), without: named(envFolders.without) },
    isPending,
  };
}
