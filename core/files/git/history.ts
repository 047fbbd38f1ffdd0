// Finds the commits and stashes that a task made.
import * as fs from 'node:fs';
import { messageOf } from '../../../shared/errors.ts';
import { ifPresent, using } from '../../system/files.ts';
import { reportProgress } from '../../system/job.ts';
import { ensureRoom } from '../../system/space.ts';
import { textAt } from '../content.ts';
import { copy } from '../copy.ts';
import type { Layout } from '../layout.ts';
import { locationOf } from '../stores.ts';
import {
  below,
  childrenOf,
  differences,
  type Entry,
  find,
  inside,
  isFolder,
  nameOf,
  parentOf,
  pathIn,
  type RawPath,
  toText,
} from '../tree.ts';
import { ignoredIn, prefixOf, storesOf, type View } from '../view/view.ts';
import { besideOwners, type Repository } from './repository.ts';
import { asLines, type Git, linesOf } from './run.ts';
import { STASH_LOG, stashesIn } from './stand-in.ts';

const MAX_BRANCHES = 1000;
const SUBJECT_CHARS = 100;
const NAMED_REPOSITORIES = 10;

const REFS = /^(HEAD|packed-refs|refs(\/.*)?|logs(\/refs(\/stash)?)?)$/;
/** Nothing else of a task's repository is read: no config, hook, alternate or index of commits. */
const OBJECTS = /^objects(\/[0-9a-f]{2}(\/[0-9a-f]+)?|\/pack(\/[\w-]+\.(pack|idx))?)?$/;

/** A line of commits that only the task has. */
export interface Branch {
  /** The task's name for it, or `stash-<n>`, `detached` or `tags/<name>`. It has a character for each byte. */
  name: string;
  commit: string;
  /** How many of its commits are new. */
  commits: number;
  subject: string;
}

export interface History {
  /** The repository's place in the view's list. */
  repository: number;
  /** The commit that the task ended on. */
  head: string | undefined;
  branches: Branch[];
}

interface Search {
  layout: Layout;
  view: View;
  /** The tree when the view was taken, and as the task has it. */
  start: Entry;
  now: Entry;
  packs?: string;
}

export const packOf = (packs: string, repository: number): string => `${packs}/${repository}.pack`;

/** The task's refs that may lead to work of its own, by the name that each would get. */
function tipsIn(git: Git, stashLog: string | undefined) {
  const refs = linesOf(git(['for-each-ref', '--format=%(refname) %(objectname) %(*objectname)'])).map((line) => {
    const [name = '', commit = '', tagged] = line.split(' ');
    return { name, commit: tagged || commit };
  });
  const under = (start: string) =>
    refs.flatMap(({ name, commit }) => (name.startsWith(start) ? { name: name.slice(start.length), commit } : []));
  const stashes = [
    ...new Set([
      ...refs.filter(({ name }) => name === 'refs/stash').map(({ commit }) => commit),
      ...stashesIn(stashLog),
    ]),
  ];
  const [head] = present(git, ['HEAD']);
  return {
    head,
    named: [...under('refs/heads/'), ...stashes.map((commit, index) => ({ name: `stash-${index}`, commit }))],
    /** These count only for commits that no other leads to. */
    others: [
      ...(head ? [{ name: 'detached', commit: head }] : []),
      ...under('refs/tags/').map(({ name, commit }) => ({ name: `tags/${name}`, commit })),
    ],
    fetched: under('refs/remotes/').map(({ commit }) => commit),
  };
}

/** Those of the names that lead to an object. */
function present(git: Git, names: string[]): string[] {
  return linesOf(git(['cat-file', '--batch-check=%(objectname)'], { input: asLines(names) })).filter(
    (line) => !line.includes(' '),
  );
}

function branchesIn(git: Git, tips: ReturnType<typeof tipsIn>, known: string[]): Branch[] {
  const starts = present(git, [...[...tips.named, ...tips.others].map(({ commit }) => commit), ...tips.fetched]);
  if (starts.length === 0) return [];
  const input = asLines([...starts, ...known.map((commit) => `^${commit}`)]);
  const graph = new Map<string, { parents: string[]; subject: string }>();
  for (const line of linesOf(
    git(['log', '--stdin', '-z', `--format=%H %P%n%<(${SUBJECT_CHARS},trunc)%s`], { input }),
    '\0',
  )) {
    const [commit = '', ...parents] = (line.split('\n')[0] ?? '').trim().split(' ');
    graph.set(commit, { parents, subject: line.slice(line.indexOf('\n') + 1).replace(/ +$/, '') });
  }
  const reach = (from: string[], found = new Set<string>()) => {
    for (const left = [...from]; left.length > 0; ) {
      const commit = left.pop() as string;
      if (graph.has(commit) && !found.has(commit)) left.push(...(graph.get(commit)?.parents ?? []));
      if (graph.has(commit)) found.add(commit);
    }
    return found;
  };
  const own = tips.named.filter(({ commit }) => graph.has(commit));
  const covered = reach([...own.map(({ commit }) => commit), ...tips.fetched]);
  for (const tip of tips.others) {
    if (graph.has(tip.commit) && !covered.has(tip.commit)) own.push(tip);
    reach([tip.commit], covered);
  }
  if (own.length > MAX_BRANCHES) throw new Error(`it has more than ${MAX_BRANCHES} new branches.`);
  const taken: string[] = [];
  return own.map(({ name: wanted, commit }) => {
    let name = wanted;
    const clashes = (other: string) => inside(other, name) !== undefined || inside(name, other) !== undefined;
    while (taken.some(clashes)) name = `_${name}`;
    taken.push(name);
    return { name, commit, commits: reach([commit]).size, subject: graph.get(commit)?.subject ?? '' };
  });
}

