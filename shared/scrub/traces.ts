// A trace is enough to recognise a value that the box no longer has. It gives away the value's length and its last two
// characters, and lets a guess be tested. A fingerprint is quicker to look for, but shows too much of a chosen password.
import { sha256 } from '../hash.ts';
import { hostFormsOf, needlesFor } from './forms.ts';
import { addSpan, type Span } from './spans.ts';

/** As plain data. `text` has one word for each spelling, so that it is cheap to send and to compare. */
export interface TraceList {
  salt: string;
  text: string;
}

const DIGEST_CHARS = 20;
const MOST_TRIED = 4096;
const [PLUS, SPACE, LOWER_CASE] = [0x2b, 0x20, 0x20];
/** Where a spelling counts. */
const [EXACT, ANY_CASE, IN_HOST] = [0, 1, 2];
export const TRACE = /^\d{1,8}\.\d{1,5}\.\d{1,3}\.[012]\.[0-9a-f]+$/;

export const digestOf = (salt: string, text: string): string => sha256(salt + text).slice(0, DIGEST_CHARS);
const factorOf = (salt: string): number => Number.parseInt(salt.slice(0, 8), 16) | 1;
/** Blind to letter case, and to the plus that form encoding writes for a space. */
const folded = (unit: number): number => (unit === PLUS ? SPACE : unit | LOWER_CASE);
const rolled = (hash: number, unit: number, factor: number): number => Math.imul(hash + unit, factor);
const shifted = (ending: number, unit: number): number => ((ending << 7) | (unit & 0x7f)) & 0x3fff;

/**
 * A rolling hash is a sum over the characters, so whoever knows it can search for a value's two halves apart. A mark is
 * therefore only 8 bits of it, taken after mixing, which leave 16 million sums that it may stand for.
 */
function markOf(hash: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 24;
}

function power(base: number, exponent: number): number {
  if (exponent === 0) return 1;
  return Math.imul(power(Math.imul(base, base), exponent >> 1), exponent & 1 ? base : 1);
}

/** `salt` is random, and in hex. A value that is too short to be a secret has none. */
export function tracesOf(salt: string, value: string): string[] {
  const factor = factorOf(salt);
  const spellings = [
    ...needlesFor([value]).map(({ text, anyCase }) => ({ text, kind: anyCase ? ANY_CASE : EXACT })),
    ...hostFormsOf([value]).map((text) => ({ text, kind: IN_HOST })),
  ];
  return spellings.map(({ text, kind }) => {
    let [hash, ending] = [0, 0];
    for (let at = 0; at < text.length; at++) {
      const unit = folded(text.charCodeAt(at));
      hash = rolled(hash, unit, factor);
      ending = shifted(ending, unit);
    }
    return [text.length, ending, markOf(hash), kind, digestOf(salt, text)].join('.');
  });
}

/**
 * The spellings of one length that end in the same two characters. `weight` is what the hash of all before them counts
 * for at their end. Their marks spare the search nearly every digest.
 */
interface Group {
  length: number;
  weight: number;
  marks: Set<number>;
}

/** Finds the values of some traces in one pass. */
export class Traces {
  readonly longest: number = 0;
  private readonly salt: string;
  private readonly groups = new Map<number, Group[]>();
  private readonly exact = new Set<string>();
  private readonly anyCase = new Set<string>();
  private readonly inHost = new Set<string>();
  private readonly isEnding = new Uint8Array(0x4000);
  /** A ring with the hash of the text up to each of its last places. */
  private readonly hashes: Int32Array;

  constructor({ salt, text }: TraceList) {
    this.salt = salt;
    for (const word of text.split(' ')) {
      const parts = word.split('.');
      const [length = 0, ending = 0, mark = 0, kind = EXACT] = parts.slice(0, -1).map(Number);
      const groups = this.groups.get(ending) ?? [];
      let group = groups.find((other) => other.length === length);
      if (!group) {
        group = { length, weight: power(factorOf(salt), length), marks: new Set() };
        this.groups.set(ending, [...groups, group]);
      }
      group.marks.add(mark);
      [this.exact, this.anyCase, this.inHost][kind]?.add(parts.at(-1) as string);
      this.isEnding[ending] = 1;
      this.longest = Math.max(this.longest, length);
    }
    this.hashes = new Int32Array(2 ** (32 - Math.clz32(this.longest)));
  }

  /** What it finds counts as a credential. With `isHost`, it looks for the spellings that count only there. */
  find(text: string, found: Span[], isHost = false): void {
    const { hashes, isEnding } = this;
    const [factor, ring] = [factorOf(this.salt), hashes.length - 1];
    let [hash, ending] = [0, 0];
    // A text that repeats itself would have the same digest taken at every place.
    let tried: Map<string, boolean> | undefined;
    hashes[0] = 0;
    for (let end = 1; end <= text.length; end++) {
      const unit = folded(text.charCodeAt(end - 1));
      hash = rolled(hash, unit, factor);
      ending = shifted(ending, unit);
      hashes[end & ring] = hash;
      if (isEnding[ending] === 0) continue;
      for (const { length, weight, marks } of this.groups.get(ending) as Group[]) {
        if (length > end) continue;
        if (!marks.has(markOf(hash - Math.imul(hashes[(end - length) & ring] as number, weight)))) continue;
        const written = text.slice(end - length, end);
        if (!tried || tried.size === MOST_TRIED) tried = new Map();
        const isOne =
          tried.get(written) ?? (isHost ? this.inHost.has(digestOf(this.salt, written)) : this.isOne(written));
        tried.set(written, isOne);
        if (isOne) addSpan(found, end - length, end, true);
      }
    }
  }

  private isOne(written: string): boolean {
    for (const text of new Set([written, written.replaceAll('+', ' ')])) {
      const [digest, lower] = [digestOf(this.salt, text), text.toLowerCase()];
      if (this.exact.has(digest) || this.anyCase.has(lower === text ? digest : digestOf(this.salt, lower))) return true;
    }
    return false;
  }
}
