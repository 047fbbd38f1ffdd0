// Reads a task's git directory: which lines of commits it has, and which of them are new.
import * as fs from 'node:fs';
import { KIB, MIB } from '../../../shared/limits.ts';
import { ifPresent } from '../../system/files.ts';
import { reportProgress } from '../../system/job.ts';
import { ensureRoom } from '../../system/space.ts';
import { textAt } from '../content.ts';
import { copy } from '../copy.ts';
import { asLines, type Git, linesOf, present } from '../git/run.ts';
import { locationOf, type Stores } from '../stores.ts';
import { childrenOf, differences, type Entry, find, inside, pathIn } from '../tree.ts';
import { STASH_LOG, stashesIn } from '../view/stand-in.ts';

const MAX_BRANCHES = 1000;
const REFS_BYTES = 16 * MIB;
const SUBJECT_CHARS = 100;
const EARLIER_COMMITS = 20;

export const REFS = /^(HEAD|packed-refs|refs(\/.*)?|logs(\/refs(\/stash)?)?)$/;
/** Nothing else of a task's repository is read: no config, hook, alternate or index of commits. */
const OBJECTS = /^objects(\/[0-9a-f]{2}(\/[0-9a-f]+)?|\/pack(\/[\w-]+\.(pack|idx))?)?$/;

/** A line of commits that only the task has. */
export interface Branch {
  /** The task's name for it, or `stash-<n>`, `detached`, `tags/<name>` or `notes/<name>`. It has a character for each byte. */
  name: string;
  commit: string;
  /** How many of its commits are new. */
  commits: number;
  subject: string;
  /** The nearest of its other new commits. */
  earlier: { commit: string; subject: string }[];
}

/** The task's refs that may lead to work of its own, by the name that each would get. */
export function tipsIn(git: Git, gitDir: Entry | undefined, stores: Stores) {
  const log = find(gitDir, STASH_LOG.path);
  const stashLog = log && textAt(locationOf(log, stores), STASH_LOG.bytes);
  const refs = linesOf(git(['for-each-ref', '--format=%(refname) %(objectname) %(*objectname) %(symref)'])).map(
    (line) => {
      const [name = '', commit = '', tagged, target] = line.split(' ');
      return { name, object: commit, commit: tagged || commit, isSymbolic: Boolean(target) };
    },
  );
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
    /** One of these becomes a branch only if no other tip leads to its commit. */
    others: [
      ...[...(head ? [head] : []), ...worktreeHeadsIn(gitDir, stores)].map((commit) => ({ name: 'detached', commit })),
      ...under('refs/').filter(({ name }) => /^(tags|notes)\//.test(name)),
    ],
    tags: refs.filter(({ name, isSymbolic }) => name.startsWith('refs/tags/') && !isSymbolic),
    fetched: under('refs/remotes/').map(({ commit }) => commit),
  };
}

/** The tags that the task made or moved, but for those that a branch stands for in full. `start` is its `.git` as it began. */
export function tagsLeftOut(
  { tags }: ReturnType<typeof tipsIn>,
  branches: Branch[],
  start: Entry | undefined,
  stores: Stores,
): { name: string; commit: string }[] {
  const packed = find(start, 'packed-refs');
  const owners = new Set(linesOf((packed && textAt(locationOf(packed, stores), packed.size + 1)) ?? ''));
  const kept = new Set(branches.map(({ name }) => `refs/${name}`));
  return tags.flatMap(({ name, object, commit }) =>
    owners.has(`${object} ${name}`) || (kept.has(name) && object === commit)
      ? []
      : { name: name.slice('refs/tags/'.length), commit },
  );
}

/** Every object that a git directory names in its refs, or in the logs of HEAD and the stash. */
export function namedIn(gitDir: Entry | undefined, stores: Stores): string[] {
  const files = differences(undefined, gitDir, undefined, (path) => !REFS.test(path) && path !== 'logs/HEAD');
  const texts = files.map(({ after }) => after?.kind === 'file' && textAt(locationOf(after, stores), REFS_BYTES));
  return [...new Set(texts.flatMap((text) => (text ? (text.match(/\b[0-9a-f]{40,64}\b/g) ?? []) : [])))];
}

export function branchesIn(git: Git, tips: ReturnType<typeof tipsIn>, known: string[]): Branch[] {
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
  const titled = (commit: string) => ({ commit, subject: graph.get(commit)?.subject ?? '' });
  const taken: string[] = [];
  return own.map(({ name: wanted, commit }) => {
    let name = wanted;
    const clashes = (other: string) => inside(other, name) !== undefined || inside(name, other) !== undefined;
    while (taken.some(clashes)) name = `_${name}`;
    taken.push(name);
    const [, ...others] = reach([commit]);
    return {
      name,
      ...titled(commit),
      commits: others.length + 1,
      earlier: others.slice(0, EARLIER_COMMITS).map(titled),
    };
  });
}

/** The HEADs of the worktrees that the task added and left on no branch. */
function worktreeHeadsIn(gitDir: Entry | undefined, stores: Stores): string[] {
  return [...childrenOf(find(gitDir, 'worktrees')).values()].flatMap((worktree) => {
    const head = find(worktree, 'HEAD');
    return (head && textAt(locationOf(head, stores), KIB)?.match(/^[0-9a-f]{40,64}$/m)?.[0]) || [];
  });
}

/** Copies the refs and objects of a task's git directory into a scratch repository. */
export function fillFrom(gitDir: Entry | undefined, stores: Stores, folder: string): void {
  const wanted = differences(undefined, gitDir, undefined, (path) => !REFS.test(path) && !OBJECTS.test(path));
  ensureRoom(folder, 3 * wanted.reduce((bytes, { after }) => bytes + (after?.size ?? 0), 0), wanted.length);
  for (const [done, { path, after: entry }] of wanted.entries()) {
    reportProgress("Reading the task's commits", done, wanted.length);
    if (entry?.kind === 'folder' && path !== 'HEAD') fs.mkdirSync(pathIn(folder, path), { recursive: true });
    if (entry?.kind !== 'file') continue;
    fs.rmSync(pathIn(folder, path), { force: true });
    ifPresent(() => copy('file', locationOf(entry, stores), pathIn(folder, path)));
  }
}
