// The tokens that a sign-in leaves behind. They have no maker's prefix, and an agent keeps them in its task's home.
import type { Span } from './spans.ts';
import { hasWordOf } from './words.ts';

const SHORTEST_TOKEN_CHARS = 24;
/** `eyJ` is `{"` in base64. A header may hold a chain of certificates. */
const WEB_TOKEN = /(?<=(eyJ[\w-]{14,4096}))\.eyJ[\w-]*\.[\w-]{32}[\w-]*/y;
/** A terminal's colours may stand between a name and its value. */
const GAP = String.raw`(?:[ "']|\x1b\[[\d;]{0,20}m){0,12}`;
const TOKEN = String.raw`[\w.~+/!*$|-]`;
/** OAuth's tokens (RFC 6749), after their names in JSON, YAML, a URL or a program. The search finds a name's `KEN`. */
const NAMED_TOKEN = new RegExp(
  `(?<=(?:access|refresh)[_-]?to)ken${GAP}[:=]${GAP}(${TOKEN}{${SHORTEST_TOKEN_CHARS}}${TOKEN}*=*)`,
  'iy',
);
const MADE_BY_MACHINE = /\d|[a-z][A-Z]{2}/;
/** A variable, a stand-in or a path. */
const NO_TOKEN = /token|^(?:self|this)\.|^[$/~]/i;

/** Tries the pattern wherever `sign` stands, which is many times quicker than searching with it. */
function* matchesAt(text: string, sign: string, pattern: RegExp): Generator<RegExpExecArray> {
  for (let at = text.indexOf(sign); at !== -1; at = text.indexOf(sign, at + 1)) {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (!match) continue;
    at = pattern.lastIndex - 1;
    yield match;
  }
}

/** Finds signed JSON Web Tokens, and the values of access and refresh tokens. */
export function findSignIns(text: string, found: Span[]): void {
  if (!hasWordOf(text, SHORTEST_TOKEN_CHARS)) return;
  for (const sign of ['ken', 'KEN']) {
    for (const { 0: whole, 1: token = '', index } of matchesAt(text, sign, NAMED_TOKEN)) {
      const end = index + whole.length;
      if (MADE_BY_MACHINE.test(token) && !NO_TOKEN.test(token)) found.push([end - token.length, end, true]);
    }
  }
  for (const { 0: rest, 1: header = '', index } of matchesAt(text, '.eyJ', WEB_TOKEN))
    found.push([index - header.length, index + rest.length, true]);
}
