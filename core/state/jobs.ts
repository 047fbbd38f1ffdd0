// The long work on the log, for the core's threads.
import { type DraftOrder, writeDrafts } from '../log/archive/write.ts';
import { realDisk } from '../system/disk.ts';
import { outlineRules } from './outline-rules.ts';

export { searchPiece, showMatches } from '../log/search/jobs.ts';
export { gistOf } from './story/gist.ts';

/** Keeps the count of bytes that it has done in `done`, which the core shares. */
export function writeArchiveDrafts(order: DraftOrder, done: Float64Array): Promise<void> {
  return writeDrafts(realDisk, order, outlineRules, (bytes) => done.fill(bytes));
}
