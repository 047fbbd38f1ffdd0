// The tokens that a sign-in leaves behind. They have no maker's prefix, and an agent keeps them in its task's home.
import type { Span } from './spans.ts';
import { hasWordOf } from './words.ts';

const SHORTEST_TOKEN_CHARS = 24;
/** `eyJ` is `{"` in base64. The search finds the claims' rare letter. A header may hold certificates. */
const WEB_TOKEN = /(?<=(eyJ[\w-]{14,4096}\.ey))J[\w-]*\.[\w-]{32}[\w-]*/y;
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

function namedToken({ 0: whole, 1: token = '', index }: RegExpExecArray): Span | undefined {
  const end = index + whole.length;
  return MADE_BY_MACHINE.test(token) && !NO_TOKEN.test(token) ? [end - token.length, end, true] : undefined;
}

function webToken({ 0: rest, 1: start = '', index }: RegExpExecArray): Span {
  return [index - start.length, index + rest.length, true];
}

/** Each pattern is tried where its sign stands, which is many times quicker than searching with it. */
const KINDS = [
  { sign: 'ken', pattern: NAMED_TOKEN, spanOf: namedToken },
  { sign: 'KEN', pattern: NAMED_TOKEN, spanOf: namedToken },
  { sign: 'J', pattern: WEB_TOKEN, spanOf: webToken },
];

/** Finds signed JSON Web Tokens, and the values of access and refresh tokens. */
export function findSignIns(text: string, found: Span[]): void {
  if (!hasWordOf(text, SHORTEST_TOKEN_CHARS)) return;
  for (const { sign, pattern, spanOf } of KINDS) {
    for (let at = text.indexOf(sign); at !== -1; at = text.indexOf(sign, at + 1)) {
      pattern.lastIndex = at;
      const match = pattern.exec(text);
      if (!match) continue;
      at = pattern.lastIndex - 1;
      const span = spanOf(match);
      if (span) found.push(span);
    }
  }
}
