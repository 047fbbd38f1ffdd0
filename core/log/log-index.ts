import type { DiskFile } from '../system/disk.ts';
import type { ChainCheck } from './chain.ts';
import { IndexFile, newSalt, type Place } from './index-file.ts';
import type { Line } from './line.ts';
import type { Filter } from './stored-log.ts';

/** One task's lines form a list on disk that runs backwards from `last`. */
interface TaskLines {
  last: number;
  count: number;
  /** Every MARK_EVERY-th line's number, so that a read can start near any point. */
  marks?: number[];
}

/** The part of the index that is held in memory, and saved in a snapshot. */
export interface IndexSummary {
  salt: number;
  lines: number;
  types: Map<string, number>;
  byTask: Map<string, TaskLines>;
}

/** Some of the lines that match, and the line that the search got to. */
export interface Selection {
  places: Place[];
  reached: number;
}

const MARK_EVERY = 256;
/** The most records that one search looks at, so that it never holds up the appender for long. */
const SEARCH_LINES = 4096;

/** Finds lines by number, `seq`, task and type without reading the log. Its methods throw IndexDamaged. */
export class LogIndex {
  private readonly summary: IndexSummary;
  private readonly places: IndexFile;

  /** Whether the file is the one that was saved with this summary, judging by its last record. */
  static isIn(file: DiskFile, { salt, lines }: IndexSummary): boolean {
    try {
      return new IndexFile(file, salt, lines).get(lines).number === lines;
    } catch {
      return false;
    }
  }

  constructor(file: DiskFile, saved?: IndexSummary) {
    this.summary = saved ?? { salt: newSalt(), lines: 0, types: new Map(), byTask: new Map() };
    this.places = new IndexFile(file, this.summary.salt, this.summary.lines);
  }

  /** Adds the next line of the file. `line` is undefined for one that cannot be read. */
  add(offset: number, length: number, highestSeq: number, line: Line | undefined): void {
    const { types, byTask } = this.summary;
    const number = ++this.summary.lines;
    let earlier = 0;
    if (line?.task !== undefined) {
      let own = byTask.get(line.task);
      if (!own) {
        own = { last: 0, count: 0 };
        byTask.set(line.task, own);
      }
      earlier = own.last;
      own.last = number;
      if (++own.count % MARK_EVERY === 0) {
        own.marks ??= [];
        own.marks.push(number);
      }
    }
    let type = line ? types.get(line.type) : 0;
    if (type === undefined) {
      type = types.size + 1;
      types.set((line as Line).type, type);
    }
    this.places.add(offset, length, highestSeq, earlier, type);
  }

  /** Puts a stored line through `chain` and adds it. Returns it if it can be read. */
  check(chain: ChainCheck, bytes: Buffer): Line | undefined {
    const offset = chain.head.bytes;
    const line = chain.next(bytes);
    this.add(offset, bytes.length, chain.head.seq, line);
    return line;
  }

  /** Writes out the records; undefined if they do not fit. */
  save(): IndexSummary | undefined {
    return this.places.flush() ? this.summary : undefined;
  }

  place(number: number): Place {
    return this.places.get(number);
  }

  countOf(task: string): number {
    return this.summary.byTask.get(task)?.count ?? 0;
  }

  /** The number of the last line that comes before every event with a higher `seq`. */
  lineOfSeq(seq: number): number {
    const { lines } = this.summary;
    if (seq >= 1 && seq < lines && this.place(seq).seq === seq && this.place(seq + 1).seq > seq) return seq;
    return countWhile(lines, (index) => this.place(index + 1).seq <= seq);
  }

  /**
   * The next lines after line `after`, oldest first: at most `maxLines`, and no more once they fill `maxBytes`.
   * None is left once `reached` is the last line.
   */
  forward(after: number, { task, type }: Filter, maxLines: number, maxBytes: number): Selection {
    const { lines, byTask } = this.summary;
    let reached = Math.min(lines, after + SEARCH_LINES);
    let candidates: Iterable<Place> = this.range(after + 1, reached);
    if (task !== undefined) {
      const own = byTask.get(task) ?? { last: 0, count: 0 };
      const end = markAfter(own, after);
      reached = end === own.last ? lines : end;
      candidates = this.walk(end, after).reverse();
    }
    const places: Place[] = [];
    let bytes = 0;
    for (const place of candidates) {
      if (!this.isOfType(place, type)) continue;
      bytes += place.length;
      if (places.push(place) >= maxLines || bytes >= maxBytes) return { places, reached: place.number };
    }
    return { places, reached };
  }

  /** The lines just before line `before`, newest first. None is left once `reached` is 1. */
  backward(before: number, { task, type }: Filter): Selection {
    if (task === undefined) {
      const reached = Math.max(1, before - SEARCH_LINES);
      const places = [...this.range(reached, before - 1)].filter((place) => this.isOfType(place, type));
      return { places: places.reverse(), reached };
    }
    const own = this.summary.byTask.get(task);
    if (!own) return { places: [], reached: 1 };
    const marks = own.marks ?? [];
    const stop = marks[countWhile(marks.length, (index) => (marks[index] as number) < before - 1) - 1] ?? 0;
    const places = this.walk(markAfter(own, stop), stop);
    return { places: places.filter((place) => place.number < before && this.isOfType(place, type)), reached: stop + 1 };
  }

  private *range(first: number, last: number): Generator<Place> {
    for (let number = first; number <= last; number++) yield this.place(number);
  }

  /** A task's lines from `from` back to, but not including, `stop`. */
  private walk(from: number, stop: number): Place[] {
    const places: Place[] = [];
    for (let number = from; number > stop; number = (places.at(-1) as Place).earlier) places.push(this.place(number));
    return places;
  }

  private isOfType(place: Place, type: string | undefined): boolean {
    return type === undefined ? place.type !== 0 : place.type === this.summary.types.get(type);
  }
}

/** The first line after `after` from which the list can be walked back. */
function markAfter({ marks = [], last }: TaskLines, after: number): number {
  return marks[countWhile(marks.length, (index) => (marks[index] as number) <= after)] ?? last;
}

/** How many of the first `length` indexes pass a test that holds for a prefix of them. */
function countWhile(length: number, test: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
