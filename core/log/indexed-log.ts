import { KIB } from '../../shared/limits.ts';
import type { DiskFile } from '../system/disk.ts';
import { ChainCheck, type Head } from './chain.ts';
import { IndexDamaged, type Place } from './index-file.ts';
import type { Line } from './line.ts';
import { LogIndex } from './log-index.ts';
import { readBytes, scanLines } from './scan.ts';
import type { Filter, Page, StoredLine, StoredLog } from './stored-log.ts';

/** Small enough that reading one page never holds up the appender for long. */
const PAGE_BYTES = 256 * KIB;
/** Lines this close share one read. */
const GAP_BYTES = 4 * KIB;

/** Reads committed lines through the index. It never sees a line before its fsync. */
export class IndexedLog implements StoredLog {
  index: LogIndex;
  lines: number;
  wasRebuilt = false;
  private bytes: number;
  private readonly log: DiskFile;
  /** Accepted damage can look like that too. */
  private readonly hadZeroStart: boolean;
  private readonly indexFile: DiskFile;
  private readonly waiting = new Set<() => void>();

  constructor(log: DiskFile, indexFile: DiskFile, index: LogIndex, head: Head) {
    this.log = log;
    this.indexFile = indexFile;
    this.index = index;
    this.lines = head.lines;
    this.bytes = head.bytes;
    this.hadZeroStart = this.startsWithZero();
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

  lengthOf(number: number): number {
    return this.lookUp((index) => index.place(number)).length;
  }

  partOf(number: number, from: number, length: number): Buffer {
    const place = this.lookUp((index) => index.place(number));
    return readBytes(this.log, place.offset + from, Math.min(length, place.length - from));
  }

  countOf(task: string): number {
    return this.index.countOf(task);
  }

  lineOfSeq(seq: number): number {
    return this.lookUp((index) => index.lineOfSeq(seq));
  }

  page(after: number, filter: Filter, maxLines = Number.POSITIVE_INFINITY): Page {
    const { places, reached } = this.lookUp((index) => index.forward(after, filter, maxLines, PAGE_BYTES));
    return { lines: this.read(places), reached };
  }

  async startOfLast(count: number, before: number, filter: Filter): Promise<number> {
    let left = count;
    for (let from = before; from > 1 && left > 0; await new Promise(setImmediate)) {
      const { places, reached } = this.lookUp((index) => index.backward(from, filter));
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

  private startsWithZero(): boolean {
    const first = Buffer.alloc(1, 1);
    this.log.read(first, 0);
    return first[0] === 0;
  }

  private read(places: Place[]): StoredLine[] {
    const lines: StoredLine[] = [];
    for (let first = 0; first < places.length; ) {
      const start = (places[first] as Place).offset;
      let end = start;
      let next = first;
      for (let place = places[next]; place && place.offset <= end + GAP_BYTES; place = places[++next]) {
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
  private lookUp<T>(find: (index: LogIndex) => T): T {
    try {
      return find(this.index);
    } catch (error) {
      if (!(error instanceof IndexDamaged)) throw error;
    }
    const index = new LogIndex(this.indexFile);
    const chain = new ChainCheck();
    for (const lines of scanLines(this.log, 0, this.bytes)) {
      for (const bytes of lines) index.check(chain, bytes);
    }
    this.index = index;
    this.wasRebuilt = true;
    return find(index);
  }
}
