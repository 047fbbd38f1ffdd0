import { existsSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Home } from '../system/paths.ts';

/** Where one task's files stand. Plain data, so that it can be sent to a thread. */
export type Layout = ReturnType<typeof layoutOf>;

export function layoutIn(home: Home, id: string): Layout {
  return layoutOf(join(realpathSync.native(home.root), basename(home.tasks)), id);
}

/** `tasks` must be a real path: nothing below it is ever reached through a link. */
export function layoutOf(tasks: string, id: string) {
  // The task can enter tasks/<id> to reach its socket. It cannot enter this.
  const root = `${tasks}/${id}/files`;
  // A task from before tasks had disks has its folders directly in the root.
  const disk = existsSync(`${root}/home`) ? root : `${root}/disk`;
  return {
    tasks,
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
    /** What the sandbox makes anew at every start. */
    scratch: `${root}/scratch`,
    /** What the task saw when it started. */
    view: `${root}/view`,
    /** An overlay's layer of what it cannot take from where it lies. */
    under: `${root}/under`,
    /** A done task's changes: the list, the new files by path, and the old ones by their place in the list. */
    changes: `${root}/changes.json`,
    layer: `${root}/layer`,
    before: `${root}/before`,
    /** Present once `layer` has the marks that an overlay needs: `stackable`, or `blank` if it changes nothing. */
    stackable: `${root}/stackable`,
    blank: `${root}/blank`,
    /** Present while a keep or a revert is under way, and names which. */
    journal: `${root}/journal`,
    /** Present once the task's files were thrown away for their size. */
    discarded: `${root}/discarded`,
  };
}
