import { Refusal } from '../errors.ts';
import { JSON_DEPTH } from '../limits.ts';

/**
 * A number that a double would not give back as it was written, such as 9007199254740993, is parsed as a symbol that
 * holds its spelling. No schema takes a symbol for a string or an object. This gives the spelling back.
 */
export function exactNumber(value: unknown): string | undefined {
  const text = typeof value === 'symbol' ? value.description : undefined;
  return text !== undefined && /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(text) ? text : undefined;
}

/** Which numbers are not to be parsed as doubles, and what they become. */
export interface ExactNumbers {
  /** Is asked only about a number with a fraction, an exponent or many digits. */
  takes(token: string): boolean;
  revive(token: string): unknown;
}

const AS_SYMBOLS: ExactNumbers = { takes: (token) => String(Number(token)) !== token, revive: Symbol };

const NUMBER = /-?\d[\d.eE+-]*/y;
/** A double keeps any whole number of this many digits. */
export const SAFE_DIGITS = 15;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

const isDigit = (code: number): boolean => code >= 0x30 && code <= 0x39;

/** The index of the quote that closes the string opened at `open`, or the text's length. */
export function closingQuote(text: string, open: number): number {
  for (let at = text.indexOf('"', open + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** Checks the nesting before anything is built, and lists the numbers that `JSON.parse` would change. */
function survey(text: string, maxDepth: number, exact: ExactNumbers): [start: number, token: string][] {
  const inexact: [number, string][] = [];
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      at = closingQuote(text, at);
    } else if (code === 0x5b || code === 0x7b) {
      if (++depth > maxDepth) throw new Refusal('bad_request', `The JSON is nested more than ${maxDepth} levels deep.`);
    } else if (code === 0x5d || code === 0x7d) {
      depth--;
    } else if (isDigit(code) || code === 0x2d) {
      let end = at;
      while (isDigit(text.charCodeAt(end))) end++;
      const next = text.charCodeAt(end);
      if (end === at || end - at > SAFE_DIGITS || next === 0x2e || (next | 0x20) === 0x65) {
        NUMBER.lastIndex = at;
        const token = NUMBER.exec(text)?.[0] ?? '-';
        if (exact.takes(token)) inexact.push([at, token]);
        end = at + token.length;
      }
      at = end - 1;
    }
  }
  return inexact;
}

/**
 * Parses again with each inexact number written as a string, which `revive` then takes. The string starts with a
 * random mark, so that none of the sender's own strings can be taken for one.
 */
function parseExactly(text: string, inexact: [number, string][], { revive }: ExactNumbers): unknown {
  const mark = crypto.randomUUID();
  let dressed = '';
  let from = 0;
  for (const [start, token] of inexact) {
    dressed += `${text.slice(from, start)}"${mark}${token}"`;
    from = start + token.length;
  }
  return JSON.parse(dressed + text.slice(from), (_key, value) =>
    typeof value === 'string' && value.startsWith(mark) ? revive(value.slice(mark.length)) : value,
  );
}

/** Like `JSON.parse`, but it keeps every number exact, bounds the nesting, and never quotes its input in an error. */
export function parseJson(text: string, maxDepth = JSON_DEPTH, exact = AS_SYMBOLS): unknown {
  const inexact = survey(text, maxDepth, exact);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const where = /at position (\d+)( \(line \d+ column \d+\))?$/.exec((error as Error).message);
    const cause = text.trim() === '' ? 'is empty; it must be JSON' : 'is not valid JSON';
    throw new Refusal('bad_request', `The body ${cause}${where ? ` at character ${Number(where[1]) + 1}` : ''}.`);
  }
  return inexact.length === 0 ? value : parseExactly(text, inexact, exact);
}

/** Parses a line of the log, whose nesting was bounded when it was written. */
export function parseStored<T>(line: Buffer): T {
  return parseJson(line.toString(), Number.POSITIVE_INFINITY) as T;
}
