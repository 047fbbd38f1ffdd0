import { KIB } from '../../shared/limits.ts';
import type { DiskFile } from '../system/disk.ts';
import type { Archive } from './archive/archive.ts';
import { findOutlined } from './archive/outline.ts';
import { BLOCK_BYTES } from './archive/packed-file.ts';
import { ChainCheck, type Head } from './chain.ts';
import { IndexDamaged, type Place } from './index-file.ts';
import { hashLine, type Line, logId } from './line.ts';
import type { LogFile } from './log-file.ts';
import { type Found, LogIndex } from './log-index.ts';
import { readBytes, scanRuns } from './scan.ts';
import { selectLines } from './search/select.ts';
import type { SketchFile } from './search/sketches.ts';
import type { Filter, Gap, Page, Selection, StoredLine, StoredLog } from './stored-log.ts';

/** Small enough that reading one page never holds up the appender for long. */
const PAGE_BYTES = 256 * KIB;
/** Lines this close share one read. */
const NEAR_BYTES = 4 * KIB;
/** One page unpacks about this many blocks of archives at most. */
const PAGE_BLOCKS = 3;
/** A page of lines that are read one by one. Each may need a block unpacked. */
const SINGLE_READS = 16;

/** How many of the places, from index `first` on, make one page. Bytes before `archivedBytes` must be unpacked. */
function countForPage(places: Place[], first: number, archivedBytes: number): number {
  const blocks = new Set<number>();
  let [count, bytes] = [0, 0];
  for (let place = places[first]; place && bytes < PAGE_BYTES; place = places[first + ++count]) {
    if (place.offset < archivedBytes && blocks.add(Math.floor(place.offset / BLOCK_BYTES)).size > PAGE_BLOCKS) break;
    bytes += place.length;
  }
  return count;
}

/** Reads committed lines through the index. It never sees a line before its fsync. */
export class IndexedLog implements StoredLog {
  index: LogIndex;
  lines: number;
  wasRebuilt = false;
  private bytes: number;
  readonly log: LogFile;
  /** Whether the file began with a zero byte at boot. That is accepted damage, and no sign that it was cut since. */
  private readonly hadZeroStart: boolean;
  private readonly indexFile: DiskFile;
  private readonly sketchPath: string | undefined;
  private readonly waiting = new Set<() => void>();

  constructor(log: LogFile, indexFile: DiskFile, index: LogIndex, head: Head, sketchPath?: string) {
    this.sketchPath = sketchPath;
    this.log = log;
    this.indexFile = indexFile;
    this.index = index;
    this.lines = head.lines;
    this.bytes = head.bytes;
    this.hadZeroStart = this.startsWithZero();
  }

  get id(): string {
    return logId(this.log.archives[0]?.label.firstHash ?? hashLine(this.line(1)));
  }

  get sketches(): SketchFile | undefined {
    return this.sketchPath === undefined ? undefined : { path: this.sketchPath, salt: this.index.salt };
  }

  add(lines: Line[]): void {
    for (const line of lines) {
      this.index.add(this.bytes, line.bytes.length, line.seq, line);
      this.bytes += line.bytes.length + 1;
    }
    this.lines += lines.length;
    for (const wake of this.waiting) wake();
  }

