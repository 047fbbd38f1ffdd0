import * as fs from 'node:fs';
import { join, relative } from 'node:path';
import type { Layout } from '../files/layout.ts';
import { lowerLayers, type View } from '../files/view.ts';
import { attach, chdir, mount, NO_DEVICES, type Trees } from './mounts.ts';
import { swapping } from './namespaces.ts';

/** Stated in full, because a kernel's defaults vary and changes.ts reads the upper layer by these rules. */
const FORMAT = 'redirect_dir=on,index=off,metacopy=off,nfs_export=off';

/**
 * On the host: takes hold of the layers, in which the files' owner appears as the task. The result, called in the
 * task's mount namespace with an empty folder, mounts the overlay there and returns its path.
 */
export function gatherOverlay(trees: Trees, layout: Layout, view: View, uid: number): (stage: string) => string {
  const asTask = (owner: { uid: number; gid: number }) => ({
    uids: swapping(owner.uid, uid),
    gids: swapping(owner.gid, uid),
  });
  const lowers = lowerLayers(layout, view);
  const base = trees.mapped(view.base, asTask(view.tree));
  const tasks = trees.mapped(layout.tasks, asTask({ uid: 0, gid: 0 }));
  const own = trees.copy(layout.disk, 0, 0);
  fs.mkdirSync(layout.overlay);

  return (stage) => {
    // Short relative names: the options hold 4,096 bytes, and a comma or colon in a path would split them.
    chdir(stage);
    attach(base, 'base');
    attach(tasks, 'tasks');
    attach(own, 'own');
    for (const [index, lower] of lowers.entries()) {
      fs.symlinkSync(`tasks${lower.slice(layout.tasks.length)}`, String(index));
    }
    const ownPath = (path: string) => join('own', relative(layout.disk, path));
    const folders = `lowerdir=${[...lowers.keys(), 'base'].join(':')},upperdir=${ownPath(layout.work)}`;
    mount('overlay', 'merged', NO_DEVICES, `${folders},workdir=${ownPath(layout.overlay)},${FORMAT}`);
    return join(stage, 'merged');
  };
}
