// util.parseEnv will not do: it cuts a value at `#` and keeps a BOM in the first name, and either leaves a secret unhidden.

export interface Entry {
  name: string;
  value: string;
  /** The value, and whatever else another reader of the file might take it for. All are hidden. */
  readings: string[];
  /** Where the assignment stands in the text, and where its value does. */
  start: number;
  valueStart: number;
  valueEnd: number;
  end: number;
}

export const VAULT_NAME = /^[A-Za-z_][\w.-]*$/;

const BLANK_OR_COMMENT = /[^\S\r\n]*(?:#[^\r\n]*)?(?:\r\n|\r|\n|$)/y;
const ASSIGNMENT = /[^\S\r\n]*(?:export[^\S\r\n]+)?([A-Za-z_][\w.-]*)[^\S\r\n]*=([^\S\r\n]*)/y;
const REST_OF_LINE = /[^\r\n]*/y;
const QUOTES: Record<string, string> = { '"': '"', "'": "'", '`': '`' };
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** Names the line and never shows it, since it may hold a secret. */
function unreadable(text: string, at: number, problem: string): Error {
  return new Error(`line ${text.slice(0, at).split(/\r\n|\r|\n/).length} ${problem}`);
}

interface Value {
  readings: [string, ...string[]];
  end: number;
}

/** Undefined if the quote is never closed. */
export function quotedValue(text: string, start: number, quote: string): Value | undefined {
  let close = start + 1;
  while (close < text.length && text[close] !== quote) close += quote === '"' && text[close] === '\\' ? 2 : 1;
  if (close >= text.length) return undefined;
  const raw = text.slice(start + 1, close);
  const plain = raw.replaceAll('\r\n', '\n');
  if (quote !== '"') return { readings: [plain, raw], end: close + 1 };
  const decoded = plain.replace(/\\([nrt"\\$`])/g, (_all, char) => ESCAPED[char] ?? char);
  const asShell = plain.replace(/\\(["\\$`])/g, '$1');
  const asDotenv = plain.replaceAll('\\n', '\n');
  return { readings: [decoded, asShell, asDotenv, plain, raw], end: close + 1 };
}

export function bareValue(text: string, start: number, afterSpace: boolean): Value {
  const whole = (matchAt(REST_OF_LINE, text, start) as RegExpExecArray)[0].trimEnd();
  const comment = afterSpace && whole.startsWith('#') ? 0 : whole.search(/\s#/);
  const value = comment === -1 ? whole : whole.slice(0, comment).trimEnd();
  const beforeHash = (whole.split('#')[0] as string).trimEnd();
  const asShell = value.replace(/\\(.)/g, '$1');
  // Word processors turn the quotes around a value into curly ones.
  const unquoted = value.replace(/^[“‘](.*)[”’]$/, '$1');
  // A comment after an empty value is no reading of it: its words would be hidden wherever they appear.
  const others = value === '' && /^#\s/.test(whole) ? [] : [whole, beforeHash, asShell];
  return { readings: [unquoted, ...others], end: start + value.length };
}

/** Whether only blanks or a comment stand between `at` and the end of its line. */
export function endsLine(text: string, at: number): boolean {
  return matchAt(BLANK_OR_COMMENT, text, at) !== null;
}

/** Reads `NAME=value` lines. Throws an error that names the first line that cannot be read. */
export function parseVault(text: string): Entry[] {
  const garbled = text.search(/[\0\ufffd]/);
  if (garbled !== -1) throw unreadable(text, garbled, 'is not UTF-8 text; save the file as UTF-8');
  const entries: Entry[] = [];
  for (let at = text.startsWith('\ufeff') ? 1 : 0; at < text.length; ) {
    const blank = matchAt(BLANK_OR_COMMENT, text, at);
    if (blank) {
      at += blank[0].length;
      continue;
    }
    const assignment = matchAt(ASSIGNMENT, text, at);
    if (!assignment) throw unreadable(text, at, 'is not NAME=value');
    const valueStart = at + assignment[0].length;
    const quote = QUOTES[text.charAt(valueStart)];
    const value = quote ? quotedValue(text, valueStart, quote) : bareValue(text, valueStart, assignment[2] !== '');
    if (!value) throw unreadable(text, valueStart, 'opens a quote that is never closed');
    const { readings, end: valueEnd } = value;
    const rest = matchAt(BLANK_OR_COMMENT, text, valueEnd);
    if (!rest) throw unreadable(text, valueEnd, 'has text after its closing quote');
    const end = valueEnd + rest[0].length;
    entries.push({ name: assignment[1] as string, value: readings[0], readings, start: at, valueStart, valueEnd, end });
    at = end;
  }
  return entries;
}
