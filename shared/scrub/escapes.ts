import type { Span } from './spans.ts';

/**
 * An encoding that may be applied to any of a secret's characters, so its spellings are too many to list.
 * The scrubber undoes it in the text and searches the result.
 */
export interface Escaping {
  /** The character that every escape starts with. */
  sign: string;
  /** Reads the escape at a sign. Gives `packed` or, if there is none, 0. A text may hold millions, so it makes no object. */
  read(text: string, at: number): number;
}

/** The code of an escape that stands for no character. */
const NOTHING = 0x1fffff;
const packed = (code: number, length: number): number => (code << 4) | length;
const codeOf = (read: number): number => read >> 4;
const lengthOf = (read: number): number => read & 15;
const unitsOf = (code: number): number => (code === NOTHING ? 0 : code > 0xffff ? 2 : 1);

/** A table by ASCII code, with -1 for every character that is not given. */
function tableOf(entries: [char: string, value: number][]): Int8Array {
  const table = new Int8Array(128).fill(-1);
  for (const [char, value] of entries) table[char.charCodeAt(0)] = value;
  return table;
}

const HEX = tableOf([...'0123456789abcdefABCDEF'].map((char) => [char, Number.parseInt(char, 16)]));
const SHORT = tableOf([...`"'\\/bfnrt`].map((char, at) => [char, `"'\\/\b\f\n\r\t`.charCodeAt(at)]));

const lookUp = (table: Int8Array, text: string, at: number): number => {
  const code = at < text.length ? text.charCodeAt(at) : 0;
  return code < 128 ? (table[code] as number) : -1;
};

/** Negative unless two hex digits stand there. */
const byteAt = (text: string, at: number): number => (lookUp(HEX, text, at) << 4) | lookUp(HEX, text, at + 1);

const JSON_ESCAPES: Escaping = {
  sign: '\\',
  read(text, at) {
    const short = lookUp(SHORT, text, at + 1);
    if (short >= 0) return packed(short, 2);
    const code = text[at + 1] === 'u' ? (byteAt(text, at + 2) << 8) | byteAt(text, at + 4) : -1;
    return code < 0 ? 0 : packed(code, 6);
  },
};

/** One UTF-8 character at a time. */
export const PERCENT: Escaping = {
  sign: '%',
  read(text, at) {
    const first = byteAt(text, at + 1);
    if (first < 0x80) return first < 0 ? 0 : packed(first, 3);
    const bytes = Math.clz32(~(first << 24));
    if (bytes < 2 || bytes > 4) return 0;
    let code = first & (0x7f >> bytes);
    for (let next = at + 3; next < at + 3 * bytes; next += 3) {
      const byte = text[next] === '%' ? byteAt(text, next + 1) : -1;
      if (byte >> 6 !== 2) return 0;
      code = (code << 6) | (byte & 0x3f);
    }
    return code > 0x10ffff ? 0 : packed(code, 3 * bytes);
  },
};

const WRAPPED_CHARS = 40;
const ENCODED = tableOf(
  [...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-'].map((char) => [char, 0]),
);

function endsLongLine(text: string, lineBreak: number): boolean {
  if (lineBreak < WRAPPED_CHARS) return false;
  const end = text[lineBreak - 1] === '\r' ? lineBreak - 1 : lineBreak;
  for (let at = end - 1; at >= end - WRAPPED_CHARS; at--) if (at < 0 || lookUp(ENCODED, text, at) < 0) return false;
  return true;
}

/** `base64`, `xxd -p` and mail break their output into lines of 60 to 76 characters. */
export const WRAPPING: Escaping = {
  sign: '\n',
  read(text, at) {
    if (!endsLongLine(text, at)) return 0;
    return packed(NOTHING, text[at - 1] === '\r' ? 2 : 1);
  },
};

export const ESCAPINGS = [JSON_ESCAPES, PERCENT, WRAPPING];

/** The most characters that one character can take when it is escaped twice. */
export const MOST_GROWTH = 54;

/** Steps through the escapes of a text. */
class Escapes {
  start = 0;
  end = 0;
  code = 0;
  private readonly escaping: Escaping;
  private readonly text: string;

  constructor(escaping: Escaping, text: string) {
    this.escaping = escaping;
    this.text = text;
  }

  /** Returns false if there are no more. */
  next(): boolean {
    const { text, escaping } = this;
    const { sign } = escaping;
    for (let at = this.end; ; at++) {
      if (text[at] !== sign) at = text.indexOf(sign, at);
      if (at === -1) return false;
      const read = escaping.read(text, at);
      if (read === 0) continue;
      // A line break is found by its last character, since it may be a CRLF.
      this.end = escaping === WRAPPING ? at + 1 : at + lengthOf(read);
      this.start = this.end - lengthOf(read);
      this.code = codeOf(read);
      return true;
    }
  }
}

/** Text between two escapes is copied unit by unit up to this length, since a slice for each would cost more. */
const SHORT_GAP_CHARS = 24;
const BATCH_UNITS = 4096;

export function undo(escaping: Escaping, text: string): string {
  if (!text.includes(escaping.sign)) return text;
  const escapes = new Escapes(escaping, text);
  let units: number[] = [];
  let decoded = '';
  let from = 0;
  while (escapes.next()) {
    const { start, code } = escapes;
    if (start - from > SHORT_GAP_CHARS || units.length > BATCH_UNITS) {
      decoded += String.fromCharCode(...units) + text.slice(from, start);
      units = [];
    } else {
      while (from < start) units.push(text.charCodeAt(from++));
    }
    if (code <= 0xffff) units.push(code);
    else if (code !== NOTHING) units.push(0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    from = escapes.end;
  }
  return from === 0 ? text : decoded + String.fromCharCode(...units) + text.slice(from);
}

/** Turns ordered, disjoint spans of `undo(escaping, source)` into the spans of `source` that they came from. */
export function spansInSource(spans: Span[], source: string, escaping: Escaping): Span[] {
  const escapes = new Escapes(escaping, source);
  let hasMore = escapes.next();
  let shrunk = 0;
  const locate = (at: number, isEnd: boolean): number => {
    for (; hasMore; hasMore = escapes.next()) {
      const start = escapes.start - shrunk;
      const length = unitsOf(escapes.code);
      if (isEnd ? start >= at : start + length > at) break;
      shrunk += escapes.end - escapes.start - length;
    }
    return at + shrunk;
  };
  return spans.map(([start, end, isCredential]) => [locate(start, false), locate(end, true), isCredential]);
}