function historyOf(search: Search, repository: Repository, index: number): History | undefined {
  const { layout, view, start, now, packs } = search;
  const [before, after] = [start, now].map((tree) => find(tree, below(repository.path, '.git')));
  const moved = differences(before, after, isFolder, (path) => !REFS.test(path));
  if (!isFolder(after) || moved.length === 0 || !view.saved) return undefined;
  const stores = storesOf(layout, view);
  const wanted = differences(undefined, after, undefined, (path) => !REFS.test(path) && !OBJECTS.test(path));
  const fill = (folder: string) => {
    ensureRoom(folder, 2 * wanted.reduce((bytes, { after }) => bytes + (after?.size ?? 0), 0), wanted.length);
    for (const [done, { path, after: entry }] of wanted.entries()) {
      reportProgress("Reading the task's commits", done, wanted.length);
      if (entry?.kind === 'folder' && path !== 'HEAD') fs.mkdirSync(pathIn(folder, path), { recursive: true });
      if (entry?.kind !== 'file') continue;
      fs.rmSync(pathIn(folder, path), { force: true });
      ifPresent(() => copy('file', locationOf(entry, stores), pathIn(folder, path)));
    }
  };
  return besideOwners({ parent: layout.root, owner: view.saved.owner, repository, fill }, (git) => {
    const log = find(after, STASH_LOG.path);
    const tips = tipsIn(git, log && textAt(locationOf(log, stores), STASH_LOG.bytes));
    const known = present(git, linesOf(fs.readFileSync(`${layout.views}/${repository.facts}.known`, 'latin1')));
    const branches = branchesIn(git, tips, known);
    if (packs) {
      const commits = [...branches.map(({ commit }) => commit), ...(tips.head ? [tips.head] : [])];
      const input = asLines([...commits, ...known.map((commit) => `^${commit}`)]);
      fs.mkdirSync(packs, { recursive: true });
      using(fs.openSync(packOf(packs, index), 'w'), (output) =>
        git(['pack-objects', '--revs', '--stdout', '-q'], { input, output }),
      );
    }
    return { repository: index, head: tips.head, branches };
  });
}

/** The repositories that the task made or moved, other than in ignored folders. */
function newRepositories({ layout, view, start, now }: Search): RawPath[] {
  const ignored = ignoredIn(layout, view);
  const isRepository = (entry: Entry | undefined) => childrenOf(entry).has('HEAD');
  const found: RawPath[] = [];
  differences(start, now, isFolder, (path, after) => {
    if (!isFolder(after)) return true;
    if (nameOf(path) !== '.git') return inside(path, prefixOf(view)) === undefined && ignored.has(path, true);
    if (isRepository(after) && !isRepository(find(start, path))) found.push(parentOf(path));
    return true;
  });
  return found;
}

/** To be called on the task's disk. A repository that cannot be read is named in `leftOut`, and loses nothing else. */
export function findHistories(search: Search): { histories: History[]; leftOut: string[] } {
  const { view } = search;
  const named = (path: RawPath) => JSON.stringify(toText(inside(prefixOf(view), path) || '.'));
  const made = view.saved?.realFolder ? newRepositories(search).slice(0, NAMED_REPOSITORIES) : [];
  const leftOut = made.map(
    (path) => `The task made a repository in ${named(path)}. Its files can be kept, but not its history.`,
  );
  const histories = (view.saved?.repositories ?? []).flatMap((repository, index) => {
    try {
      return historyOf(search, repository, index) ?? [];
    } catch (error) {
      if ((error as { code?: string }).code === 'disk_full') throw error;
      leftOut.push(`The task's commits in ${named(repository.path)} could not be read: ${messageOf(error)}`);
      return [];
    }
  });
  return { histories, leftOut };
}
