// The tokens that a sign-in leaves behind. They have no maker's prefix, and an agent keeps them in its task's home.
import type { Span } from './spans.ts';
import { hasWordOf } from './words.ts';

const SHORTEST_TOKEN_CHARS = 24;
/** `eyJ` is `{"` in base64. A header may hold a chain of certificates. */
const WEB_TOKEN = /(?<=(eyJ[\w-]{14,4096}))\.eyJ[\w-]*\.[\w-]{32}[\w-]*/y;
/** As JSON, a form or a URL names OAuth's tokens (RFC 6749). The look ahead leaves a name in a program. */
const NAMED_TOKEN =
  /(?<=access|refresh)_token(?:["'] ?: ?["']|=)(?=[\w.~+/-]{0,40}?(?:\d[A-Za-z]|[a-z][A-Z]{2}))([\w.~+/-]{24}[\w.~+/-]*=*)/y;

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

/** Finds signed JSON Web Tokens, and the values of `access_token` and `refresh_token`. */
export function findSignIns(text: string, found: Span[]): void {
  if (!hasWordOf(text, SHORTEST_TOKEN_CHARS)) return;
  for (const { 0: whole, 1: token = '', index } of matchesAt(text, '_token', NAMED_TOKEN))
    found.push([index + whole.length - token.length, index + whole.length, true]);
  for (const { 0: rest, 1: header = '', index } of matchesAt(text, '.eyJ', WEB_TOKEN))
    found.push([index - header.length, index + rest.length, true]);
}
