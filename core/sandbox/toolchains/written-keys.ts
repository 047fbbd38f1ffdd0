// Finds the keys that someone has written into a script, by their shape or by the name that they stand under.
import { isSecretName } from '../../../shared/scrub/names.ts';
import { Scrubber } from '../../../shared/scrub/scrubber.ts';
import { mergeSpans, type Span } from '../../../shared/scrub/spans.ts';

/** One word, so that the script still runs in any language, and an error that quotes it explains itself. */
const STAND_IN = 'key-hidden-by-boxlog';

/** A name and a literal after it: `A=x`, `a: 'x'`, `"a" => "x"`, `${A:-x}`, `--a x`, `set -x A x` and `get("A", "x")`. */
const NAMED =
  /(?<![\w-])(?=([\w-]{2,64})(?:["']?\]?[ \t]{0,8}(?::[-=]|=>|[=:])[ \t]{0,8}|(?<=[A-Z])["'], ?(?=["'])|(?<=--[\w-]{1,62}|\bset(?:env)? (?:-\w+ )?\1) )(?:"([^"$`\\\n]{6,4096})"|'([^'\n]{6,4096})'|([\w+/.~=!@%^*-]{6,4096})(?![^\s"'`;&|)}])))/dg;
/** The password in `curl -u name:password`, `sshpass -p password` and `mysql -ppassword`. */
const IN_COMMAND =
  /(?:\s(?:-u|--user) (?!\d+:\d+\s|(?:root|nobody|node|www-data):(?:root|nogroup|node|www-data)\s)["']?[\w.@-]{1,256}:|\bsshpass -p ?["']?|\bmysql\w{0,8} [^\n]{0,256}?(?<= )-p["']?)([^\s"'$`]{4,4096})/dg;
/** In settings a value needs no quotes: `a = x`, `a: x` and `<a>x</a>`. */
const SETTING =
  /(?:^[ \t#;-]{0,64}([\w.-]{2,64})[ \t]{0,64}[=:][ \t]{0,64}([^\s"'$]\S{5,4095})[ \t\r]{0,64}(?:$|[ \t][#;])|<([\w.-]{2,64})>([^\s<$]{6,4096})<\/)/dgm;
/** `SORT_KEY` and `EOS_TOKEN` hold words. Under these names even words are a key. */
const SURE_NAME = /api|auth|access|secret|private|pass|bearer|licen[cs]e|deploy|(^|[_.-])pw$/i;
const WORDS = /^(?=.{1,40}$)[a-z]{1,16}(\d{1,3}[a-z]{0,4})?([_.-][a-z]{1,16}\d{0,3})*$/;
const ABOUT_A_PASSWORD = /^(required|optional|string|hidden|disabled|enabled|prompt)$/i;
const PASSWORD_NAME = /(pass(word|wd|phrase)?|secret)$/i;
/** A path, a variable's name, a blank to fill in, an option, or the code between two strings. */
const NO_KEY = /^([~.]{0,2}\/[\w./-]*$|[A-Z]+(_[A-Z\d]+)+$|[-<{%\s),;+])/;
/** How a public key on an elliptic curve, or one of RSA, starts in base64. Programs check signatures with these. */
const PUBLIC_KEY = /^(MFkwEwYH|MCowBQYD|MIIBIjAN|MIICIjAN)/;
const BLOB_LINE_CHARS = { least: 60, most: 128 };

const scrubber = new Scrubber({ values: [], credentials: [], leavesCommands: true });

/** In a program, `key = name` and `token = "comma"` are ordinary, so the value has to look the part too. */
function isKey(name: string, value: string, isLiteral: boolean): boolean {
  const isAuth = /(^|[_-])(auth|bearer|pw)$/i.test(name);
  if (!(isSecretName(name) || isAuth || PASSWORD_NAME.test(name)) || NO_KEY.test(value)) return false;
  if (ABOUT_A_PASSWORD.test(value) || /pub(lic)?_?key$/i.test(name) || (WORDS.test(value) && !SURE_NAME.test(name)))
    return false;
  if (isLiteral && PASSWORD_NAME.test(name)) return !/:\s*$/.test(value) && !PASSWORD_NAME.test(value);
  if (/\s|^[\d_]+$/.test(value) || value.length < 8) return false;
  return isLiteral
    ? /\d/.test(value) || /^[A-Z\d_]*(KEY|TOKEN|PASS)$/.test(name) || /^[a-z]{20,}$/i.test(value)
    : /\d.*\d.*\d/.test(value);
}

/**
 * A bundled program holds thousands of constants under names such as `CACHE_KEY`, and breaks if they change. What a
 * machine chose falls into many short pieces, where a name falls into words.
 */
function isKeyInBundle(name: string, value: string): boolean {
  if (!/^[!-~]+$/.test(value) || !/[a-z]/i.test(value) || PUBLIC_KEY.test(value)) return false;
  if (PASSWORD_NAME.test(name)) return /[^a-z_.-]/i.test(value);
  if (/[([{]/.test(value) || (/^https?:[^?@]*$/.test(value) && !/webhook/i.test(name))) return false;
  return /\d.*\d.*\d/.test(value) || value.length < 3 * (value.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0);
}

/** Whether this lies in an encoded archive: among long lines of one length, with no space or quote in them. */
function isInBlob(text: string, at: number): boolean {
  const start = Math.max(0, at - 2 * BLOB_LINE_CHARS.most);
  const lines = text.slice(start, at + 2 * BLOB_LINE_CHARS.most).split('\n');
  const index = text.slice(start, at).split('\n').length - 1;
  const { length } = lines[index] as string;
  const isAlike = (line = '') => line.length === length && !/[ '"]/.test(line);
  return length >= BLOB_LINE_CHARS.least && [-1, 0, 1].every((step) => isAlike(lines[index + step]));
}

/** A bundle is a JavaScript program that a tool put together. */
export type TextKind = 'script' | 'bundle' | 'settings';

/** Where the keys stand, in order. */
export function keysIn(text: string, kind: TextKind = 'script'): Span[] {
  const isBundle = kind === 'bundle';
  // In a bundle, what follows `"authorization",` without a quote is code.
  const isCode = ([start]: Span) => isBundle && /["'`]\]?[,:=]$/.test(text.slice(Math.max(0, start - 3), start));
  const spans = scrubber.spans(text).filter((span) => !isCode(span));
  const add = ([start, end]: [number, number] = [0, 0]) => spans.push([start, end, true]);
  for (const match of text.matchAll(NAMED)) {
    const group = [2, 3, 4].find((index) => match[index] !== undefined) as number;
    const [name = '', written = '', start = 0] = [match[1], match[group], match.indices?.[group]?.[0]];
    // A backslash before the quote escapes it, and the program needs that.
    const value = written.replace(/(?<!\\)\\+$/, '');
    const before = text.slice(match.index + name.length, start);
    // Without quotes, a word is text in a shell and a variable elsewhere.
    const isShells = /^(--|[A-Z\d_]+$)/.test(name) || text.endsWith('export ', match.index);
    const isLiteral = group < 4 || (/^(=|:[-=]| )$/.test(before) && isShells);
    if (!isKey(name, value, isLiteral) || (group === 4 && isInBlob(text, match.index))) continue;
    if (!isBundle || ((group < 4 || !/[.=]/.test(value)) && isKeyInBundle(name, value)))
      add([start, start + value.length]);
  }
  for (const match of kind === 'settings' ? text.matchAll(SETTING) : []) {
    const group = match[1] === undefined ? 3 : 1;
    if (isKey((match[group] as string).toUpperCase(), match[group + 1] as string, true))
      add(match.indices?.[group + 1]);
  }
  for (const match of text.matchAll(IN_COMMAND)) add(match.indices?.[1]);
  return mergeSpans(spans);
}

export const withoutKeys = (text: string): string => replaceKeys(text, keysIn(text));

export function replaceKeys(text: string, keys: Span[]): string {
  const between = keys.map(([start], at) => text.slice(keys[at - 1]?.[1] ?? 0, start));
  return [...between, text.slice(keys.at(-1)?.[1] ?? 0)].join(STAND_IN);
}
