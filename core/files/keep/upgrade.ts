// Keeps that version 0.1 made, or was making when it stopped. It wrote no record, and always applied every change.
import * as fs from 'node:fs';
import { flushEach } from '../../system/flush.ts';
import { reach, statAt } from '../content.ts';
import { readChanges } from '../layer.ts';
import type { Layout } from '../layout.ts';
import { save } from '../stored.ts';
import { below, isFolder, parentOf } from '../tree.ts';
import { withWork } from '../work.ts';
import { apply, type Logged, settle } from './apply.ts';
import { ownerOf } from './keep.ts';
import { type Keep, keepFolder, recordOf } from './record.ts';
import { reversed } from './undo.ts';

function wholeKeep(layout: Layout): Keep {
  return withWork(layout, (work) => {
    const { base, items } = work;
    const moves = items.map(({ path, before, after }) => ({ path, aside: '', from: before, to: after }));
    const paths = items.map(({ path }) => path);
    return {
      direction: 'kept',
      number: 1,
      eventsBefore: 0,
      base,
      owner: ownerOf(work),
      moves,
      added: [],
      paths,
      inBranch: [],
      commits: [],
    };
  });
}

function removeStaged(layout: Layout): void {
  const { base: root = '', deltas = [] } = readChanges(layout) ?? {};
  const staging = new Map([['', '']]);
  for (const [index, { path, before, after }] of deltas.entries()) {
    const nearest = staging.get(parentOf(path)) ?? '';
    staging.set(path, isFolder(before) && isFolder(after) ? path : nearest);
    const staged = { root, path: below(nearest, `.boxlog-${layout.id}-${index}`) };
    if (statAt(staged)) reach(staged, fs.unlinkSync);
  }
}

/** Brings the folder in line with the log, and writes the record of a keep that stands. */
export function upgrade(layout: Layout, logged: Logged): void {
  const whole = wholeKeep(layout);
  if (fs.existsSync(layout.oldKeeping)) {
    removeStaged(layout);
    if (fs.readFileSync(layout.oldKeeping, 'utf8') !== logged.keep) {
      const forward = whole.moves.map(({ path, from, to }) => ({ path, before: from, after: to }));
      const items = logged.keep === 'kept' ? forward : reversed([whole]);
      apply(layout, { ...whole, direction: 'reverted', items, isLenient: true });
      settle(layout, { keep: 'reverted', keepEvents: 1 });
    }
    fs.rmSync(layout.oldKeeping);
  }
  if (logged.keep === 'kept') {
    fs.mkdirSync(keepFolder(layout, 1), { recursive: true });
    save(recordOf(layout, 1), { ...whole, tasks: layout.tasks });
    flushEach(layout.keeps);
  }
  flushEach(layout.root);
}
