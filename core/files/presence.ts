// Tells a task that changed nothing from one whose files are gone.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { Refusal } from '../../shared/errors.ts';
import type { Layout } from './layout.ts';
import { assertNotLost } from './view/pending.ts';
import { readView, type View } from './view/view.ts';

export function assertPresent({ id, root }: Layout): void {
  if (!fs.existsSync(dirname(root)))
    throw new Refusal('conflict', `The files of task ${id} were pruned, or never were on this box.`);
}

export function assertNotDiscarded({ id, discarded }: Layout): void {
  if (fs.existsSync(discarded))
    throw new Refusal('conflict', `The files of task ${id} were thrown away for their size.`);
}

/** The view of a task that is not sealed. Undefined only if the task never got as far as having files. */
export function viewToRead(layout: Layout): View | undefined {
  assertPresent(layout);
  assertNotDiscarded(layout);
  const view = readView(layout);
  const hasFiles = [layout.work, layout.image, layout.layer].some((path) => fs.existsSync(path));
  if (!view && hasFiles) throw new Error(`${layout.view} is missing.`);
  assertNotLost(layout.views, view?.saved);
  return view;
}
