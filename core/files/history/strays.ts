// Finds the repositories in a task's tree that its view has no stand-in for.
import type { Layout } from '../layout.ts';
import { below, childrenOf, differences, type Entry, find, isFolder, nameOf, parentOf, type RawPath } from '../tree.ts';
import type { View } from '../view/view.ts';

export interface Search {
  layout: Layout;
  view: View;
  /** The tree when the view was taken, and as the task has it. */
  start: Entry;
  now: Entry;
  packs?: string;
}

export interface Stray {
  gitDir: RawPath;
  isNew: boolean;
  /** Whether the task ran `git commit` there. Other commands make commits too. */
  ranCommit: boolean;
}

/**
 * The git directories that the task made or added objects to, other than those of the view's own repositories. Those in
 * which it ran `git commit` come first.
 */
export function strayRepositories({ view, start, now }: Search): Stray[] {
  const shown = new Set(view.saved?.repositories.map(({ path }) => below(path, '.git')));
  const hidden = new Set(view.hidden);
  const found: Stray[] = [];
  differences(start, now, isFolder, (path, after) => {
    if (!isFolder(after) || hidden.has(path)) return true;
    const isModule = /(^|\/)\.git\/modules(\/|$)/.test(path);
    if (nameOf(path) !== '.git' && !isModule) return nameOf(parentOf(path)) === '.git';
    // HEAD alone does not make a git directory, since the `logs` folder in one has a HEAD too.
    if (shown.has(path) || !['HEAD', 'objects'].every((name) => childrenOf(after).has(name))) return false;
    const before = find(start, path);
    const written = differences(before, after, isFolder).flatMap((delta) =>
      delta.after?.kind === 'file' ? delta.path : [],
    );
    const isNew = !childrenOf(before).has('HEAD');
    if (isNew || written.some((name) => name.startsWith('objects/')))
      found.push({ gitDir: path, isNew, ranCommit: written.includes('COMMIT_EDITMSG') });
    return false;
  });
  return found.sort((one, other) => Number(other.ranCommit) - Number(one.ranCommit));
}
