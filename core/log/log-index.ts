import type { DiskFile } from '../system/disk.ts';
import type { Archive } from './archive/archive.ts';
import { outlinedLines } from './archive/outline.ts';
import type { ChainCheck } from './chain.ts';
import { IndexFile, newSalt, type Place } from './index-file.ts';
import type { Line } from './line.ts';
import { type SavedShelf, Shelf } from './shelf.ts';
import { countWhile } from './sorted.ts';
import type { Filter } from './stored-log.ts';
import { isInRange, TimeSpans } from './time-spans.ts';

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
  byTask: SavedShelf<TaskLines>;
  times: number[];
}

/** Some of the lines that match, and the line that the search got to. */
export interface Found {
  places: Place[];
  reached: number;
}

const MARK_EVERY = 256;
/** The most records that one search looks at, so that it never holds up the appender for long. */
const SEARCH_LINES = 4096;

/** Finds lines by number, `seq`, task, type and time without reading the log. Its methods throw IndexDamaged. */
export class LogIndex {
  readonly spans: TimeSpans;
  private readonly summary: Omit<IndexSummary, 'byTask'>;
  private readonly byTask: Shelf<TaskLines>;
  /** The lines of one commit share their `at`. */
  private lastAt = '';
  private lastTime = Number.NaN;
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
    this.summary = saved ?? { salt: newSalt(), lines: 0, types: new Map(), times: [] };
    this.byTask = new Shelf({}, saved?.byTask);
    this.spans = new TimeSpans(this.summary.times);
    this.places = new IndexFile(file, this.summary.salt, this.summary.lines);
  }

  get salt(): number {
    return this.summary.salt;
  }

  /** Adds the next line of the file. `line` is undefined for one that cannot be read. */
  add(offset: number, length: number, highestSeq: number, line: Line | undefined): void {
    const { types } = this.summary;
    const number = ++this.summary.lines;
    const earlier = line?.task === undefined ? 0 : this.link(line.task, number);
    if (line && line.at !== this.lastAt) {
      this.lastAt = line.at;
      this.lastTime = line.time;
    }
    const time = line ? this.lastTime : Number.NaN;
    this.spans.add(number, time);
    let type = line ? types.get(line.type) : 0;
    if (type === undefined) {
      type = types.size + 1;
      types.set((line as Line).type, type);
    }
    this.places.add(offset, length, highestSeq, time, earlier, type);
  }

  /**
   * Takes `chain` past an archive that is missing. The lines of its outline are added and given to `see`. Blanks stand
   * for the others, so that all keep their numbers.
   */
  skip(chain: ChainCheck, archive: Archive, see?: (line: Line) => void): void {
    const { start, end } = archive.label;
    const add = (line?: Line): void =>
      this.add(start.bytes, 0, Math.min(end.seq, start.seq + this.summary.lines + 1 - start.lines), line);
    for (const line of outlinedLines(archive.neededOutline())) {
      while (this.summary.lines < line.number - 1) add();
      add(line);
      see?.(line);
    }
    while (this.summary.lines < end.lines) add();
    chain.skip(archive.label);
    archive.isUnindexed = true;
  }

  /** Lets go of memory. */
  tidy(): void {
    this.byTask.tidy();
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
    return this.places.flush() ? { ...this.summary, byTask: this.byTask.save() } : undefined;
  }

  place(number: number): Place {
    return this.places.get(number);
  }

  countOf(task: string): number {
    return this.byTask.peek(task)?.count ?? 0;
  }

  /** Whether the task has a line after line `after`, up to line `last`. */
  hasLineBetween(task: string, after: number, last: number): boolean {
    const own = this.byTask.peek(task);
    return own !== undefined && this.walk(markAfter(own, after), after).some(({ number }) => number <= last);
  }

  /** The line that starts at this byte, which must be one after line `after`, up to line `last`. */
  placeAt(offset: number, after: number, last: number): Place {
    return this.place(after + countWhile(last - after, (index) => this.place(after + index + 1).offset <= offset));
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
  forward(from: number, filter: Filter, maxLines: number, maxBytes: number): Found {
    const { task } = filter;
    const { lines } = this.summary;
    const after = this.spans.skipForward(from, filter);
    let reached = Math.min(lines, after + SEARCH_LINES);
    let candidates: Iterable<Place> = this.range(after + 1, reached);
    if (task !== undefined) {
      const own = this.byTask.peek(task) ?? { last: 0, count: 0 };
      const end = markAfter(own, after);
      reached = end === own.last ? lines : end;
      candidates = this.walk(end, after).reverse();
    }
    const places: Place[] = [];
    let bytes = 0;
    for (const place of candidates) {
      if (!this.passes(place, filter)) continue;
      bytes += place.length;
      if (places.push(place) >= maxLines || bytes >= maxBytes) return { places, reached: place.number };
    }
    return { places, reached };
  }

  /** The lines just before line `before`, newest first. None is left once `reached` is 1. */
  backward(from: number, filter: Filter): Found {
    const { task } = filter;
    const before = this.spans.skipBackward(from, filter);
    if (task === undefined) {
      const reached = Math.max(1, before - SEARCH_LINES);
      const places = [...this.range(reached, before - 1)].filter((place) => this.passes(place, filter));
      return { places: places.reverse(), reached };
    }
    const own = this.byTask.peek(task);
    if (!own) return { places: [], reached: 1 };
    const marks = own.marks ?? [];
    const stop = marks[countWhile(marks.length, (index) => (marks[index] as number) < before - 1) - 1] ?? 0;
    const places = this.walk(markAfter(own, stop), stop);
    return { places: places.filter((place) => place.number < before && this.passes(place, filter)), reached: stop + 1 };
  }

  /** Whether the line is of the filter's type and time. */
  passes({ type, time }: Place, filter: Filter): boolean {
    const isOfType = filter.type === undefined ? type !== 0 : type === this.summary.types.get(filter.type);
    return isOfType && isInRange(time, time, filter);
  }

  /** Makes this line the task's last. Returns the one that was. */
  private link(task: string, number: number): number {
    const own = this.byTask.edit(task) ?? this.byTask.add(task, { last: 0, count: 0 });
    const earlier = own.last;
    own.last = number;
    if (++own.count % MARK_EVERY === 0) {
      own.marks ??= [];
      own.marks.push(number);
    }
    return earlier;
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
}

/** The first line after `after` from which the list can be walked back. */
function markAfter({ marks = [], last }: TaskLines, after: number): number {
  return marks[countWhile(marks.length, (index) => (marks[index] as number) <= after)] ?? last;
}
