import type { Filter } from './stored-log.ts';

const SPAN_LINES = 1024;

/** `since` is in the range, and `until` is not. A time of NaN is in no range. */
export function isInRange(earliest: number, latest: number, { since, until }: Filter): boolean {
  return (since === undefined || latest >= since) && (until === undefined || earliest < until);
}

/**
 * The earliest and the latest time in each run of SPAN_LINES lines. A clock can go back, so times need not rise, and
 * a binary search would miss lines.
 */
export class TimeSpans {
  /** Two numbers for each span. */
  private readonly times: number[];

  constructor(times: number[]) {
    this.times = times;
  }

  add(number: number, time: number): void {
    const { times } = this;
    if ((number - 1) % SPAN_LINES === 0) times.push(Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY);
    const at = times.length - 2;
    if (time < (times[at] as number)) times[at] = time;
    if (time > (times[at + 1] as number)) times[at + 1] = time;
  }

  /** The last line, from `after` on, up to which every line is outside the filter's range. It may be past the end. */
  skipForward(after: number, filter: Filter): number {
    let span = Math.floor(after / SPAN_LINES);
    while (span < this.times.length / 2 && !this.mayHold(span, filter)) span++;
    return Math.max(after, span * SPAN_LINES);
  }

  /** The first line, from `before` back, from which every line is outside the filter's range. */
  skipBackward(before: number, filter: Filter): number {
    let span = Math.floor((before - 2) / SPAN_LINES);
    while (span >= 0 && !this.mayHold(span, filter)) span--;
    return Math.min(before, (span + 1) * SPAN_LINES + 1);
  }

  private mayHold(span: number, filter: Filter): boolean {
    return isInRange(this.times[span * 2] as number, this.times[span * 2 + 1] as number, filter);
  }
}
