// The part of a search that runs on a thread.
import { LRUCache } from 'lru-cache';
import type { LogMatch } from '../../../shared/history.ts';
import { parseStored } from '../../../shared/json/parse.ts';
import { KIB } from '../../../shared/limits.ts';
import { findMatch, patternOf } from '../../../shared/match.ts';
import { type Readable, realDisk, withFile } from '../../system/disk.ts';
import { asBuffer } from '../../system/json/jobs.ts';
import { ARCHIVE_ADVICE } from '../archive/archive.ts';
import { PackedReader } from '../archive/packed-reader.ts';
import { scanRuns } from '../scan.ts';
import { Sieve } from './sieve.ts';
import { narrow, type Ranges, type SketchFile } from './sketches.ts';

/** log.jsonl or, with a `sum`, an archive. */
export interface Piece {
  path: string;
  sum?: string;
  /** Where in the log its first byte is. */
  start: number;
}

/** Small enough to stay in the processor's cache between the read and the look. */
const RUN_BYTES = 256 * KIB;

/** One for all jobs, since a new one for each slice would bring on a full collection in every search. */
const buffer = Buffer.allocUnsafe(RUN_BYTES);

const sieves = new LRUCache<string, Sieve>({ max: 32, memoMethod: (word) => new Sieve(word) });

function holdsAll(line: Buffer, patterns: RegExp[]): boolean {
  let event: object;
  try {
    event = parseStored(line) ?? {};
  } catch {
    // Accepted damage, which no read gives out.
    return false;
  }
  return patterns.every((pattern) => findMatch(event, pattern));
}

function search(file: Readable, ranges: Ranges, words: string[]): number[] {
  const [longest, ...others] = words.map((word) => sieves.memo(word)).sort((a, b) => b.shortestBytes - a.shortestBytes);
  const patterns = words.map(patternOf);
  const starts: number[] = [];
  for (const [from, to] of ranges) {
    let position = from;
    for (const run of scanRuns(file, from, to, buffer)) {
      for (const [start, end] of (longest as Sieve).candidates(run)) {
        const line = run.subarray(start, end);
        if (others.every((sieve) => sieve.mayHold(line)) && holdsAll(line, patterns)) starts.push(position + start);
      }
      position += run.length;
    }
  }
  return starts;
}

function narrowed(ranges: Ranges, words: string[], { path, salt }: SketchFile): Ranges {
  const passes = (bits: Buffer): boolean => words.every((word) => sieves.memo(word).fits(bits));
  try {
    return withFile(path, (file) => ranges.flatMap((range) => narrow(file, salt, range, passes)));
  } catch {
    // Without sketches, every line is read.
    return ranges;
  }
}

/** Where the lines that hold every word start. The ranges are of whole lines, and within the piece. */
export function searchPiece({ path, sum, start }: Piece, ranges: Ranges, words: string[], sketches?: SketchFile) {
  const left = sketches ? narrowed(ranges, words, sketches) : ranges;
  const within: Ranges = left.map(([from, to]) => [from - start, to - start]);
  const find = (file: Readable): number[] => search(file, within, words).map((found) => found + start);
  return sum === undefined ? withFile(path, find) : find(new PackedReader(realDisk, path, ARCHIVE_ADVICE, sum));
}

/** Where each of these lines, which a search has found, holds the word. */
export function showMatches(lines: Uint8Array[], word: string): LogMatch[] {
  const pattern = patternOf(word);
  return lines.map((line) => {
    const event = parseStored<LogMatch>(asBuffer(line));
    const { seq, at, type, task } = event;
    return { seq, at, type, task, ...findMatch(event, pattern) } as LogMatch;
  });
}
