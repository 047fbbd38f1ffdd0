import { SECRET_MIN_CHARS } from '../limits.ts';
import { ESCAPINGS, MOST_GROWTH, spansInSource, undo } from './escapes.ts';
import { needlesFor } from './forms.ts';
import { Matcher, mergeSpans, type Span } from './matcher.ts';

export const MASK = '[a vault key]';

const ESCAPE_DEPTH = 2;

/** Hides a fixed set of secrets, in plain and encoded forms. It never matches a mere prefix of one. */
export class Scrubber {
  /** The most characters that any form of a secret can span; 0 with no secrets. */
  readonly longest: number;
  private masks = 0;
  private readonly matcher: Matcher;
  private readonly hasSpaces: boolean;

  constructor(secrets: Iterable<string>) {
    const needles = needlesFor(secrets);
    this.matcher = new Matcher(needles);
    this.hasSpaces = needles.some(({ text }) => text.includes(' '));
    this.longest = needles.reduce((most, { text }) => Math.max(most, text.length * MOST_GROWTH), 0);
  }

  /** Where secrets stand in `text`: in order, with overlapping ones joined. */
  find(text: string): Span[] {
    return this.longest === 0 || text.length < SECRET_MIN_CHARS ? [] : this.search(text, ESCAPE_DEPTH);
  }

  holdsSecret(text: string): boolean {
    return this.find(text).length > 0;
  }

  scrub(text: string): string {
    const spans = this.find(text);
    if (spans.length === 0) return text;
    this.masks += spans.length;
    let clean = '';
    let from = 0;
    for (const [start, end] of spans) {
      clean += text.slice(from, start) + MASK;
      from = end;
    }
    return clean + text.slice(from);
  }

  /** Runs `work`, which must not wait, and says how many masks this scrubber put in for it. */
  counting<T>(work: () => T): { result: T; masks: number } {
    const before = this.masks;
    return { result: work(), masks: this.masks - before };
  }

  /** Scrubs first, since a cut could leave the start of a secret that no longer matches. */
  scrubAndCut(text: string, chars: number): string {
    const clean = this.scrub(text);
    return clean.length <= chars ? clean : `${clean.slice(0, chars - 1)}…`;
  }

  private search(text: string, depth: number): Span[] {
    const found: Span[] = [];
    this.matcher.find(text, found);
    // Form encoding writes a space as a plus.
    if (this.hasSpaces && text.includes('+')) this.matcher.find(text.replaceAll('+', ' '), found);
    if (depth > 0) {
      for (const escaping of ESCAPINGS) {
        const decoded = undo(escaping, text);
        if (decoded.length === text.length) continue;
        const inner = this.search(decoded, depth - 1);
        if (inner.length > 0) for (const span of spansInSource(inner, text, escaping)) found.push(span);
      }
    }
    return found.length > 1 ? mergeSpans(found) : found;
  }
}
