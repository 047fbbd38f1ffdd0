// What a repository needs before it can have a task's branches.
import * as fs from 'node:fs';
import { type Added, readPack, type Session } from '../git/branches.ts';
import { largeFilesIn } from '../git/large-files.ts';
import { besideOwners, inOwners, knownIn, type Repository } from '../git/repository.ts';
import { present, refTargets } from '../git/run.ts';
import { withLayers } from '../layer.ts';
import type { Layout } from '../layout.ts';
import { below, type Entry, find } from '../tree.ts';
import { baseTree, storesOf, type View } from '../view/view.ts';
import { type History, tipsOf } from './commits.ts';
import { packOf, writePack } from './packs.ts';

export interface Taking {
  layout: Layout;
  view: View;
  session: Session;
  /** The keep's own folder. */
  folder: string;
}

/** The tree as a sealed task left it. */
export const finalTree = (layout: Layout, view: View): Entry =>
  withLayers(baseTree(layout, view), layout.tasks, [layout.id, ...view.layers]);

/** A pack with the task's commits, and with those under them that the owner has since rewritten and git has dropped. */
function packFor({ layout, session, folder }: Taking, repository: Repository, history: History): string {
  const { views } = layout;
  const [own, whole] = [packOf(layout.packs, history.repository), packOf(folder, history.repository)];
  const known = knownIn(views, repository);
  const [left, tips] = inOwners({ ...session, repository }, (git) => [present(git, known), refTargets(git)]);
  if (left.length === known.length && fs.existsSync(own)) return own;
  fs.mkdirSync(folder, { recursive: true });
  besideOwners({ ...session, views, repository }, (git) => {
    if (fs.existsSync(own)) readPack(git, own);
    writePack(git, tipsOf(history), [...left, ...tips], whole);
  });
  return whole;
}

export function partsOf(taking: Taking, history: History): Omit<Added, 'branches'> {
  const { layout, view } = taking;
  const repository = view.saved?.repositories[history.repository] as Repository;
  const now = finalTree(layout, view);
  const largeFiles = largeFilesIn(find(now, below(repository.path, '.git')), storesOf(layout, view));
  return { repository, packs: [packFor(taking, repository, history)], largeFiles };
}
