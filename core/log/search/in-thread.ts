import { availableParallelism } from 'node:os';
import type { LogMatch } from '../../../shared/history.ts';
import { Semaphore } from '../../../shared/semaphore.ts';
import { jobRunner } from '../../system/threads.ts';
import type { Archive } from '../archive/archive.ts';
import type { LogFile } from '../log-file.ts';
import type { StoredLine } from '../stored-log.ts';
import type * as jobs from './jobs.ts';
import type { Ranges, SketchFile } from './sketches.ts';

/** All searches together use no more threads than this, so that tasks find theirs free. */
export const SEARCH_THREADS = Math.min(3, availableParallelism());

const inThread = jobRunner<typeof jobs>();
const threads = new Semaphore(SEARCH_THREADS);

/** What every part of one search has in common. */
export interface Search {
  log: LogFile;
  words: string[];
  sketches?: SketchFile;
  signal: AbortSignal;
}

/**
 * Searches an archive, or log.jsonl. Undefined if log.jsonl was archived meanwhile, and the caller must search again.
 */
async function searchPiece({ log, words, sketches }: Search, archive: Archive | undefined, ranges: Ranges) {
  const { bytes } = archive?.label.start ?? log.start;
  const piece = { path: archive?.packed.path ?? log.places.log, sum: archive?.packed.contents.sum, start: bytes };
  const job = inThread('searchPiece', piece, ranges, words, sketches);
  await job.catch(() => {});
  // If log.jsonl was archived meanwhile, the thread may have read the file that took its place.
  return archive || log.start.bytes === bytes ? job : undefined;
}

/** Where the lines that hold every word start. The ranges are of whole lines, in order, and in no gap. */
export function searchRanges(search: Search, ranges: Ranges): Promise<number[]> {
  const { log, signal } = search;
  return threads.run(async () => {
    const starts: number[][] = [];
    for (let left = ranges; left[0] && !signal.aborted; ) {
      const archive = log.archiveAt('bytes', left[0][0]);
      const end = archive?.label.end.bytes ?? Number.POSITIVE_INFINITY;
      const now: Ranges = left.filter(([from]) => from < end).map(([from, to]) => [from, Math.min(to, end)]);
      const found = await searchPiece(search, archive, now);
      if (!found) continue;
      starts.push(found);
      left = left.filter(([, to]) => to > end).map(([from, to]) => [Math.max(from, end), to]);
    }
    return starts.flat();
  });
}

export function matchesIn(lines: StoredLine[], word: string): Promise<LogMatch[]> {
  // Copied, or the whole buffer that each is a part of would be sent along.
  const copies = lines.map(({ bytes }) => new Uint8Array(bytes));
  return threads.run(() => inThread('showMatches', copies, word));
}
