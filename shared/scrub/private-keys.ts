import type { Span } from './spans.ts';

const BEGIN = /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/g;
const END = /-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/y;

/** The longest body that is looked at. A 16,384-bit RSA key takes 13,000 characters. */
export const PRIVATE_KEY_CHARS = 32_768;
/** What may stand before the first line of base64: the headers of an encrypted key. */
const HEADERS_CHARS = 300;
/** What may stand between two lines: a line number, a diff's sign, a file's name, the quotes of source code. */
const GAP_CHARS = 80;
/** Hardly any word of prose or code is this long, and all lines of a key but the last are longer. */
const LINE_CHARS = 40;

const BASE64_RUN = /[A-Za-z0-9+/=]+/g;
const NOT_BASE64 = /[^A-Za-z0-9+/=\s]/;
const SHORT_LINE = /[A-Za-z0-9+/=]{12}/;
const LINE_BREAK = /^(?:\s|\\[nr])+$/;

/** An escape that stands for a letter, or for a part of another escape, in one byte or in more than UTF-8 needs. */
const ESCAPED_LETTER = /%(?:25|3\d|[4-7]|c[01]|[ef]0%80)/i;

/** False only if no private key begins in the text, however it is escaped. It is far quicker than a search. */
export function mayHoldPrivateKey(text: string): boolean {
  return text.includes('PRIVATE') || text.includes('\\u00') || ESCAPED_LETTER.test(text);
}

/** Nothing but lines of base64. The last two may be short: the end of the key, and PGP's checksum. */
function isPlain(body: string): boolean {
  if (NOT_BASE64.test(body)) return false;
  const lines = body.trim().split(/\s+/);
  return lines.slice(0, -2).every((line) => SHORT_LINE.test(line));
}

/** Finds the lines of a key that has other text between them. That text stays, or a task could hide anything there. */
function findLines(body: string, offset: number, found: Span[]): void {
  let end = 0;
  for (const { 0: run, index } of body.matchAll(BASE64_RUN)) {
    if (index > (end === 0 ? HEADERS_CHARS : end + GAP_CHARS)) return;
    const isLong = run.length >= LINE_CHARS;
    const looksLast = run.length % 4 === 0 && /[A-Z=]/.test(run);
    const isCutShort = index + run.length >= body.length - 1 && LINE_BREAK.test(body.slice(end, index));
    if (isLong || (end > 0 && (looksLast || isCutShort)))
      found.push([offset + index, offset + index + run.length, true]);
    if (isLong) end = index + run.length;
  }
}

/** Finds PEM private keys, whole or cut short. A header with no key after it, as in a parser's source, is left. */
export function findPrivateKeys(text: string, found: Span[]): void {
  // A search is quickest for a string whose first letter is rare.
  if (!text.includes('VATE KEY')) return;
  for (let begin = BEGIN.exec(text); begin; begin = BEGIN.exec(text)) {
    const start = BEGIN.lastIndex;
    // The next header has dashes too, so no part of the text is looked at twice.
    const dashes = text.indexOf('-----', start);
    const body = text.slice(start, Math.min(dashes === -1 ? text.length : dashes, start + PRIVATE_KEY_CHARS));
    if (!SHORT_LINE.test(body)) continue;
    END.lastIndex = start + body.length;
    if (END.test(text) && isPlain(body)) found.push([begin.index, END.lastIndex, true]);
    else findLines(body, start, found);
  }
}
