// What a keep is made of.
import * as fs from 'node:fs';
import { Refusal } from '../../../shared/errors.ts';
import type { KeepRequest } from '../../../shared/events.ts';
import type { Spec } from '../../../shared/spec.ts';
import { removeTrees } from '../../system/files.ts';
import { type Added, type Session, withoutPresent } from '../git/branches.ts';
import { partsOf } from '../history/parts.ts';
import type { Layout } from '../layout.ts';
import type { Owner } from '../owner.ts';
import { load } from '../stored.ts';
import { below, byPath, inside, isFolder, type RawPath, toText } from '../tree.ts';
import { linksOf } from '../view/saved.ts';
import { choose, chosenPaths, type Item, isIgnoredItem, isUnder, type Work, withWork } from '../work.ts';
import { type Applying, apply } from './apply.ts';
import { conflictFields, type KeepFields, keptFields, type NamedBranch } from './event.ts';
import { branchOfAll } from './last-commit.ts';
import { placeRepository } from './own-repositories.ts';
import { type Keep, keepFolder, readKeeps } from './record.ts';
import type { History } from './task-history.ts';

export interface Keeping extends KeepRequest {
  spec: Pick<Spec, 'folder' | 'git'>;
  eventsBefore: number;
  isLimited?: boolean;
  history: History;
}

export const branchName = ({ id }: Layout, name: string): string => `boxlog/${id}/${name}`;

/** Version 0.1 noted no owner, so for its tasks the folder's present one counts. */
export function ownerOf({ base, owner }: Work): Owner {
  const { uid = 0, gid = 0 } = owner ?? fs.statSync(base || '/', { throwIfNoEntry: false }) ?? {};
  return { uid, gid };
}

/** What of a task's work is neither in the folder nor in a branch. */
export function unkept(layout: Layout, work: Work, keeps = readKeeps(layout)) {
  const paths = new Set(keeps.flatMap((keep) => [...keep.paths, ...keep.inBranch]));
  const commits = new Set(keeps.flatMap((keep) => keep.commits));
  const branches = [...(work.histories ?? []), ...(work.own ?? [])]
    .flatMap((history) => history.branches)
    .filter(({ commit }) => !commits.has(commit));
  return { items: work.items.filter(({ path }) => !paths.has(path)), branches };
}

function branchesOf(
  layout: Layout,
  { histories = [], view }: Work,
  session: Session,
  kept: Set<string>,
  folder: string,
): Added[] {
  return histories.flatMap((history) => {
    const branches = history.branches.map(({ name, commit }) => ({ name: branchName(layout, name), commit }));
    const isNew = branches.some(({ name }) => !kept.has(name));
    return view && isNew ? { ...partsOf({ layout, view, session, folder }, history), branches } : [];
  });
}

type Content = Pick<Applying, 'items' | 'added' | 'paths' | 'inBranch' | 'commits' | 'ownRepositories' | 'isPart'> & {
  shown: Item[];
  /** The branches of the repositories that `items` puts in place. */
  placed?: NamedBranch[];
};

function ownRepositories(layout: Layout, work: Work, request: Keeping, session: Session, keeps: Keep[]) {
  const kept = new Set(keeps.flatMap((keep) => keep.ownRepositories ?? []));
  const { isLimited, ignored = true } = request;
  const placing = {
    layout,
    base: work.base,
    session,
    isLimited,
    branchName: (name: string) => branchName(layout, name),
  };
  return (work.own ?? [])
    .filter(({ path }) => !kept.has(path) && (ignored || path === '' || !work.isIgnored(path, true)))
    .map((own) => ({ ...own, ...placeRepository(own, placing) }));
}

