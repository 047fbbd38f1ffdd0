// Keeps the repositories that `history/own.ts` saved. Where the folder has none in that place, the saved git directory
// is put there like any other files. Where it has one, that gets branches.
import { Refusal } from '../../../shared/errors.ts';
import { entryAt, listAt, statAt } from '../content.ts';
import { type Added, completes, type Session } from '../git/branches.ts';
import { largeFilesIn } from '../git/large-files.ts';
import { findParts, inOwners } from '../git/repository.ts';
import { refTargets } from '../git/run.ts';
import type { OwnRepository } from '../history/own.ts';
import { packOf } from '../history/packs.ts';
import type { Layout } from '../layout.ts';
import { below, differences, type Entry, entryOf, isFolder, isGit, type RawPath, toRaw, toText } from '../tree.ts';
import type { Item } from '../work.ts';

function savedTree(root: string, path: RawPath): Entry {
  const entry = { ...(entryAt({ root, path }) as Entry), store: 'work', mode: 0o755, children: new Map() };
  listAt({ root, path }, (name, stats) => {
    const file = { ...entryOf(stats, 'work', below(path, name)), mode: 0o644 };
    entry.children.set(name, stats.isDirectory() ? savedTree(root, below(path, name)) : file);
  });
  return entry;
}

export interface Placing {
  layout: Layout;
  base: string;
  session: Session;
  isLimited?: boolean;
  branchName(name: string): string;
}

/**
 * The files to put in the folder, or else the branches to add to the repository that is there. `isLeft` if that lacks the
 * history on which the task's commits rest.
 */
export function placeRepository(
  own: OwnRepository,
  placing: Placing,
): { items: Item[]; added: Added[]; isLeft?: boolean } {
  const { layout, base, session, isLimited, branchName } = placing;
  const [root, gitDir] = [layout.packs, below(own.path, '.git')];
  const tree = savedTree(root, own.name);
  const files = differences(undefined, tree).map(({ after }) => after as Entry);
  if (!statAt({ root: base, path: gitDir })) {
    const items = [{ ...tree, children: undefined }, ...files].map((entry) => ({
      path: gitDir + entry.path.slice(own.name.length),
      after: { ...entry, at: { root, path: entry.path } },
    }));
    return { items, added: [] };
  }
  const access = { base, owner: session.owner, closed: [layout.tasks, layout.views], isLimited };
  const parts = findParts(toText(below(toRaw(base), own.path)), access);
  if (!parts)
    throw new Refusal('conflict', `${JSON.stringify(toText(gitDir))} is in the way of the task's repository.`);
  const repository = { ...parts, settings: own.settings };
  const tips = inOwners({ ...session, repository }, refTargets);
  const branches = own.branches
    .filter(({ commit }) => !tips.includes(commit))
    .map(({ name, commit }) => ({ name: branchName(name), commit }));
  const { incomplete } = own;
  const packs = incomplete
    ? [packOf(root, own.name)]
    : files.flatMap(({ path }) => (/\/objects\/pack\/.*\.pack$/.test(path) ? `${root}/${path}` : []));
  if (incomplete && branches.length > 0) {
    const needed = branches.map(({ commit }) => commit).filter((commit) => !incomplete.packed.includes(commit));
    if (!completes(session, repository, packOf(root, own.name), needed))
      return { items: [], added: [], isLeft: !incomplete.isFetched };
  }
  const largeFiles = largeFilesIn(tree, { layout, base, work: root });
  return { items: [], added: branches.length > 0 ? [{ repository, packs, largeFiles, branches }] : [] };
}

/**
 * Readies the undo of git directories that a keep put in place. Returns what the owner has added to them, without
 * which an undo would leave their commits with no parents. Git writes its index even for `git status`, so that may go.
 */
export function addedToRepositories(root: string, items: Item[]): RawPath[] {
  const placed = new Set(items.map(({ path }) => path));
  const added: RawPath[] = [];
  for (const item of items.filter(({ path }) => isGit(path))) {
    const { path, before } = item;
    if (/(^|\/)\.git\/index$/.test(path)) item.before = entryAt({ root, path }) ?? before;
    if (!isFolder(before) || !/(^|\/)\.git\/(objects|refs)(\/|$)/.test(path)) continue;
    listAt({ root, path }, (name) => placed.has(below(path, name)) || added.push(below(path, name)));
  }
  return added;
}
