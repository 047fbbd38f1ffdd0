import type { Span } from './spans.ts';

const BEGIN = /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/g;
const END = /-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/y;

/** The longest body that is looked at. A 16,384-bit RSA key takes 13,000 characters. */
export const PRIVATE_KEY_CHARS = 32_768;
/** What may stand before the first line of base64: the headers of an encrypted key. */
const HEADERS_CHARS = 300;
/** What may stand between two lines: a line number, a diff's sign, a file's name, the quotes of source code. */
const GAP_CHARS = 80;
/** Hardly any word of prose or code is this long, and the lines of a key are longer. */
const LINE_CHARS = 40;

const BASE64_RUN = /[A-Za-z0-9+/=]+/g;
const ONLY_BASE64 = /^[A-Za-z0-9+/=\s]*$/;
const SHORT_LINE = /[A-Za-z0-9+/=]{12}/;
/** The last line of a key that was cut short. */
const CUT_LINE = /^(?:\s|\\[nr]){1,20}[A-Za-z0-9+/=]+(?=$|[\r\n"\\…])/;

/** Where the lines of base64 at the start of `body` end; 0 if it has none. */
function endOfLines(body: string): number {
  let end = 0;
  for (const { 0: run, index } of body.matchAll(BASE64_RUN)) {
    if (index > (end === 0 ? HEADERS_CHARS : end + GAP_CHARS)) break;
    if (run.length >= LINE_CHARS) end = index + run.length;
  }
  return end;
}

/** Finds PEM private keys, whole or cut short. A header with no key after it, as in a parser's source, is left. */
export function findPrivateKeys(text: string, found: Span[]): void {
  if (!text.includes('-----BEGIN ')) return;
  for (let begin = BEGIN.exec(text); begin; begin = BEGIN.exec(text)) {
    const start = BEGIN.lastIndex;
    // The next header has dashes too, so no part of the text is looked at twice.
    const dashes = text.indexOf('-----', start);
    const body = text.slice(start, Math.min(dashes === -1 ? text.length : dashes, start + PRIVATE_KEY_CHARS));
    if (!SHORT_LINE.test(body)) continue;
    // In a diff, a sixth dash marks the line as removed.
    END.lastIndex = start + body.length + (text.startsWith('------', start + body.length) ? 1 : 0);
    const isClosed = END.test(text);
    const lines = endOfLines(body);
    if (isClosed && (lines > 0 || ONLY_BASE64.test(body))) found.push([begin.index, END.lastIndex, true]);
    else if (lines > 0)
      found.push([begin.index, start + lines + (CUT_LINE.exec(body.slice(lines))?.[0].length ?? 0), true]);
  }
}
