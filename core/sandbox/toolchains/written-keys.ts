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
  /(?:\s(?:-u|--user) (?!\d+:\d+\s)["']?[\w.@-]{1,256}:|\bsshpass -p ?["']?|\bmysql\w{0,8} [^\n]{0,256}?(?<= )-p["']?)([^\s"'$`]{4,4096})/dg;
const PASSWORD_NAME = /(pass(word|wd|phrase)?|secret)$/i;
/** A path, a variable's name, a blank to fill in, an option, or the code between two strings. */
const NO_KEY = /^([~.]{0,2}\/[\w./-]*$|[A-Z]+(_[A-Z\d]+)+$|[-<{%\s),;+])/;

const scrubber = new Scrubber({ values: [], credentials: [] });

/** In a program, `key = name` and `token = "comma"` are ordinary, so the value has to look the part too. */
function isKey(name: string, value: string, isLiteral: boolean): boolean {
  const isAuth = /(^|[_-])(auth|bearer|pw)$/i.test(name);
  if (!(isSecretName(name) || isAuth || PASSWORD_NAME.test(name)) || NO_KEY.test(value)) return false;
  if (isLiteral && PASSWORD_NAME.test(name)) return !/:\s*$/.test(value) && !PASSWORD_NAME.test(value);
  if (/\s|^[\d_]+$/.test(value) || value.length < 8) return false;
  return isLiteral
    ? /\d/.test(value) || /^[A-Z\d_]*(KEY|TOKEN|PASS)$/.test(name) || /^[a-z]{20,}$/i.test(value)
    : /\d.*\d.*\d/.test(value);
}

export function withoutKeys(text: string): string {
  const spans: Span[] = scrubber.spans(text);
  const add = ([start, end]: [number, number] = [0, 0]) => spans.push([start, end, true]);
  for (const match of text.matchAll(NAMED)) {
    const group = [2, 3, 4].find((index) => match[index] !== undefined) as number;
    const [name = '', value = '', at] = [match[1], match[group], match.indices?.[group]];
    const before = text.slice(match.index + name.length, at?.[0]);
    // Without quotes, a word is text in a shell and a variable elsewhere.
    const isLiteral = group < 4 || (/^(=|:[-=]| )$/.test(before) && /^(--|[A-Z\d_]+$)/.test(name));
    if (isKey(name, value, isLiteral)) add(at);
  }
  for (const match of text.matchAll(IN_COMMAND)) add(match.indices?.[1]);
  const keys = mergeSpans(spans);
  const between = keys.map(([start], at) => text.slice(keys[at - 1]?.[1] ?? 0, start));
  return [...between, text.slice(keys.at(-1)?.[1] ?? 0)].join(STAND_IN);
}
