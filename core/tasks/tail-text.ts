import { KIB } from '../../shared/limits.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { mask } from '../../shared/scrub/spans.ts';
import { plainText, spansOnScreen } from '../../shared/terminal/plain-text.ts';
import { wholeFrom } from '../../shared/truncate.ts';

const TAIL_BYTES = 64 * KIB;
/** As much again is held before the tail, so that a secret that the cut would split is still seen whole. */
export const HELD_BYTES = 2 * TAIL_BYTES;

/** What is shown and stored of the last bytes that a worker printed. */
export function scrubbedTail(scrubber: Scrubber, held: Buffer, isTerminal: boolean): string {
  const text = held.toString();
  if (isTerminal) {
    const plain = plainText(text);
    // Once the start is gone, the first half is the margin, however much of it was escape sequences.
    const margin = held.length < HELD_BYTES ? 0 : plain.length >> 1;
    return mask(plain, spansOnScreen(plain, scrubber), wholeFrom(plain, Math.max(margin, plain.length - TAIL_BYTES)))
      .text;
  }
  const cut = wholeFrom(text, held.toString('utf8', 0, Math.max(0, held.length - TAIL_BYTES)).length);
  // Some credentials are known only by what stands before them, so the whole text is searched.
  const spans = scrubber.spans(text);
  const split = spans.find(([start, end]) => start < cut && cut < end);
  return mask(text, spans, split ? split[0] : cut).text;
}
