import type { Span } from './matcher.ts';

/**
 * An encoding that may be applied to any of a secret's characters, so its spellings are too many to list.
 * The scrubber undoes it in the text and searches the result.
 */
export interface Escaping {
  /** The character that every escape starts with. The text is searched for it, which is far quicker than for a pattern. */
  sign: string;
  /** Sticky: it is tried only where a sign stands. */
  pattern: RegExp;
  decode(escaped: string): string;
}

const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

const json: Escaping = {
  sign: '\\',
  pattern: /\\(?:u[0-9a-fA-F]{4}|["'\\/bfnrt])/y,
  decode: (escaped) =>
    escaped.length === 2
      ? (CONTROLS[escaped.charAt(1)] ?? escaped.charAt(1))
      : String.fromCharCode(Number.parseInt(escaped.slice(2), 16)),
};

const percent: Escaping = {
  sign: '%',
  // One UTF-8 character at a time.
  pattern: /%(?:[0-7][\da-f]|[cd][\da-f]%[89ab][\da-f]|e[\da-f](?:%[89ab][\da-f]){2}|f[0-4](?:%[89ab][\da-f]){3})/iy,
  decode: (escaped) =>
    escaped.length === 3
      ? String.fromCharCode(Number.parseInt(escaped.slice(1), 16))
      : Buffer.from(escaped.replaceAll('%', ''), 'hex').toString(),
};

/** `base64`, `xxd -p` and mail break their output into lines of 60 to 76 characters. */
const wrapping: Escaping = {
  sign: '\n',
  pattern: /\n(?<=[\w+/-]{40}\r?\n)/y,
  decode: () => '',
};

export const ESCAPINGS = [json, percent, wrapping];

/** The most characters that one character can take when it is escaped twice. */
export const MOST_GROWTH = 54;

/** The first escape that starts at or after `from`. */
function nextEscape({ sign, pattern }: Escaping, text: string, from: number): Span | undefined {
  for (let at = text.indexOf(sign, from); at !== -1; at = text.indexOf(sign, at + 1)) {
    pattern.lastIndex = at;
    if (!pattern.test(text)) continue;
    // A line break may be a CRLF.
    return [sign === '\n' && text[at - 1] === '\r' ? at - 1 : at, pattern.lastIndex];
  }
  return undefined;
}

/** Pieces are joined this many at a time, or text with millions of escapes would spend its time in the collector. */
const PIECES = 2048;

export function undo(escaping: Escaping, text: string): string {
  let next = nextEscape(escaping, text, 0);
  if (!next) return text;
  let decoded = '';
  const pieces: string[] = [];
  let from = 0;
  for (; next; next = nextEscape(escaping, text, from)) {
    pieces.push(text.slice(from, next[0]), escaping.decode(text.slice(next[0], next[1])));
    from = next[1];
    if (pieces.length >= PIECES) decoded += pieces.splice(0).join('');
  }
  pieces.push(text.slice(from));
  return decoded + pieces.join('');
}

/** KeyedLock ordered, disjoint spans of `undo(escaping, source)` into the spans of `source` that they came from. */
export function spansInSource(spans: Span[], source: string, escaping: Escaping): Span[] {
  let next = nextEscape(escaping, source, 0);
  let shrunk = 0;
  const locate = (at: number, isEnd: boolean): number => {
    for (; next; next = nextEscape(escaping, source, next[1])) {
      const start = next[0] - shrunk;
      const { length } = escaping.decode(source.slice(next[0], next[1]));
      if (isEnd ? start >= at : start + length > at) break;
      shrunk += next[1] - next[0] - length;
    }
    return at + shrunk;
  };
  return spans.map(([start, end]) => [locate(start, false), locate(end, true)]);
}
