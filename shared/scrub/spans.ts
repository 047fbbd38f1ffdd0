/** Where something to hide stands in a text. Without `isCredential` it is one of the vault's secrets. */
export type Span = [start: number, end: number, isCredential?: boolean];

export const MASK = '[a vault key]';
export const CREDENTIAL_MASK = '[a credential]';

/** The same ground as `spans`, in order, with those that overlap joined. What touches a vault secret counts as one. */
export function mergeSpans(spans: Span[]): Span[] {
  if (spans.length < 2) return spans;
  const merged: Span[] = [];
  let last: Span | undefined;
  for (const span of spans.sort((a, b) => a[0] - b[0])) {
    if (last && span[0] < last[1]) {
      last[1] = Math.max(last[1], span[1]);
      if (last[2] && !span[2]) last[2] = false;
    } else {
      last = span;
      merged.push(span);
    }
  }
  return merged;
}

/** Adds a span, or stretches the last one over it, so that a text of one repeated letter does not make millions. */
export function addSpan(found: Span[], start: number, end: number, isCredential: boolean): void {
  const last = found.at(-1);
  if (last && start < last[1] && last[0] < end && last[2] === isCredential) {
    last[0] = Math.min(last[0], start);
    last[1] = Math.max(last[1], end);
  } else {
    found.push([start, end, isCredential]);
  }
}

/** A text with its secrets hidden, and how many masks that took. */
export interface Masked {
  text: string;
  masks: number;
}

/**
 * The text from `from` to `to`, with masks for `spans`, which must be merged. A span gets its mask in the part where it
 * starts, so the parts of a text can be joined again.
 */
export function mask(text: string, spans: Span[], from = 0, to = text.length): Masked {
  const pieces: string[] = [];
  let at = from;
  for (const [start, end, isCredential] of spans) {
    if (start >= to) break;
    if (start >= from) pieces.push(text.slice(at, start), isCredential ? CREDENTIAL_MASK : MASK);
    at = Math.max(at, end);
  }
  return { text: pieces.join('') + text.slice(at, to), masks: pieces.length / 2 };
}
