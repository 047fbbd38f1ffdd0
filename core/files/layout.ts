import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Home } from '../system/paths.ts';

/**
 * The folder in each layer of an overlay that holds the task's tree. The lowest layer is the owner's real folder, and
 * an overlay always merges the tops of all its layers. So the tree stands one level down, where a saved view can decide
 * which parts of the real folder show through.
 */
export const TOP = 'layer';

/** Where one task's files stand. Plain data, so that it can be sent to a thread. */
export type Layout = ReturnType<typeof layoutOf>;

export function tasksIn(home: Home): string {
  return join(realpathSync.native(home.root), basename(home.tasks));
}

export const layoutIn = (home: Home, id: string): Layout => layoutOf(tasksIn(home), id);
export const viewsBeside = (tasks: string): string => join(dirname(tasks), 'views');
export const layerOf = (tasks: string, id: string): string => `${tasks}/${id}/files/${TOP}`;

/** `tasks` must be a real path: nothing below it is ever reached through a link. */
export function layoutOf(tasks: string, id: string) {
  // The task can enter tasks/<id> to reach its socket, but cannot enter this folder in it.
  const root = `${tasks}/${id}/files`;
  // A task from before tasks had disks has its folders directly in the root.
  const disk = existsSync(`${root}/home`) ? root : `${root}/disk`;
  return {
    tasks,
    views: viewsBeside(tasks),
    id,
    root,
    /** The task's own disk, if it has one. `onDisk` shows it at `disk`, which is otherwise a plain folder. */
    image: `${root}/disk.img`,
    disk,
    /** The working folder: an overlay's upper layer, or a whole copy. */
    work: `${disk}/work`,
    home: `${disk}/home`,
    tmp: `${disk}/tmp`,
    /** What an overlay needs for itself, beside its upper layer. */
    overlay: `${disk}/overlay`,
    /** Present once the task's disk holds all of a copy, and all that it takes over from an earlier task. */
    copied: `${disk}/copied`,
    inherited: `${disk}/inherited`,
    /** The files of its lasting home, as it got them. */
    homeStart: `${root}/home-start`,
    /** Present from its start until the changes to its named home are stored. Meanwhile it has their only copy. */
    unstored: `${root}/unstored`,
    /** What the sandbox makes anew at every start. */
    scratch: `${root}/scratch`,
    /** Git's settings for the task, which it can read. */
    gitConfig: `${tasks}/${id}/gitconfig`,
    /** Present from before its view is taken until it is about to start, by when it is in the log. */
    unlogged: `${tasks}/${id}/unlogged`,
    /** Names the task that this one continues. */
    continues: `${root}/continues`,
    /** What the task was given to work on. */
    view: `${root}/view`,
    /** When a task has more layers than an overlay takes, the oldest are merged into this one. */
    under: `${root}/under`,
    /** An ended task's changes: the list, the new files by path, and old ones by their place in the list. */
    changes: `${root}/changes`,
    layer: layerOf(tasks, id),
    before: `${root}/before`,
    /** Its new commits, as a pack for each repository. */
    packs: `${root}/packs`,
    /** Present once `layer` has the marks that an overlay needs: `stackable`, or `blank` if it changes nothing. */
    stackable: `${root}/stackable`,
    blank: `${root}/blank`,
    /** Present once a done task was found to have nothing to keep. */
    unoffered: `${root}/unoffered`,
    /** A numbered folder for each keep, with what an undo needs. */
    keeps: `${root}/keeps`,
    /** Present while a keep or an undo is under way. */
    keeping: `${root}/keeping`,
    /** Present once prune has freed the task's home, so that it cannot be continued. */
    homeless: `${root}/homeless`,
    /** What version 0.1 wrote in place of `changes` and `keeping`. */
    oldChanges: `${root}/changes.json`,
    oldKeeping: `${root}/journal`,
    /** Present once the task's files were thrown away for their size. */
    discarded: `${root}/discarded`,
  };
}
