// What a task changed, in a few bounded facts.
import type { MadeBranch, Summary } from '../../shared/events.ts';
import { branchFields, changeFields, type KeepFields } from './keep/event.ts';
import { branchName, unkept } from './keep/keep.ts';
import type { Layout } from './layout.ts';
import { inside, toText } from './tree.ts';
import { isIgnoredItem, listed, type Work, withWork } from './work.ts';

function madeBy(layout: Layout, { histories = [], own = [], view, prefix }: Work) {
  const shown = histories.map(({ repository, branches }) => {
    return { path: inside(prefix, view?.saved?.repositories[repository]?.path ?? ''), isNew: false, branches };
  });
  // A repository that the task made arrives whole, so its branches need no other names.
  return [...shown, ...own].flatMap(({ path, isNew, branches }) =>
    branches.map((branch) => ({ ...branch, path, name: isNew ? branch.name : branchName(layout, branch.name) })),
  );
}

export function branchesMade(layout: Layout, work: Work): MadeBranch[] {
  return madeBy(layout, work).map(({ name, commit, commits, subject, earlier, path }) => ({
    name: toText(name),
    commit,
    commits,
    subject: toText(subject),
    earlier: earlier.map((one) => ({ ...one, subject: toText(one.subject) })),
    ...(path && { repository: toText(path) }),
  }));
}

export function summarize(layout: Layout): Summary {
  return withWork(layout, (work) => {
    const changes = [...listed(work.items)];
    const left = unkept(layout, work);
    return {
      count: changes.length,
      ignored: changes.filter(({ item }) => isIgnoredItem(work, item)).length,
      branches: branchesMade(layout, work),
      unkept: [...listed(left.items)].length + left.branches.length,
      leftOut: work.leftOut ?? [],
    };
  });
}

/** The `pending` event of a sealed task; undefined if it has nothing to keep. */
export function offerOf(layout: Layout): KeepFields | undefined {
  return withWork(layout, (work) => {
    const branches = madeBy(layout, work);
    if (work.items.length === 0 && branches.length === 0) return undefined;
    // If not all fit, the files that a person would look for come first.
    const ignored = new Set(work.items.filter((item) => isIgnoredItem(work, item)));
    const items = [...work.items.filter((item) => !ignored.has(item)), ...ignored];
    return { result: 'pending', ...changeFields(items), ...branchFields(branches) };
  });
}
