import { MISSING_HEADER } from '../../../../shared/history.ts';
import { MIB } from '../../../../shared/limits.ts';
import { serverEvents, wholeLines } from '../../../../shared/text-streams.ts';
import { partsOf, type Query, request, restOwedSince, withQuery } from './api.ts';
import { type Entry, entryOf } from './entry.ts';
import { nudges, pulse } from './pulse.ts';
import { rest, Store } from './store.ts';

const PAGE_EVENTS = 100;
/** While the reader scrolls, rows come in portions that take about a frame to lay out. */
const SCROLL_EVENTS = 40;
const WINDOW_EVENTS = 300;
/** Nobody reads faster than this. Past it the feed leaves the stream and looks at the log's end, at most once a second. */
const STREAM_EVENTS_PER_SECOND = 200;
const STREAM_CHARS_PER_SECOND = 2 * MIB;
const SECOND_MS = 1000;

export interface Filter {
  task?: string;
  type?: string;
  q?: string;
  since?: string;
  until?: string;
}

interface Window {
  /** Adjacent matching events, oldest first: never a gap, never a repeat. */
  entries: Entry[];
  isLoaded: boolean;
  hasEarlier: boolean;
  hasLater: boolean;
  isFollowing: boolean;
  /** The seq that was last asked for, once the window is there. Each request makes a new object. */
  goal?: { seq: number; isThere: boolean; isLinked: boolean };
  /** The numbers of the lines that a fetch left out, because their archive was taken away. */
  missing?: string;
  error?: string;
}

function isSame({ event: a }: Entry, b: Entry | undefined): boolean {
  return a.seq === b?.event.seq && a.at === b.event.at && a.prev === b.event.prev;
}

/** A bounded window on the log. It does one thing at a time: follow the end, or fetch a page. */
export class Feed extends Store<Window> {
  /** The seq that the reader is at, unless that is the end. A feed with another filter goes on from there. */
  place: number | undefined;
  private readonly filter: Filter;
  private job: AbortController | undefined;

  constructor(filter: Filter) {
    super({ entries: [], isLoaded: false, hasEarlier: false, hasLater: false, isFollowing: false });
    this.filter = filter;
  }

  /** Goes to the end and stays there, across restarts of the core, until something else is asked for. */
  follow(): void {
    this.place = undefined;
    this.update({ goal: undefined });
    void this.run(true, async (signal) => {
      while (!signal.aborted) {
        let restMs = SECOND_MS;
        try {
          const start = performance.now();
          // A browser has six connections for all its tabs, so one that nobody sees holds no stream.
          const isWanted = !document.hidden || !this.value.isLoaded;
          if (isWanted && (await this.catchUp(signal))) await this.stream(signal);
          else restMs = Math.max(restMs, restOwedSince(start));
        } catch (error) {
          if (!signal.aborted) this.update({ error: (error as Error).message });
        }
        await rest(restMs, nudges);
      }
    });
  }

  stop(): void {
    this.job?.abort();
    this.job = undefined;
    // Whatever is logged from now on comes later than the window.
    this.update({ isFollowing: false, hasLater: this.value.hasLater || this.value.isFollowing });
  }

  /** Shows the events around a seq: one that a link names, or else the reader's earlier place. */
  show(seq: number, isLinked: boolean): Promise<void> {
    this.place = seq;
    return this.run(false, async (signal) => {
      const isThere = (): boolean => this.value.entries.some(({ event }) => event.seq === seq);
      if (!isThere()) {
        const [earlier, later] = await Promise.all([
          this.fetch({ before: seq, last: PAGE_EVENTS }, signal),
          this.fetch({ after: Math.max(0, seq - 1), limit: PAGE_EVENTS }, signal),
        ]);
        const [hasEarlier, hasLater] = [earlier.length === PAGE_EVENTS, later.length === PAGE_EVENTS];
        this.update({ entries: [...earlier, ...later], isLoaded: true, hasEarlier, hasLater });
      }
      this.update({ goal: { seq, isThere: isThere(), isLinked } });
    });
  }

  /** Stops following, at the reader's wish. */
  stayAt(seq = this.lastSeq): void {
    this.place = seq;
    if (this.value.isFollowing) this.stop();
  }

