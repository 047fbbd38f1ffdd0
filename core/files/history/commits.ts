// Finds the commits and stashes that a task made.
import * as fs from 'node:fs';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { formatFirst } from '../../../shared/text.ts';
import { isOutOfRoom } from '../../system/disk.ts';
import { besideOwners, knownIn, type Repository } from '../git/repository.ts';
import { present } from '../git/run.ts';
import { below, differences, find, inside, isFolder, type RawPath, toText } from '../tree.ts';
import { prefixOf, storesOf } from '../view/view.ts';
import { type OwnRepository, ownRepositoryAt } from './own.ts';
import { packOf, writePack } from './packs.ts';
import { type Search, strayRepositories } from './strays.ts';
import { type Branch, branchesIn, fillFrom, REFS, tagsLeftOut, tipsIn } from './tips.ts';

/** Each takes several runs of git. */
const OWN_REPOSITORIES = 100;
const NAMED_REPOSITORIES = 10;
const NAMED_TAGS = 5;

const WORKTREES = /^worktrees(\/[^/]+(\/HEAD)?)?$/;

export interface History {
  /** The repository's place in the view's list. */
  repository: number;
  /** The commit that the task ended on. */
  head: string | undefined;
  branches: Branch[];
}

/** The commits that lead to all of a task's work in one repository. */
export const tipsOf = ({ branches, head }: History): string[] => [
  ...branches.map(({ commit }) => commit),
  ...(head ? [head] : []),
];

function historyOf(search: Search, repository: Repository, index: number, leftOut: string[]): History | undefined {
  const { layout, view, start, now, packs } = search;
  const [before, after] = [start, now].map((tree) => find(tree, below(repository.path, '.git')));
  const moved = differences(before, after, isFolder, (path) => !REFS.test(path) && !WORKTREES.test(path));
  if (!isFolder(after) || moved.length === 0 || !view.saved) return undefined;
  const [stores, { root: parent, views }] = [storesOf(layout, view), layout];
  const fill = (folder: string) => fillFrom(after, stores, folder);
  return besideOwners({ parent, views, owner: view.saved.owner, repository, fill }, (git) => {
    const tips = tipsIn(git, after, stores);
    const known = present(git, knownIn(views, repository));
    const history = { repository: index, head: tips.head, branches: branchesIn(git, tips, known) };
    if (packs) {
      fs.mkdirSync(packs, { recursive: true });
      writePack(git, tipsOf(history), known, packOf(packs, index));
    }
    const tags = tagsLeftOut(tips, history.branches, before, stores).map(
      ({ name, commit }) => `${JSON.stringify(toText(name))} at ${commit.slice(0, 7)}`,
    );
    if (tags.length > 0)
      leftOut.push(`Keep makes no tags, so these stay with the task: ${formatFirst(tags, NAMED_TAGS)}.`);
    return history;
  });
}

/** To be called on the task's disk. A repository that cannot be read is named in `leftOut`, and loses nothing else. */
export function findHistories(search: Search): { histories: History[]; own: OwnRepository[]; leftOut: string[] } {
  const { view } = search;
  const leftOut: string[] = [];
  const unlessBroken = <T>(path: RawPath, read: () => T | undefined): T[] => {
    try {
      return [read()].filter((found) => found !== undefined);
    } catch (error) {
      if (codeOf(error) === 'disk_full' || isOutOfRoom(error)) throw error;
      const name = JSON.stringify(toText(inside(prefixOf(view), path) || '.'));
      leftOut.push(`The task's commits in ${name} could not be read, and stay with the task: ${messageOf(error)}`);
      return [];
    }
  };
  const histories = (view.saved?.repositories ?? []).flatMap((repository, index) =>
    unlessBroken(repository.path, () => historyOf(search, repository, index, leftOut)),
  );
  const own = (view.saved?.realFolder ? strayRepositories(search) : []).flatMap((stray, index) =>
    unlessBroken(stray.gitDir, () => {
      if (index >= OWN_REPOSITORIES) throw new Error(`it made more than ${OWN_REPOSITORIES} repositories.`);
      return ownRepositoryAt(search, stray, `own-${index}`);
    }),
  );
  return { histories, own, leftOut: leftOut.slice(0, NAMED_REPOSITORIES) };
}
