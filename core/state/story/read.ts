import { skimLine } from '../../log/line.ts';
import type { Filter, StoredLine, StoredLog } from '../../log/stored-log.ts';
import { SKIM_ON_LOOP_BYTES } from '../../system/json/skim.ts';
import { jobRunner } from '../../system/threads.ts';
import { turns } from '../../system/turns.ts';
import { type Gist, gistOf } from './gist.ts';

const inThread = jobRunner<{ gistOf: typeof gistOf }>();

/** One request's reading of the log. It lets other work go between, and stops when nobody waits for it any more. */
export class Reading {
  readonly stored: StoredLog;
  /** The last line that it looks at, so that all it tells is of one moment. */
  readonly end: number;
  private readonly signal: AbortSignal;
  private readonly turn = turns();

  constructor(stored: StoredLog, signal: AbortSignal) {
    this.stored = stored;
    this.end = stored.lines;
    this.signal = signal;
  }

  get isAbandoned(): boolean {
    return this.signal.aborted;
  }

  /** Visits the matching lines after line `after` up to line `last`, until `visit` returns true. */
  async each(after: number, last: number, filter: Filter, visit: (line: StoredLine) => unknown): Promise<void> {
    for await (const page of this.stored.pages(after, last, filter)) {
      if (this.isAbandoned) return;
      for (const line of page) {
        if (this.turn.isOver()) await this.turn.next();
        if ((await visit(line)) === true) return;
      }
    }
  }

  /** Undefined for a line that is damaged. */
  async gist({ number, bytes }: StoredLine): Promise<Gist | undefined> {
    if (!skimLine(number, bytes)) return undefined;
    return bytes.length <= SKIM_ON_LOOP_BYTES ? gistOf(bytes) : inThread('gistOf', bytes);
  }
}
