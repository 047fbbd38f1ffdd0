import * as fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { inFolder } from '../files/content.ts';
import type { Layout } from '../files/layout.ts';
import { groupsOf, type Owner } from '../files/owner.ts';
import { topOf, type View } from '../files/view/view.ts';
import { lowerLayers } from '../files/view/working.ts';
import { attach, chdir, mount, NO_DEVICES, type Trees } from './mounts.ts';
import { SAME_IDS, swapping } from './namespaces.ts';

/** Stated in full, because a kernel's defaults vary and changes.ts reads the upper layer by these rules. */
const FORMAT = 'redirect_dir=on,index=off,nfs_export=off';

/** The live folder, held by a handle so that no link can be put in its place. Its owner appears as the task. */
function liveFolder(trees: Trees, base: string, owner: Owner, uid: number): number {
  return inFolder({ root: base, path: '' }, (fd) => {
    if (fs.fstatSync(fd).uid !== owner.uid) throw new Error('The folder has changed hands since the task was created.');
    const gids = groupsOf(owner).includes(owner.gid) ? swapping(owner.gid, uid) : SAME_IDS;
    return trees.mapped(`/proc/self/fd/${fd}`, { uids: swapping(owner.uid, uid), gids });
  });
}

/**
 * On the host: takes hold of the layers, in which the files' owner appears as the task. The result, called in the
 * task's mount namespace with an empty folder, mounts the overlay there and returns the path of the task's tree.
 */
export function gatherOverlay(trees: Trees, layout: Layout, view: View, uid: number): (stage: string) => string {
  const { saved } = view;
  const lowers = lowerLayers(layout, view).map((path) => relative(dirname(layout.tasks), path));
  const asTask = { uids: swapping(0, uid), gids: swapping(0, uid) };
  const tops = new Set(lowers.map((path) => path.split('/')[0] as string));
  const held = new Map([...tops].map((top) => [top, trees.mapped(join(dirname(layout.tasks), top), asTask)]));
  held.set('own', trees.copy(layout.disk, 0, 0));
  if (!saved || saved.shared.length > 0) {
    held.set('base', liveFolder(trees, view.base, saved?.owner ?? (view.tree as Owner), uid));
    lowers.push('base');
  }
  // With `metacopy`, a stub in a saved view can stand for a large file. It makes some renames fail, so it is on only
  // where the view has such a stub.
  const stubs = `metacopy=${saved?.shared.includes('file') ? 'on' : 'off'}`;
  fs.mkdirSync(layout.overlay);

  return (stage) => {
    // Short relative names: the options hold 4,096 bytes, and a comma or colon in a path would split them.
    chdir(stage);
    for (const [name, tree] of held) attach(tree, name);
    for (const [index, lower] of lowers.entries()) fs.symlinkSync(lower, String(index));
    const ownPath = (path: string) => join('own', relative(layout.disk, path));
    const folders = `lowerdir=${[...lowers.keys()].join(':')},upperdir=${ownPath(layout.work)}`;
    mount('overlay', 'merged', NO_DEVICES, `${folders},workdir=${ownPath(layout.overlay)},${FORMAT},${stubs}`);
    return join(stage, 'merged', topOf(view));
  };
}
