// On a thread: the marks of the tasks whose changes to a home are not stored yet.
import * as fs from 'node:fs';
import { type Layout, layoutOf } from '../files/layout.ts';
import { ifPresent } from '../system/files.ts';
import { flushEach } from '../system/flush.ts';

/** The tasks in this folder that have the mark. */
export const unstoredIn = (tasks: string): string[] =>
  fs.readdirSync(tasks).filter((id) => fs.existsSync(layoutOf(tasks, id).unstored));

/** From now on nothing of the task's home waits to be stored. */
export function forgetHome(layout: Layout): void {
  ifPresent(() => {
    fs.unlinkSync(layout.unstored);
    flushEach(layout.root);
  });
}