  get isBusy(): boolean {
    return this.job !== undefined;
  }

  loadEarlier(): Promise<void> {
    return this.run(false, async (signal) => {
      const page = await this.fetch({ before: this.value.entries[0]?.event.seq, last: SCROLL_EVENTS }, signal);
      const entries = [...page, ...this.value.entries];
      this.update({
        entries: entries.slice(0, WINDOW_EVENTS),
        hasEarlier: page.length === SCROLL_EVENTS,
        hasLater: this.value.hasLater || entries.length > WINDOW_EVENTS,
      });
    });
  }

  loadLater(): Promise<void> {
    return this.run(false, async (signal) => {
      const page = await this.fetch({ after: this.lastSeq, limit: SCROLL_EVENTS }, signal);
      this.append(page, page.length === SCROLL_EVENTS);
    });
  }

  private get lastSeq(): number {
    return this.value.entries.at(-1)?.event.seq ?? 0;
  }

  private async run(isFollowing: boolean, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.stop();
    const job = new AbortController();
    this.job = job;
    this.update({ isFollowing, error: undefined });
    try {
      await work(job.signal);
    } catch (error) {
      if (!job.signal.aborted) this.update({ error: (error as Error).message });
    }
    if (this.job === job) this.job = undefined;
  }

  private async fetch(query: Query, signal: AbortSignal): Promise<Entry[]> {
    const entries: Entry[] = [];
    const response = await request(withQuery('log', { ...this.filter, ...query, as: 'lines' }), { signal });
    for await (const lines of wholeLines(partsOf(response))) entries.push(...lines.map(entryOf));
    signal.throwIfAborted();
    const missing = response.headers.get(MISSING_HEADER);
    if (missing) this.update({ missing });
    return entries;
  }

  private append(page: Entry[], hasLater = false): void {
    const entries = [...this.value.entries, ...page];
    const hasEarlier = this.value.hasEarlier || entries.length > WINDOW_EVENTS;
    this.update({ entries: entries.slice(-WINDOW_EVENTS), hasEarlier, hasLater, error: undefined });
  }

  /**
   * Brings the window to the log's end, and resolves to whether the log is slow enough to stream. It asks for its own
   * last event again: if that comes back first, the rest joins on. Otherwise the log has run far ahead, or is a restored
   * one, and the window starts anew from the last page.
   */
  private async catchUp(signal: AbortSignal): Promise<boolean> {
    const last = this.value.entries.at(-1);
    let page = await this.fetch({ after: Math.max(0, this.lastSeq - 1), last: PAGE_EVENTS }, signal);
    if (last && isSame(last, page[0])) {
      this.append(page.slice(1));
      return true;
    }
    if (last && page.length < PAGE_EVENTS) page = await this.fetch({ last: PAGE_EVENTS }, signal);
    const hasEarlier = page.length === PAGE_EVENTS;
    this.update({ entries: page, isLoaded: true, hasEarlier, hasLater: false, error: undefined });
    return !last;
  }

  /** Resolves when the stream ends, floods, or is not worth holding. */
  private async stream(signal: AbortSignal): Promise<void> {
    const useless = new AbortController();
    const unwatch = pulse.watch(() => (pulse.value.isOffline || document.hidden) && useless.abort());
    const path = withQuery('log/stream', { ...this.filter, after: this.lastSeq });
    let second = { start: 0, events: 0, chars: 0 };
    try {
      const response = await request(path, { signal: AbortSignal.any([signal, useless.signal]) });
      for await (const batch of serverEvents(partsOf(response))) {
        const events = batch.map(({ data }) => data);
        if (performance.now() - second.start > SECOND_MS) second = { start: performance.now(), events: 0, chars: 0 };
        second.events += events.length;
        second.chars += events.reduce((sum, line) => sum + line.length, 0);
        if (signal.aborted || second.events > STREAM_EVENTS_PER_SECOND) return;
        this.append(events.map(entryOf));
        if (second.chars > STREAM_CHARS_PER_SECOND) return;
      }
    } catch {
      // The next catch-up finds out what is wrong, and what was missed.
    } finally {
      unwatch();
    }
  }
}
