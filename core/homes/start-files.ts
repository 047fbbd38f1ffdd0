// The files of a home as a task got them, against which two tasks' changes are merged. A stored file is only ever
// replaced, so a second name for it is enough.
import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import type { Layout } from '../files/layout.ts';
import { removeTrees } from '../system/files.ts';
import { flushEach } from '../system/flush.ts';
import { isJournal } from './journals.ts';
import { type Listing, pathIn } from './tree.ts';

export const startOf = (layout: Layout, path: string): string => `${layout.homeStart}/${sha256(path)}`;

export function rememberStart(layout: Layout, store: string, stored: Listing): void {
  removeTrees(layout.homeStart);
  fs.mkdirSync(layout.homeStart);
  for (const [path, stats] of stored) {
    if (!stats.isFile() || isJournal(path, stats)) continue;
    try {
      fs.linkSync(pathIn(store, path), startOf(layout, path));
    } catch (error) {
      if (!['EXDEV', 'EMLINK'].includes(codeOf(error) ?? '')) throw error;
      fs.copyFileSync(pathIn(store, path), startOf(layout, path));
      flushEach(startOf(layout, path));
    }
  }
  flushEach(layout.homeStart, layout.root);
}
