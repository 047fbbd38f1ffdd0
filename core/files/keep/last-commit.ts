// For `keep --branch`: a commit of what a task left uncommitted.
import { Refusal } from '../../../shared/errors.ts';
import type { Spec } from '../../../shared/spec.ts';
import { ensureRoom } from '../../system/space.ts';
import { type Added, readPack } from '../git/branches.ts';
import { besideOwners, type Repository } from '../git/repository.ts';
import { asLines, type Git, linesOf } from '../git/run.ts';
import type { History } from '../history/commits.ts';
import { writePack } from '../history/packs.ts';
import { finalTree, partsOf, type Taking } from '../history/parts.ts';
import { writeTree } from '../layer.ts';
import { below, type Delta, find, inside, isFolder, parentOf, type RawPath, toRaw } from '../tree.ts';
import { storesOf } from '../view/view.ts';

export interface Leftovers extends Taking {
  repository: Repository;
  history: History;
  /** The files that the task changed and that git does not ignore, in the tree. */
  changed: RawPath[];
  /** Whether a file that its commits changed counts too, as the task left it. */
  isChosen(path: RawPath): boolean;
  author: Spec['git'];
}

/** The files as the task left them, with the folders that lead to them and the attributes that stand in those. */
function workTree({ layout, view }: Leftovers, paths: RawPath[]): Delta[] {
  const now = finalTree(layout, view);
  const wanted = new Set([...paths, '.gitattributes']);
  for (const path of wanted) {
    if (parentOf(path)) wanted.add(parentOf(path)).add(below(parentOf(path), '.gitattributes'));
  }
  return [...wanted].sort().flatMap((path) => {
    const after = find(now, path);
    return after ? { path, after: isFolder(after) ? { ...after, mode: 0o755 } : after } : [];
  });
}

const SUBMODULE_MODE = '160000';

interface Wanted {
  files: RawPath[];
  folders: RawPath[];
}

function commitOn(git: Git, head: string | undefined, wanted: Wanted, { layout, author }: Leftovers): string {
  const env = { GIT_WORK_TREE: '.', GIT_DIR: '..' };
  if (head) git(['read-tree', head]);
  const update = (paths: RawPath[], ...flags: string[]) =>
    git(['-C', 'tree', 'update-index', ...flags, '-z', '--stdin'], { env, input: asLines(paths, '\0') });
  if (wanted.folders.length > 0) {
    // A folder's entry is that of the file which stood there, unless it is a submodule's.
    const entries = linesOf(git(['-C', 'tree', 'ls-files', '--stage', '-z'], { env }), '\0');
    const submodules = entries.filter((entry) => entry.startsWith(SUBMODULE_MODE));
    const staying = new Set(submodules.map((entry) => entry.slice(entry.indexOf('\t') + 1)));
    update(
      wanted.folders.filter((path) => !staying.has(path)),
      '--force-remove',
    );
  }
  update(wanted.files, '--add', '--remove', '--replace');
  const tree = git(['write-tree']).trim();
  if (head && git(['rev-parse', `${head}^{tree}`]).trim() === tree) return head;
  const identity = ['-c', `user.name=${author?.name || 'boxlog'}`, '-c', `user.email=${author?.email ?? ''}`];
  const input = `Commit what task ${layout.id} left uncommitted\n`;
  return git([...identity, 'commit-tree', ...(head ? ['-p', head] : []), tree], { input }).trim();
}

/** The branch to add. Its last commit is saved as a pack in the keep's folder. */
export function branchOfAll(leftovers: Leftovers, name: string): Added {
  const { layout, view, session, repository, history, changed, isChosen, folder } = leftovers;
  const { head } = history;
  const parts = partsOf(leftovers, history);
  const { packs } = parts;
  const withCommits = <T>(use: (git: Git) => T, fill?: (folder: string) => void) =>
    besideOwners({ ...session, views: layout.views, repository, fill }, (git) => {
      for (const pack of packs) readPack(git, pack);
      return use(git);
    });

  const committed = withCommits((git) => {
    try {
      git(['check-ref-format', '--branch', name]);
    } catch {
      throw new Refusal('bad_request', `${JSON.stringify(name)} is not a name that git allows for a branch.`);
    }
    const names = ['-r', '-z', '--name-only'];
    if (!head || head === repository.head) return [];
    return linesOf(
      git(repository.head ? ['diff-tree', ...names, repository.head, head] : ['ls-tree', ...names, head]),
      '\0',
    );
  });
  const isSeen = (path: RawPath) => !view.hidden.some((hidden) => inside(hidden, path) !== undefined);
  const wanted = [...new Set([...changed, ...committed.filter((path) => isChosen(path) && isSeen(path))])];
  const deltas = workTree(leftovers, wanted);
  const folders = new Set(deltas.filter(({ after }) => isFolder(after)).map(({ path }) => path));
  const fill = (scratch: string) => {
    const room = (bytes: number, files: number) => ensureRoom(scratch, 3 * bytes, 2 * files);
    writeTree(`${scratch}/tree`, deltas, storesOf(layout, view), { shared: () => false, room });
  };
  const commit = withCommits((git) => {
    const files = wanted.filter((path) => !folders.has(path));
    const last = commitOn(git, head, { files, folders: wanted.filter((path) => folders.has(path)) }, leftovers);
    writePack(git, [last], head ? [head] : [], `${folder}/last.pack`);
    return last;
  }, fill);
  return { ...parts, packs: [...packs, `${folder}/last.pack`], branches: [{ name: toRaw(name), commit }] };
}
