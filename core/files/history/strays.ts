// Finds the repositories in a task's tree that its view has no stand-in for.
import { MIB } from '../../../shared/limits.ts';
import { textAt } from '../content.ts';
import type { Layout } from '../layout.ts';
import { locationOf } from '../stores.ts';
import { below, childrenOf, differences, type Entry, find, isFolder, nameOf, parentOf, type RawPath } from '../tree.ts';
import { storesOf, type View } from '../view/view.ts';

const REFLOG_BYTES = 16 * MIB;
/** A line of HEAD's log for a command that makes commits, as cloning and checking out do not. */
const COMMITTING = /\t(commit|merge|rebase|cherry-pick|revert|am)\b/;

export interface Search {
  layout: Layout;
  view: View;
  /** The tree when the view was taken, and as the task has it. */
  start: Entry;
  now: Entry;
  packs?: string;
}

/** Whether the task committed or stashed in this git directory. */
function hasNewCommits({ layout, view, start, now }: Search, gitDir: RawPath): boolean {
  const added = (name: string) => {
    const [before, after] = [start, now].map((tree) => find(tree, below(gitDir, name)));
    if (after?.kind !== 'file' || after.store === 'base') return '';
    const text = textAt(locationOf(after, storesOf(layout, view)), REFLOG_BYTES);
    // Git only appends to a log, unless it is told to forget.
    return text?.slice(before && !before.stale && before.size <= after.size ? before.size : 0);
  };
  const log = added('logs/HEAD');
  return log === undefined || COMMITTING.test(log) || added('logs/refs/stash') !== '';
}

/** The git directories that the task made or committed in, other than those of the view's own repositories. */
export function strayRepositories(search: Search): RawPath[] {
  const { view, start, now } = search;
  const shown = new Set(view.saved?.repositories.map(({ path }) => below(path, '.git')));
  const hidden = new Set(view.hidden);
  const found: RawPath[] = [];
  differences(start, now, isFolder, (path, after) => {
    if (!isFolder(after) || hidden.has(path)) return true;
    const isModule = /(^|\/)\.git\/modules(\/|$)/.test(path);
    if (nameOf(path) !== '.git' && !isModule) return nameOf(parentOf(path)) === '.git';
    // A git directory's `logs` has a HEAD too.
    if (shown.has(path) || !['HEAD', 'objects'].every((name) => childrenOf(after).has(name))) return false;
    const isNew = !childrenOf(find(start, path)).has('HEAD');
    if (isNew || hasNewCommits(search, path)) found.push(path);
    return false;
  });
  return found;
}
