import { sha256 } from '../hash.ts';
import { needlesFor } from './forms.ts';
import { Matcher, type Needle } from './matcher.ts';
import type { Span } from './spans.ts';
import { hasWordOf } from './words.ts';

/**
 * Enough to recognise one spelling of a secret, and too little to use it: how it starts, its length and its hash.
 * This is all that a broker has of the box's own tokens.
 */
export interface Fingerprint extends Needle {
  length: number;
  sha256: string;
}

/** For a token of 16 or more characters and no blanks. They give away its first quarter: 64 of the 256 bits of one that the box made. */
export function fingerprintsOf(token: string): Fingerprint[] {
  const shownChars = Math.floor(token.length / 4);
  return needlesFor([token]).map(({ text, anyCase }) => ({
    text: text.slice(0, shownChars),
    anyCase,
    length: text.length,
    sha256: sha256(text),
  }));
}

export class Fingerprints {
  readonly longest: number;
  private readonly shortest: number;
  private readonly prints: Fingerprint[];
  private readonly starts = new Matcher();

  constructor(prints: Fingerprint[]) {
    this.prints = prints;
    this.starts.add(prints);
    this.shortest = prints.length === 0 ? 0 : Math.min(...prints.map(({ length }) => length));
    this.longest = prints.reduce((most, { length }) => Math.max(most, length), 0);
  }

  find(text: string, found: Span[]): void {
    if (this.longest === 0 || !hasWordOf(text, this.shortest)) return;
    const starts: Span[] = [];
    this.starts.find(text, starts);
    for (const [from, to] of starts) {
      for (const print of this.prints) {
        for (let at = from; at + print.text.length <= to; at++) {
          const written = text.slice(at, at + print.length);
          const seen = print.anyCase ? written.toLowerCase() : written;
          if (seen.startsWith(print.text) && sha256(seen) === print.sha256) found.push([at, at + print.length, false]);
        }
      }
    }
  }
}