function intoFolder(
  layout: Layout,
  work: Work,
  request: Keeping,
  session: Session,
  keeps: Keep[],
  folder: string,
): Content {
  const paths = chosenPaths(work, request, request.spec.folder);
  const idle = paths.find((path) => !work.items.some((item) => inside(path, item.path) !== undefined));
  if (idle) throw new Refusal('bad_request', `Task ${layout.id} changed nothing at ${JSON.stringify(toText(idle))}.`);
  const kept = new Set(keeps.flatMap((keep) => keep.paths));
  const items = choose(work, paths, request.ignored).filter(({ path }) => !kept.has(path));
  const names = new Set(
    keeps.flatMap(({ added }) => added.flatMap(({ branches }) => branches.map(({ name }) => name))),
  );
  const added = paths.length > 0 ? [] : branchesOf(layout, work, session, names, folder);
  const all = paths.length > 0 ? [] : ownRepositories(layout, work, request, session, keeps);
  const [own, left] = [all.filter(({ isLeft }) => !isLeft), all.find(({ isLeft }) => isLeft)];
  const isIdle = items.length + added.length + own.length === 0;
  if (isIdle && left) {
    throw new Refusal(
      'conflict',
      `The task's commits in ${JSON.stringify(toText(left.path))} rest on history that your clone there lacks. Fetch what the task fetched, or move its .git aside, and keep again.`,
    );
  }
  if (isIdle && keeps.length > 0) {
    throw new Refusal(
      'conflict',
      `Task ${layout.id} has nothing to keep: ${paths.length > 0 ? 'those' : 'its'} changes are kept already.`,
    );
  }
  return {
    items: [...items, ...own.flatMap((one) => one.items)].sort(byPath),
    shown: items,
    isPart: work.items.length > items.length + kept.size,
    added: [...added, ...own.flatMap((one) => one.added)],
    placed: own.flatMap(({ path, items, branches }) =>
      items.length > 0 ? branches.map((branch) => ({ ...branch, placedAt: path || '.' })) : [],
    ),
    commits: [...added, ...own].flatMap(({ branches }) => branches.map(({ commit }) => commit)),
    ownRepositories: own.map(({ path }) => path),
    paths: items.map(({ path }) => path),
    inBranch: [],
  };
}

function intoBranch(layout: Layout, work: Work, request: Keeping, session: Session, folder: string): Content {
  const { view, prefix, histories } = work;
  const repositories = view?.saved?.repositories ?? [];
  const repository = repositories.findLast(({ path }) => inside(path, prefix) !== undefined);
  if (!view || !repository)
    throw new Refusal('conflict', `The folder of task ${layout.id} is in no git repository that the box can use.`);
  const paths = chosenPaths(work, request, request.spec.folder);
  const inner = repositories.filter((other) => other !== repository).map(({ path }) => path);
  const isChosen = (inTree: RawPath) => {
    const path = inside(prefix, inTree);
    return path !== undefined && isUnder(paths, path) && !inner.some((top) => inside(top, inTree) !== undefined);
  };
  const shown = work.items.filter((item) => isChosen(below(prefix, item.path)) && !isIgnoredItem(work, item));
  const changed = shown
    .filter(({ before, after }) => [before, after].some((side) => side && !isFolder(side)))
    .map(({ path }) => below(prefix, path));
  const index = repositories.indexOf(repository);
  const history = histories?.find((one) => one.repository === index) ?? {
    repository: index,
    head: repository.head,
    branches: [],
  };
  fs.mkdirSync(folder, { recursive: true });
  const leftovers = { layout, view, session, folder, repository, history, changed, isChosen, author: request.spec.git };
  const added = [branchOfAll(leftovers, request.branch as string)];
  return {
    items: [],
    shown,
    added,
    commits: history.head ? [history.head] : [],
    paths: [],
    inBranch: shown.map(({ path }) => path),
  };
}

/** The task must be sealed. Returns the fields of the event to log, after which `settle` must follow. */
export function keep(layout: Layout, request: Keeping): KeepFields {
  return withWork(layout, (work) => {
    const keeps = readKeeps(layout);
    const number = (keeps.at(-1)?.number ?? 0) + 1;
    const session = { parent: layout.root, owner: ownerOf(work) };
    removeTrees(keepFolder(layout, number));
    const {
      shown,
      placed = [],
      ...content
    } = request.branch === undefined
      ? intoFolder(layout, work, request, session, keeps, keepFolder(layout, number))
      : intoBranch(layout, work, request, session, keepFolder(layout, number));
    const added = content.added.map((one) => withoutPresent(session, one));
    let links: Map<number, RawPath[]> | undefined;
    const namesOf = (inode: number) => {
      links ??= work.view?.saved && load(linksOf(layout.views, work.view.saved));
      return links?.get(inode) ?? [];
    };
    const { eventsBefore, merge, isLimited, history } = request;
    const result = apply(layout, {
      ...content,
      added,
      direction: 'kept',
      number,
      eventsBefore,
      base: work.base,
      owner: session.owner,
      merge,
      isLimited,
      history,
      namesOf,
    });
    if ('conflicts' in result) return conflictFields(result.conflicts);
    const left = unkept(layout, work, [...keeps, result]);
    return {
      ...keptFields(shown, result, [...content.added, { branches: placed }]),
      left: left.items.length + left.branches.length || undefined,
      rebuild: result.dating?.isUnsure || undefined,
    };
  });
}
