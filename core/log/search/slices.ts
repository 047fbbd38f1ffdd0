// Cuts a selection into parts of bounded size, from its first line on or from its last line back.
import { KIB, MIB } from '../../../shared/limits.ts';
import type { Place } from '../index-file.ts';
import type { IndexedLog } from '../indexed-log.ts';
import type { Selection } from '../stored-log.ts';

export type Direction = 'forward' | 'backward';

/** The lines after line `after` up to line `last`, which are the bytes from `from` to `to`. */
export interface Slice {
  after: number;
  last: number;
  from: number;
  to: number;
}

/** Slices start small, so that a common word answers at once, and stay small enough for a search to end soon. */
const FIRST_SLICE_BYTES = 256 * KIB;
const SLICE_BYTES = 16 * MIB;

export const endOf = ({ offset, length }: Place): number => offset + length + 1;

/** The lines that the index finds, a few at a time. Each batch is oldest first, and may be empty. */
export function* indexedPlaces(log: IndexedLog, selection: Selection, direction: Direction): Generator<Place[]> {
  for (let { after, end } = selection; after < end; ) {
    const isForward = direction === 'forward';
    const { places, reached } = isForward ? log.placesAfter(after, selection) : log.placesBefore(end + 1, selection);
    const within = places.filter(({ number }) => number > after && number <= end);
    yield isForward ? within : within.reverse();
    if (isForward) after = reached;
    else end = reached - 1;
  }
}

/** Covers every line that may be in the selection's time, outside the gaps. */
export function* slicesOf(log: IndexedLog, selection: Selection, direction: Direction): Generator<Slice> {
  let { after, end } = selection;
  for (let bytes = FIRST_SLICE_BYTES; ; bytes = Math.min(SLICE_BYTES, bytes * 2)) {
    after = log.index.spans.skipForward(after, selection);
    end = log.index.spans.skipBackward(end + 1, selection) - 1;
    if (after >= end) return;
    const archive = log.log.archiveAt('lines', direction === 'forward' ? after : end - 1);
    const low = Math.max(after, (archive?.label.start ?? log.log.start).lines);
    const high = Math.min(end, archive?.label.end.lines ?? end);
    const slice = archive?.isMissing
      ? undefined
      : log.lookUp((index): Slice => {
          let [first, last] = [index.place(low + 1), index.place(high)];
          if (direction === 'forward') last = index.placeAt(first.offset + bytes, low, high);
          else first = index.placeAt(Math.max(first.offset, last.offset - bytes), low, high);
          return { after: first.number - 1, last: last.number, from: first.offset, to: endOf(last) };
        });
    if (slice) yield slice;
    if (direction === 'forward') after = slice?.last ?? high;
    else end = slice?.after ?? low;
  }
}
