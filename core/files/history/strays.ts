// Finds the repositories in a task's tree that its view has no stand-in for.
import { MIB } from '../../../shared/limits.ts';
import { textAt } from '../content.ts';
import type { Layout } from '../layout.ts';
import { isIntact, locationOf } from '../stores.ts';
import { below, childrenOf, differences, type Entry, find, isFolder, nameOf, parentOf, type RawPath } from '../tree.ts';
import { storesOf, type View } from '../view/view.ts';

const REFLOG_BYTES = 16 * MIB;
/** A line of HEAD's log for a command that makes commits, as cloning and checking out do not. */
const COMMITTING = /\t(commit|merge|rebase|cherry-pick|revert|am)\b/;
const CLONING = /\tclone: from /;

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
  /** Whether the task only cloned it, so that all of it can be fetched again. */
  isFetched: boolean;
}

/** What the task added to one of git's logs. Undefined if that is too long to read, or took the place of another. */
function addedToLog({ layout, view, start, now }: Search, path: RawPath): string | undefined {
  const [before, after] = [start, now].map((tree) => find(tree, path));
  if (after?.kind !== 'file' || after.store === 'base') return '';
  const stores = storesOf(layout, view);
  const read = (entry: Entry) => textAt(locationOf(entry, stores), REFLOG_BYTES);
  const [old, text] = [
    before?.kind === 'file' && !before.stale && isIntact(before, stores) ? read(before) : '',
    read(after),
  ];
  return old !== undefined && text?.startsWith(old) ? text.slice(old.length) : undefined;
}

/**
 * The git directories that the task made or committed in, other than those of the view's own repositories. Those that it
 * only fetched come last.
 */
export function strayRepositories(search: Search): Stray[] {
  const { view, start, now } = search;
  const shown = new Set(view.saved?.repositories.map(({ path }) => below(path, '.git')));
  const hidden = new Set(view.hidden);
  const found: Stray[] = [];
  differences(start, now, isFolder, (path, after) => {
    if (!isFolder(after) || hidden.has(path)) return true;
    const isModule = /(^|\/)\.git\/modules(\/|$)/.test(path);
    if (nameOf(path) !== '.git' && !isModule) return nameOf(parentOf(path)) === '.git';
    // A git directory's `logs` has a HEAD too.
    if (shown.has(path) || !['HEAD', 'objects'].every((name) => childrenOf(after).has(name))) return false;
    const [log, stashes] = ['logs/HEAD', 'logs/refs/stash'].map((name) => addedToLog(search, below(path, name)));
    const mayHaveCommits = log === undefined || COMMITTING.test(log) || stashes !== '';
    const isNew = !childrenOf(find(start, path)).has('HEAD');
    if (isNew || mayHaveCommits) found.push({ gitDir: path, isFetched: !mayHaveCommits && CLONING.test(log) });
    return false;
  });
  return found.sort((one, other) => Number(one.isFetched) - Number(other.isFetched));
}
