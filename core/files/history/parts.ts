// What a repository needs before it can have a task's branches.
import { Refusal } from '../../../shared/errors.ts';
import { GIB } from '../../../shared/limits.ts';
import type { Added, Session } from '../git/branches.ts';
import { LARGE_FILES } from '../git/large-files.ts';
import { inOwners, type Repository } from '../git/repository.ts';
import { present } from '../git/run.ts';
import { withLayers } from '../layer.ts';
import type { Layout } from '../layout.ts';
import { locationOf } from '../stores.ts';
import { below, differences, find, nameOf } from '../tree.ts';
import { baseTree, storesOf, type View } from '../view/view.ts';
import type { History } from './commits.ts';
import { packOf, sparePackOf } from './packs.ts';

/** An object is hashed before it is added, and a file of holes costs a task nothing. */
const LARGE_FILE_BYTES = 16 * GIB;

function packsFor(layout: Layout, session: Session, repository: Repository, history: History): string[] {
  const { bases = [], spareBases, repository: index } = history;
  const has = (commits: string[]) =>
    inOwners({ ...session, repository }, (git) => present(git, commits)).length === commits.length;
  if (has(bases)) return [packOf(layout.packs, index)];
  if (spareBases && has(spareBases)) return [sparePackOf(layout.packs, index), packOf(layout.packs, index)];
  throw new Refusal(
    'conflict',
    `The commits that task ${layout.id} built on are no longer in the repository. Fetch them again, or keep only its files, from the top of its folder: boxlog keep ${layout.id} .`,
  );
}

export function partsOf(layout: Layout, view: View, session: Session, history: History): Omit<Added, 'branches'> {
  const repository = view.saved?.repositories[history.repository] as Repository;
  const now = withLayers(baseTree(layout, view), layout.tasks, [layout.id, ...view.layers]);
  const largeFiles = differences(undefined, find(now, below(repository.path, `.git/${LARGE_FILES}`))).flatMap(
    ({ path, after }) =>
      after?.kind === 'file' && after.size <= LARGE_FILE_BYTES && /^[0-9a-f]{64}$/.test(nameOf(path))
        ? { entry: after, at: locationOf(after, storesOf(layout, view)) }
        : [],
  );
  return { repository, packs: packsFor(layout, session, repository, history), largeFiles };
}
