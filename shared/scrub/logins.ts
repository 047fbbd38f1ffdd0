// Credentials that are known by where they stand: in a URL, or in an Authorization header.
import type { Span } from './spans.ts';

/** The longest user and password in a URL, together with its scheme. */
export const LOGIN_CHARS = 4400;

/** The password runs to the last `@` before the path. It cannot hold `://`, so no part of the text is read twice. */
const URL_LOGIN =
  /:\/\/(?<=[A-Za-z\d]:\/\/)[^\s:/?#"'<>[\\]{0,256}:((?:(?!:\/\/)[^\s@"<>]){1,4096}(?:@[^\s@/"'<>\\,;=]{0,256}){0,8})@(?=[\w[$%{<]|\/|$)/g;

/** A variable, a format's slot, or a password that was already starred out. */
const PLACEHOLDER = /^(?:\$[A-Z_][A-Z\d_]*|\$[a-z_]+|\$\d|[$#]?\{.*\}|\$\(.*\)|%(?:\(\w+\))?[sv]|%\w+%|\[\w+\]|\*+)$/;
/** The colon was that of a port, and the `@` stands in a path, a query or whatever follows the URL. */
const NO_LOGIN = /^(?:\d*[/?#\\]|(?:\d{1,5}|port|PORT|\$\w+|\$?\{[^}]*\})[/?#,;')\\])|\/$/;
const WEB_SCHEME = /(?<=http|ws|ftp|https|wss):\/\//iy;

/** A browser's host ends at these, so a mask that ran past one would hide where a request really goes. */
function beforeHost(password: string): string {
  const end = password.search(/[/?#\\]/);
  const at = end === -1 ? -1 : password.lastIndexOf('@', end);
  return at === -1 ? password : password.slice(0, at);
}

/** Without `anyPassword`, it finds only those of `inVault`. */
export function findUrlPasswords(text: string, found: Span[], inVault: Set<string>, anyPassword: boolean): void {
  if (!text.includes('@')) return;
  for (let match = URL_LOGIN.exec(text); match; match = URL_LOGIN.exec(text)) {
    const written = match[1] as string;
    const start = URL_LOGIN.lastIndex - 1 - written.length;
    WEB_SCHEME.lastIndex = match.index;
    const password = !inVault.has(written) && WEB_SCHEME.test(text) ? beforeHost(written) : written;
    const isKnown = inVault.has(password);
    if (isKnown || (anyPassword && !PLACEHOLDER.test(password) && !NO_LOGIN.test(password))) {
      found.push([start, start + password.length, !isKnown]);
    }
  }
}

const HEADER_NAME = /^(?:[\w-]{0,20}[_-])?authorization$/i;

export function isAuthorization(name: unknown): boolean {
  return typeof name === 'string' && name.length >= 13 && HEADER_NAME.test(name);
}

/** As a request, a command line, JSON, YAML or source code writes the header. */
const HEADER = /authorization(?:["'`]\]?)?[ \t]{0,8}(?:=>|[:=]|(?<=["'`]),)[ \t]{0,40}\[?(?:b?["'`])?/gi;

const TOKEN = String.raw`[\w.~+/=:|%!*@-]`;
const SCHEMES = 'bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|dpop|oauth|ssws|splunk|jwt|sharedkey|aws';
const PART = String.raw`\w{1,40}=(?:"[^"'$|(\r\n]{0,2000}"|[^\s"'$|(,\\]{1,2000})`;
/** A scheme with named parts, such as Digest. */
const PARTS = `(?:digest|oauth|hawk|signature|token|aws4-hmac-sha256) (${PART}(?:, ?${PART}){0,20})`;
const VALUE = new RegExp(`${PARTS}|(?:${SCHEMES}) {1,8}(${TOKEN}+)|([a-z][\\w-]{1,30} )?(${TOKEN}{12}${TOKEN}*)`, 'iy');

/** After a scheme that is not known, a shorter word may be prose. */
const LONG_WORD_CHARS = 16;
/** What manuals and source code write in a token's place. */
const STAND_IN =
  /^(?:.{1,3}|[x*.]+|(?:(?:your|my|the|access|api|auth|bearer|jwt|oauth)[_-]?){0,3}(?:token|key|credentials?|authentication|auth|header|scheme)(?:[_-]here)?[.:]?)$/i;
/** With no scheme before it, a word must look made by a machine, and not like a name in a program or an id. */
const isRandom = (word: string): boolean =>
  /\d[^\d]{1,20}\d|\d{3}/.test(word) && /[a-z]/i.test(word) && !/^(?:i?auth_|https?:|arn:|\/)/.test(word);

/** Finds the credentials in a header's value, which starts at `from`. The scheme is left. Returns where it stopped. */
export function findHeaderValue(text: string, from: number, found: Span[]): number {
  VALUE.lastIndex = from;
  const match = VALUE.exec(text);
  if (!match) return from;
  const [, parts, token, otherScheme, bare = ''] = match;
  const secret = parts ?? token ?? bare;
  const isReal =
    parts !== undefined ||
    (token === undefined ? isRandom(bare) || (otherScheme && bare.length >= LONG_WORD_CHARS) : !STAND_IN.test(token));
  if (isReal) found.push([VALUE.lastIndex - secret.length, VALUE.lastIndex, true]);
  return VALUE.lastIndex;
}

export function findHeaders(text: string, found: Span[]): void {
  // Looking for one rare letter is many times quicker than looking for the word.
  if (!text.includes('z') && !text.includes('Z')) return;
  while (HEADER.test(text)) HEADER.lastIndex = findHeaderValue(text, HEADER.lastIndex, found);
}
