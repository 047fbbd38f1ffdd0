// Where the content of an entry lies.
import { entryAt, type Location, statAt } from './content.ts';
import { type Layout, layerOf, TOP } from './layout.ts';
import type { Owner } from './owner.ts';
import type { Entry } from './tree.ts';

/** The workspace or real folder. */
export interface Base {
  /** Its real path. */
  base: string;
  /** Unknown for a task of version 0.1. */
  owner?: Owner;
}

/** The stores of one task. */
export interface Stores extends Base {
  layout: Layout;
  /** The folder in `layout.work` that stands for the top of the task's tree. */
  work?: string;
}

/** The files of one layer of a saved view. */
export const savedLayer = ({ views }: Pick<Layout, 'views'>, store: string): string => `${views}/${store}/tree/${TOP}`;

export function locationOf({ store, path }: Entry, { layout, base, owner, work = layout.work }: Stores): Location {
  if (store === 'base') return { root: base, path, reader: owner };
  if (store === 'work') return { root: work, path };
  return { root: store.includes('/') ? savedLayer(layout, store) : layerOf(layout.tasks, store), path };
}

/** Whether the entry's store still has what was seen. Only the base ever changes. */
export function isIntact(entry: Entry, { base }: Base): boolean {
  return entry.store !== 'base' || entryAt({ root: base, path: entry.path })?.stamp === entry.stamp;
}

/** Where the box keeps what the delta at this place in a task's list replaces, if that was shared live. */
export const savedOriginal = (layout: Layout, index: number): Location => ({ root: layout.before, path: `${index}` });

/** The old side of a delta; undefined if it was shared live, is not saved, and has changed since. */
export function originalOf(before: Entry, index: number, stores: Stores): Location | undefined {
  const saved = savedOriginal(stores.layout, index);
  if (!before.store.includes('/') && statAt(saved)) return saved;
  return isIntact(before, stores) ? locationOf(before, stores) : undefined;
}
