// The part of a search that runs on a thread.
import { LRUCache } from 'lru-cache';
import type { LogMatch } from '../../../shared/history.ts';
import { parseStored } from '../../../shared/json/parse.ts';
import { KIB } from '../../../shared/limits.ts';
import { findMatch, patternOf } from '../../../shared/match.ts';
import { type Readable, realDisk } from '../../system/disk.ts';
import { ARCHIVE_ADVICE } from '../archive/archive.ts';
import { PackedReader } from '../archive/packed-reader.ts';
import { scanRuns } from '../scan.ts';
import { Sieve } from './sieve.ts';

/** log.jsonl or, with a `sum`, an archive. */
export interface Piece {
  path: string;
  sum?: string;
}

/** Small enough to stay in the processor's cache between the read and the look. */
const RUN_BYTES = 256 * KIB;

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

function search(file: Readable, ranges: [number, number][], words: string[]): number[] {
  const [longest, ...others] = words.map((word) => sieves.memo(word)).sort((a, b) => b.shortestBytes - a.shortestBytes);
  const patterns = words.map(patternOf);
  const starts: number[] = [];
  for (const [from, to] of ranges) {
    let position = from;
    for (const run of scanRuns(file, from, to, RUN_BYTES)) {
      for (const [start, end] of (longest as Sieve).candidates(run)) {
        const line = run.subarray(start, end);
        if (others.every((sieve) => sieve.mayHold(line)) && holdsAll(line, patterns)) starts.push(position + start);
      }
      position += run.length;
    }
  }
  return starts;
}

/** Where the lines that hold every word start. Each range is of whole lines, in bytes from the piece's start. */
export function searchPiece({ path, sum }: Piece, ranges: [number, number][], words: string[]): number[] {
  if (sum !== undefined) return search(new PackedReader(realDisk, path, ARCHIVE_ADVICE, sum), ranges, words);
  const file = realDisk.open(path, 'read');
  try {
    return search(file, ranges, words);
  } finally {
    file.close();
  }
}

/** Where each of these lines, which a search has found, holds the word. */
export function showMatches(lines: Uint8Array[], word: string): LogMatch[] {
  const pattern = patternOf(word);
  return lines.map((line) => {
    const event = parseStored<LogMatch>(Buffer.from(line.buffer, line.byteOffset, line.length));
    const { seq, at, type, task } = event;
    return { seq, at, type, task, ...findMatch(event, pattern) } as LogMatch;
  });
}
