import { sha256 } from './hash.ts';
import { parseJson } from './json/parse.ts';
import { JsonWriter, quote } from './json/write.ts';
import { mayHoldPrivateKey } from './scrub/private-keys.ts';
import type { Scrubber } from './scrub/scrubber.ts';
import { mask } from './scrub/spans.ts';

/** Stands in for a value that is too large to log. Size and hash are of its scrubbed JSON. */
export interface Truncated {
  truncated: true;
  bytes: number;
  sha256: string;
  start: string;
}

/** `text` must be scrubbed already, or the cut could leave the start of a secret. */
export function truncated(text: string, startBytes: number): Truncated {
  const start = Buffer.from(text.slice(0, startBytes)).toString('utf8', 0, startBytes);
  return { truncated: true, bytes: Buffer.byteLength(text), sha256: sha256(text), start };
}

/** The value itself, or its stand-in if its scrubbed JSON is over `limitBytes`. */
export function clip(value: unknown, limitBytes: number | undefined, scrubber: Scrubber): unknown {
  if (limitBytes === undefined) return value;
  const json = new JsonWriter(scrubber).write(value);
  return Buffer.byteLength(json) <= limitBytes ? value : truncated(json, limitBytes);
}

export function clipText(text: string, limitBytes: number, scrubber: Scrubber): string {
  const clean = scrubber.scrub(text);
  if (Buffer.byteLength(clean) <= limitBytes) return text;
  const { start, bytes, sha256 } = truncated(clean, limitBytes);
  return `${start} … (${bytes} bytes, sha256 ${sha256})`;
}

/** Moves a cut out of the middle of a character, such as an emoji. */
export const wholeFrom = (text: string, cut: number): number =>
  /[\udc00-\udfff]/.test(text.charAt(cut)) ? cut + 1 : cut;

const storedBytes = (text: string): number => Buffer.byteLength(quote(text));

const gapOf = (bytes: number): string => `[… ${bytes} bytes left out …]`;

/** A start or end of `text` that takes at most `bytes` in the log, with no character cut in two. */
function endOf(text: string, bytes: number, side: 'start' | 'end'): string {
  const take = (chars: number): string =>
    side === 'start'
      ? text.slice(0, chars).replace(/[\ud800-\udbff]$/, '')
      : text.slice(text.length - chars).replace(/^[\udc00-\udfff]/, '');
  let taken = take(Math.min(bytes, text.length));
  // Dropping characters at their average size ends within a few rounds.
  for (let size = storedBytes(taken); size > bytes && taken !== ''; size = storedBytes(taken)) {
    taken = take(Math.floor((taken.length * bytes) / size));
  }
  return taken;
}

/** The start of `first` and the end of `last`, for a text of `bytes` in all. */
function joinEnds(first: string, last: string, bytes: number, limitBytes: number): string {
  const each = Math.floor((limitBytes - storedBytes(gapOf(bytes))) / 2);
  const [start, end] = [endOf(first, each, 'start'), endOf(last, each, 'end')];
  return start + gapOf(bytes - Buffer.byteLength(start + end)) + end;
}

function keepEnds(clean: string, limitBytes: number): string {
  if (clean.length <= limitBytes && storedBytes(clean) <= limitBytes) return clean;
  return joinEnds(clean, clean, Buffer.byteLength(clean), limitBytes);
}

/** How far from one end of a text to search, so that every secret in its first or last `kept` characters is seen whole. */
function reachFor(text: string, kept: number, side: 'start' | 'end', scrubber: Scrubber): number {
  const part = (from: number, to: number) =>
    side === 'start' ? text.slice(from, to) : text.slice(-to, Math.max(text.length - from, 0));
  const [near, far] = [kept + scrubber.longestValue, kept + scrubber.longest];
  if (text.length <= 2 * near) return near;
  // Of the credentials that can be longer than any value, only a private key goes on past the end of a line.
  return part(kept, near).includes('\n') && !mayHoldPrivateKey(part(0, far)) ? near : far;
}

/** Of a long text only the ends are searched, each with a margin that any secret fits in. */
function scrubAndClipText(text: string, limitBytes: number, scrubber: Scrubber): string {
  const half = Math.ceil(limitBytes / 2);
  const [headChars, tailChars] = [reachFor(text, half, 'start', scrubber), reachFor(text, half, 'end', scrubber)];
  if (text.length <= headChars + tailChars) return keepEnds(scrubber.scrub(text), limitBytes);
  const [head, tail] = [text.slice(0, headChars), text.slice(-tailChars)];
  const first = scrubber.count(mask(head, scrubber.spans(head), 0, half));
  const last = scrubber.count(mask(tail, scrubber.spans(tail), tailChars - half));
  return joinEnds(first, last, Buffer.byteLength(text), limitBytes);
}

/**
 * Scrubs a value, and then makes it take at most `limitBytes` (64 or more) in the log. Text that is too long keeps both
 * ends, around a note of how much is left out. Any other value that is too long becomes its JSON text, cut that way.
 */
export function scrubAndClip(value: string, limitBytes: number, scrubber: Scrubber): string;
export function scrubAndClip(value: unknown, limitBytes: number, scrubber: Scrubber): unknown;
export function scrubAndClip(value: unknown, limitBytes: number, scrubber: Scrubber): unknown {
  if (typeof value === 'string') return scrubAndClipText(value, limitBytes, scrubber);
  if (value === undefined) return undefined;
  const json = new JsonWriter(scrubber).write(value);
  return Buffer.byteLength(json) <= limitBytes ? parseJson(json) : keepEnds(json, limitBytes);
}

/** The room that is kept for a list's brackets and for its note of what is left out. */
const LIST_NOTE_BYTES = 64;
/** With less room than this, a word is left out and not cut. */
const LEAST_WORD_BYTES = 64;

/** The first words that fit in `bytes`. The last of them may be cut. */
function firstWords(words: string[], bytes: number): string[] {
  const taken: string[] = [];
  let room = bytes;
  for (const word of words) {
    const needed = storedBytes(word) + 1;
    if (needed > room) return room > LEAST_WORD_BYTES ? [...taken, keepEnds(word, room - 1)] : taken;
    taken.push(word);
    room -= needed;
  }
  return taken;
}

/**
 * As `scrubAndClip`, for a list that must stay one, such as a program's arguments. `limitBytes` is 256 or more.
 * `unread` counts whole words that the caller has already left out of the middle.
 */
export function scrubAndClipList(words: string[], limitBytes: number, scrubber: Scrubber, unread = 0): string[] {
  const json = new JsonWriter(scrubber).write(words);
  const clean: string[] = JSON.parse(json);
  if (unread === 0 && Buffer.byteLength(json) <= limitBytes) return clean;
  const room = limitBytes - LIST_NOTE_BYTES;
  const sizeOf = (list: string[]): number => list.reduce((sum, word) => sum + storedBytes(word) + 1, 0);
  const first = firstWords(clean, Math.floor(room / 2));
  const last = firstWords(clean.slice(first.length).reverse(), room - sizeOf(first)).reverse();
  const leftOut = unread + clean.length - first.length - last.length;
  return leftOut === 0 ? [...first, ...last] : [...first, `[… ${leftOut} more left out …]`, ...last];
}
