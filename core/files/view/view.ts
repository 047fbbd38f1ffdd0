// What one task was given to work on, against which its changes are found.
import { ifPresent } from '../../system/files.ts';
import { readWhole } from '../content.ts';
import { type Layout, TOP } from '../layout.ts';
import { load } from '../stored.ts';
import { locationOf, type Stores } from '../stores.ts';
import { below, type Entry, find, type RawPath } from '../tree.ts';
import { Ignored, RULES_BYTES } from './ignored.ts';
import { scopeOf } from './repositories.ts';
import { type Saved, treeOf } from './saved.ts';

export interface View {
  /** Settled when the task first starts. */
  kind?: 'overlay' | 'copy';
  /** The real path of the workspace or folder. */
  base: string;
  /** The tasks whose changes lie on the base, newest first. */
  layers: string[];
  /** The tasks that it continues and whose changes count as its own, oldest first. */
  earlier?: string[];
  /** Paths in the tree that the task neither sees nor may make. */
  hidden: RawPath[];
  /** For a copy: the stamp that each copied file got. */
  copies: Map<RawPath, string>;
  saved?: Saved;
  /** Version 0.1 saved no view. It listed the base here, and shared all of it live. */
  tree?: Entry;
}

/** Undefined only if the task has none. */
export const readView = (layout: Layout): View | undefined => load<View>(layout.view);

/** The base as the task saw it, without the layers. */
export function baseTree({ views }: Layout, { saved, tree, base }: View): Entry {
  return saved ? treeOf(views, base, saved) : (tree as Entry);
}

export const prefixOf = (view: View | undefined): RawPath => view?.saved?.prefix ?? '';

/** Where the top of the tree stands in each layer of the task's overlay. */
export const topOf = ({ kind, saved }: View): string => (kind === 'overlay' && saved ? TOP : '');

export function storesOf(layout: Layout, view: View): Stores & { work: string } {
  return { layout, base: view.base, owner: view.saved?.owner, work: below(layout.work, topOf(view)) };
}

/** Git's rules as they were when the view was taken. They answer for paths in the tree. */
export function ignoredIn(layout: Layout, view: View): Ignored {
  const { saved } = view;
  const tree = baseTree(layout, view);
  const scopes = (saved?.repositories ?? []).map((repository) => {
    const outer = repository.path === '' ? (saved?.outerPatterns ?? []) : [];
    return scopeOf(layout.views, { ...repository, patterns: [...repository.patterns, ...outer] });
  });
  const rulesIn = (folder: RawPath) => {
    // Below a folder that is shared live, everything is ignored whatever it says.
    const entry = findSaved(tree, below(folder, '.gitignore'), !!saved);
    if (entry?.kind !== 'file' || entry.size > RULES_BYTES) return undefined;
    return ifPresent(() => readWhole(entry, locationOf(entry, storesOf(layout, view))).toString('latin1'));
  };
  return new Ignored(rulesIn, scopes);
}

function findSaved(tree: Entry, path: RawPath, stopAtLive: boolean): Entry | undefined {
  const step = (folder: Entry | undefined, name: string) =>
    stopAtLive && folder?.store === 'base' ? undefined : find(folder, name);
  return path.split('/').reduce(step, tree);
}
