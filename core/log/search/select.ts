import type { Place } from '../index-file.ts';
import type { IndexedLog } from '../indexed-log.ts';
import { skimLine } from '../line.ts';
import type { Selection, StoredLine } from '../stored-log.ts';
import { SEARCH_THREADS, searchRanges } from './in-thread.ts';
import { type Direction, endOf, indexedPlaces, type Slice, slicesOf } from './slices.ts';

/** So many matches are looked up in the index in one turn of the event loop. */
const LOOKUPS_AT_ONCE = 256;
const HELD_PLACES = 2048;
/** A search uses one thread for this long. Most end sooner than another thread could be started. */
const ONE_THREAD_MS = 150;

/** Once it has taken a while, starts `work` for the next few items while the caller waits for the first. */
async function* ahead<Item, Result>(items: Iterable<Item>, work: (item: Item) => Promise<Result>) {
  const started: Promise<Result>[] = [];
  // The time counts from the end of the first item, since that one may have had to wait for a thread to start.
  let since = Number.POSITIVE_INFINITY;
  for (const item of items) {
    const result = work(item);
    // It may fail before its turn, or after the caller has left.
    result.catch(() => {});
    const most = performance.now() - since < ONE_THREAD_MS ? 0 : SEARCH_THREADS;
    if (started.push(result) > most) yield await (started.shift() as Promise<Result>);
    since = Math.min(since, performance.now());
  }
  for (const result of started) yield await result;
}

/** The lines that match the selection, leaving `allows` aside, in batches that are each oldest first. */
function placesOf(log: IndexedLog, selection: Selection, direction: Direction, signal: AbortSignal) {
  const { words = [] } = selection;
  if (words.length === 0) return indexedPlaces(log, selection, direction);
  const search = { log: log.log, words, signal };

  async function amongPlaces(places: Place[]): Promise<Place[]> {
    const ranges = places.map((place): [number, number] => [place.offset, endOf(place)]);
    const starts = new Set(await searchRanges(search, ranges));
    return places.filter(({ offset }) => starts.has(offset));
  }

  async function inSlice({ after, last, from, to }: Slice): Promise<Place[]> {
    const places: Place[] = [];
    const starts = await searchRanges({ ...search, sketches: log.sketches }, [[from, to]]);
    for (const [count, start] of starts.entries()) {
      if (count % LOOKUPS_AT_ONCE === LOOKUPS_AT_ONCE - 1) await new Promise(setImmediate);
      if (signal.aborted) break;
      const place = log.lookUp((index) => index.placeAt(start, after, last));
      if (log.index.passes(place, selection)) places.push(place);
    }
    return places;
  }

  return selection.task === undefined
    ? ahead(slicesOf(log, selection, direction), inSlice)
    : ahead(indexedPlaces(log, selection, direction), amongPlaces);
}

async function* allowedPlaces(log: IndexedLog, selection: Selection, direction: Direction, signal: AbortSignal) {
  const { allows } = selection;
  for await (const places of placesOf(log, selection, direction, signal)) {
    if (signal.aborted) return;
    const allowed = new Set<number>();
    for await (const page of allows ? log.linesAt(places) : []) {
      for (const { number, bytes } of page) if (allows?.(skimLine(number, bytes)?.task)) allowed.add(number);
    }
    yield allows ? places.filter(({ number }) => allowed.has(number)) : places;
    await new Promise(setImmediate);
  }
}

/** The last `count` lines: those that were found on the way back or, if they are too many to hold, a search for them. */
async function lastPlaces(log: IndexedLog, selection: Selection, count: number, signal: AbortSignal) {
  const batches: Place[][] = [];
  let [found, after] = [0, selection.end];
  for await (const all of count > 0 ? allowedPlaces(log, selection, 'backward', signal) : []) {
    const places = all.slice(found - count);
    found += places.length;
    if (places[0]) after = places[0].number - 1;
    if (places[0] && found <= HELD_PLACES) batches.push(places);
    if (found === count) break;
  }
  return found <= HELD_PLACES ? batches.reverse() : allowedPlaces(log, { ...selection, after }, 'forward', signal);
}

/** See StoredLog.select. */
export async function* selectLines(
  log: IndexedLog,
  selection: Selection,
  signal: AbortSignal,
): AsyncGenerator<StoredLine[]> {
  const { after, end, last, limit = Number.POSITIVE_INFINITY } = selection;
  if (!selection.words?.length && !selection.allows) {
    const start = last === undefined ? 0 : await log.startOfLast(last, end + 1, selection);
    return yield* log.pages(Math.max(after, start), end, selection, limit);
  }
  const done = new AbortController();
  const [stop, abort] = [done.signal, () => done.abort()];
  // AbortSignal.any would leak: each search's signal would stay tied to that of a client that follows the log.
  signal.addEventListener('abort', abort);
  if (signal.aborted) abort();
  try {
    const batches =
      last === undefined
        ? allowedPlaces(log, selection, 'forward', stop)
        : await lastPlaces(log, selection, last, stop);
    let left = limit;
    for await (const places of batches) {
      yield* log.linesAt(places.slice(0, left));
      left -= places.length;
      if (left <= 0) return;
    }
  } finally {
    signal.removeEventListener('abort', abort);
    abort();
  }
}