  grown(number: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (this.lines > number || signal.aborted) return resolve();
      const wake = (): void => {
        this.waiting.delete(wake);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      this.waiting.add(wake);
      signal.addEventListener('abort', wake);
    });
  }

  /** Whether another program has truncated the file. If it was emptied, later appends leave zeros at its start. */
  wasCut(): boolean {
    return this.log.size() < this.bytes || (!this.hadZeroStart && this.startsWithZero());
  }

  line(number: number): Buffer {
    return this.partOf(number, 0, Number.POSITIVE_INFINITY);
  }

  lineOrOutline(number: number): Buffer | undefined {
    const missing = this.missingAt(number);
    return missing ? findOutlined(missing.neededOutline(), number) : this.line(number);
  }

  run(after: number, into: Buffer): Buffer {
    const end = this.log.archiveAt('lines', after)?.label.end.bytes ?? this.bytes;
    return scanRuns(this.log, this.placeOf(after + 1).offset, end, into).next().value;
  }

  gaps(after = 0): Gap[] {
    return this.log.archives
      .filter((archive) => archive.label.end.lines > after && archive.isMissing)
      .map(({ gap }) => gap);
  }

  gapAt(number: number): Gap | undefined {
    return this.missingAt(number)?.gap;
  }

  gapsOf(task: string): Gap[] {
    const holds = (archive: Archive): boolean =>
      archive.neededOutline().contents.label.unfinished.includes(task) ||
      this.lookUp((index) => index.hasLineBetween(task, archive.label.start.lines, archive.label.end.lines));
    return this.log.archives.filter((archive) => archive.isMissing && holds(archive)).map(({ gap }) => gap);
  }

  lengthOf(number: number): number {
    return this.placeOf(number).length;
  }

  partOf(number: number, from: number, length: number): Buffer {
    const place = this.placeOf(number);
    return readBytes(this.log, place.offset + from, Math.min(length, place.length - from));
  }

  countOf(task: string): number {
    return this.index.countOf(task);
  }

  lineOfSeq(seq: number): number {
    return this.lookUp((index) => index.lineOfSeq(seq));
  }

  page(after: number, filter: Filter, maxLines = Number.POSITIVE_INFINITY): Page {
    const { places, reached } = this.placesAfter(after, filter, maxLines);
    const lines = this.read(places.slice(0, countForPage(places, 0, this.log.start.bytes)));
    return { lines, reached: lines.length === places.length ? reached : (lines.at(-1) as StoredLine).number };
  }

  /** The next matching lines after line `after`, oldest first. */
  placesAfter(after: number, filter: Filter, maxLines = Number.POSITIVE_INFINITY): Found {
    const missing = this.missingAt(after + 1);
    if (missing) return { places: [], reached: missing.label.end.lines };
    const { places, reached } = this.lookUp((index) => index.forward(after, filter, maxLines, PAGE_BYTES));
    return { places: this.present(places), reached };
  }

  /** The matching lines just before line `before`, newest first. */
  placesBefore(before: number, filter: Filter): Found {
    const missing = this.missingAt(before - 1);
    if (missing) return { places: [], reached: missing.label.start.lines + 1 };
    const { places, reached } = this.lookUp((index) => index.backward(before, filter));
    return { places: this.present(places), reached };
  }

  /** Reads these lines, which must be in order, a page at a time. */
  async *linesAt(places: Place[]): AsyncGenerator<StoredLine[]> {
    for (let done = 0; done < places.length; await new Promise(setImmediate)) {
      const page = this.read(places.slice(done, done + countForPage(places, done, this.log.start.bytes)));
      done += page.length;
      yield page;
    }
  }

  select(selection: Selection, signal: AbortSignal): AsyncIterable<StoredLine[]> {
    return selectLines(this, selection, signal);
  }

  async startOfLast(count: number, before: number, filter: Filter): Promise<number> {
    let left = count;
    for (let from = before; from > 1 && left > 0; await new Promise(setImmediate)) {
      const { places, reached } = this.placesBefore(from, filter);
      const first = places[left - 1];
      if (first) return first.number - 1;
      left -= places.length;
      from = reached;
    }
    return left > 0 ? 0 : before - 1;
  }

  async *pages(after: number, last: number, filter: Filter, limit = Number.POSITIVE_INFINITY) {
    for (let from = after, left = limit; from < last && left > 0; await new Promise(setImmediate)) {
      const page = this.page(from, filter, left);
      const lines = page.reached > last ? page.lines.filter((line) => line.number <= last) : page.lines;
      if (lines.length > 0) yield lines;
      left -= lines.length;
      from = page.reached;
    }
  }

  async *pagesOrOutlines(after: number, last: number, filter: Filter): AsyncGenerator<Buffer[]> {
    for (let from = after; from < last; await new Promise(setImmediate)) {
      const { places, reached } = this.lookUp((index) => index.forward(from, filter, SINGLE_READS, PAGE_BYTES));
      yield places.flatMap(({ number }) => (number <= last && this.lineOrOutline(number)) || []);
      from = reached;
    }
  }

  private missingAt(number: number): Archive | undefined {
    const archive = this.log.archiveAt('lines', number - 1);
    return archive?.isMissing ? archive : undefined;
  }

  private placeOf(number: number): Place {
    const missing = this.missingAt(number);
    if (missing) throw missing.refusal();
    return this.lookUp((index) => index.place(number));
  }

  /** Leaves out the lines that are in a gap. */
  private present(places: Place[]): Place[] {
    let [archive, isMissing]: [Archive | undefined, boolean] = [undefined, false];
    return places.filter(({ number }) => {
      const holder = this.log.archiveAt('lines', number - 1);
      if (holder !== archive) [archive, isMissing] = [holder, holder?.isMissing ?? false];
      return !isMissing;
    });
  }

  private startsWithZero(): boolean {
    const first = Buffer.alloc(1, 1);
    this.log.own.read(first, 0);
    return first[0] === 0;
  }

  private read(places: Place[]): StoredLine[] {
    const lines: StoredLine[] = [];
    for (let first = 0; first < places.length; ) {
      const start = (places[first] as Place).offset;
      let end = start;
      let next = first;
      // A read stays within one archive, since the next may be missing.
      const limit = this.log.archiveAt('bytes', start)?.label.end.bytes ?? Number.POSITIVE_INFINITY;
      for (
        let place = places[next];
        place && place.offset <= end + NEAR_BYTES && place.offset < limit;
        place = places[++next]
      ) {
        end = place.offset + place.length;
      }
      const run = readBytes(this.log, start, end - start);
      for (const { number, seq, offset, length } of places.slice(first, next)) {
        lines.push({ number, seq, bytes: run.subarray(offset - start, offset - start + length) });
      }
      first = next;
    }
    return lines;
  }

  /** A damaged index is made again from the log, so it costs time and never gives a wrong answer. */
  lookUp<T>(find: (index: LogIndex) => T): T {
    try {
      return find(this.index);
    } catch (error) {
      if (!(error instanceof IndexDamaged)) throw error;
    }
    const index = new LogIndex(this.indexFile);
    const chain = new ChainCheck();
    for (const part of this.log.walk(0, this.bytes)) {
      if (Array.isArray(part)) for (const bytes of part) index.check(chain, bytes);
      else index.skip(chain, part);
    }
    this.index = index;
    this.wasRebuilt = true;
    return find(index);
  }
}
