// What a task changed, in a few bounded facts.
import type { MadeBranch, Summary } from '../../shared/events.ts';
import { branchFields, changeFields, type KeepFields } from './keep/event.ts';
import { branchName, unkept } from './keep/keep.ts';
import type { Layout } from './layout.ts';
import { inside, toText } from './tree.ts';
import { isIgnoredItem, listed, type Work, withWork } from './work.ts';

export function branchesMade(layout: Layout, { histories = [], view, prefix }: Work): MadeBranch[] {
  return histories.flatMap(({ repository, branches }) => {
    const path = inside(prefix, view?.saved?.repositories[repository]?.path ?? '');
    return branches.map(({ name, commit, commits, subject }) => ({
      name: toText(branchName(layout, name)),
      commit,
      commits,
      subject: toText(subject),
      ...(path && { repository: toText(path) }),
    }));
  });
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
    const branches = (work.histories ?? []).flatMap((history) => history.branches);
    if (work.items.length === 0 && branches.length === 0) return undefined;
    const named = branches.map(({ name, commit }) => ({ name: branchName(layout, name), commit }));
    // If not all fit, the files that a person would look for come first.
    const ignored = new Set(work.items.filter((item) => isIgnoredItem(work, item)));
    const items = [...work.items.filter((item) => !ignored.has(item)), ...ignored];
    return { result: 'pending', ...changeFields(items), ...branchFields(named) };
  });
}
