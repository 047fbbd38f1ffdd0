// A task's commits as packs: saved when it ends, and completed for the owner's repository when they are kept.
import * as fs from 'node:fs';
import { using } from '../../system/files.ts';
import { asLines, type Git } from '../git/run.ts';

export const packOf = (packs: string, repository: number | string): string => `${packs}/${repository}.pack`;

/** Writes what `commits` lead to and `known` do not. */
export function writePack(git: Git, commits: string[], known: string[], file: string): void {
  const input = asLines([...commits, ...known.map((commit) => `^${commit}`)]);
  using(fs.openSync(file, 'w'), (output) => git(['pack-objects', '--revs', '--stdout', '-q'], { input, output }));
}
