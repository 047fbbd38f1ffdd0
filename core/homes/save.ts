// On a thread, once a task's processes are gone: stores what it changed in its home, and only that. So two tasks can
// use one home at once.
import * as fs from 'node:fs';
import type { Layout } from '../files/layout.ts';
import { load } from '../files/stored.ts';
import { onDisk } from '../system/own-disk.ts';
import { Changes } from './changes.ts';
import { type Start, startFile } from './load.ts';
import { exchangeSignIns } from './sign-ins.ts';
import { withStore } from './store.ts';
import { list } from './tree.ts';
import { forgetHome } from './unstored.ts';

function storeChanges(layout: Layout, store: string, isLate: boolean): void {
  onDisk(layout, () => {
    const start = load<Start>(startFile(layout), (bytes) => JSON.parse(bytes.toString()));
    if (!start) return;
    const { leftOut, stamps } = start;
    withStore(store, () => {
      const exchanged = exchangeSignIns(layout, store, isLate);
      const before = new Map(stamps.filter(([path]) => !exchanged.includes(path)));
      new Changes({ layout, store, isLate }, before, list(layout.home, [...leftOut, ...exchanged])).store();
    });
  });
}

/** Returns once the changes are on disk. Does nothing if the task never got its home. */
export function saveHome(layout: Layout, store: string, isLate: boolean): void {
  if (!fs.existsSync(layout.discarded)) storeChanges(layout, store, isLate);
  forgetHome(layout);
}
