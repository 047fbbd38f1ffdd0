// Passwords in a command that is written as text: a shell's script, a model's reply or a tool's input. Manuals and
// source code name the same options, so here a value must also look like a password.
import { SECRET_MIN_CHARS } from '../limits.ts';
import {
  isPassphrase,
  type PasswordPlace,
  PLAIN_VALUE,
  takesPassword,
  visitPasswordPlaces,
} from './password-places.ts';
import type { Span } from './spans.ts';

/** Between an option and its value: a line that goes on, or a second blank before what is no word of a help text. */
const GAP = /(?<= )(?: {0,8}\\\r?\n[ \t]{0,16}| (?=\S{0,64}\d))/y;
/** An opening quote, which another shell or JSON may have quoted again. */
const OPENING = /'\\?"'\\?"'|'\\{1,2}''|\\{0,3}["']/y;
/** A quote that opens earlier in the word, as in `'name:password'`. */
const OPENED_BEFORE = /(?<=[\s=u](?:'\\?"'\\?"|\\{0,3})(["'])[^\s"']{1,300})/y;
/** What stands within quotes, by the kind of quote. The closing one may be quoted again too. */
const QUOTED: Record<string, RegExp> = {
  "'": /[^\n']{4,2048}(?=')/y,
  '"': /(?:[^\n"`\\]|\\[^\s\w"\\]){4,2048}(?=\\{0,3}")/y,
};
const BARE = /(?:[^\s"'`\\;&|<>()]|\\[^\s\w"'\\]){4,2048}/y;

const VARIABLE = /^\\?\$(?:[A-Z_][A-Z\d_]*$|[a-z_][a-z\d_]*$)|\$[{(]/;
/** A blank to fill in, a mask, or the code between two strings. */
const NO_VALUE = /^(?:<.*>|\{.*\}|\[.*\]|%(?:\(\w+\))?[sv]|%\w+%|[x*.]+|[A-Z_]+[.,:\]]?|[+,].*[+,])$/;
/** A stand-in, a switch's setting, or a build's secret by its id. */
const NO_SECRET = /^(?:(?:your|my)[_-][a-z_-]+|true|false|null|none|undefined|pass|password|id=.*)$/;
/** What manuals write after an option: a short word, one that ends a sentence, or one of these. */
const PROSE =
  /^(?:[a-z]{1,5}|[a-z]+[.,:]|pass(?:wd|word)|secret|string|option|switch|argument|parameter|prompt|instead|before|should|cannot|unless|without|required?|specif(?:y|ie|ied)|accept|expect)s?$/i;
/** These hold names and versions. */
const PLAIN_KEY_NAME = /(?:sort|cache|primary|partition|group|config|storage)[_.-]?key$/i;

/** A variable alone on its line belongs to a file of settings. */
const SETS_VARIABLE = /(?<=(?:\b(?:export|env|sudo) (?:\w{1,64}=\S{0,100} ){0,4}|\s-e ?|--env[ =])["']?)/y;
const COMMAND_FOLLOWS = /["'\\]{0,8}(?:&&|;? {1,8}["']?[\w./~$&\\-])/y;

function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0];
}

/** The value as a shell reads it, and where it stands. */
function valueAt(text: string, place: PasswordPlace): { value: string; start: number; quote?: string } | undefined {
  const wordAt = place.start + (matchAt(GAP, text, place.start)?.length ?? 0);
  const quote = matchAt(OPENING, text, wordAt);
  const start = wordAt + (quote?.length ?? 0);
  OPENED_BEFORE.lastIndex = start;
  const kind = quote?.at(-1) ?? OPENED_BEFORE.exec(text)?.[1];
  const quoted = kind && matchAt(QUOTED[kind] as RegExp, text, start);
  // After `'NAME=value`, a blank more often leads to the rest of a script.
  const mayHaveBlanks = quote ? takesPassword(place) : place.name === undefined;
  if (quoted && (!/\s/.test(quoted) || (mayHaveBlanks && isPassphrase(quoted)))) return { value: quoted, start, quote };
  const bare = quote === undefined && matchAt(BARE, text, start);
  return bare ? { value: bare, start } : undefined;
}

function looksReal(value: string, place: PasswordPlace): boolean {
  if ([PLAIN_VALUE, NO_VALUE, NO_SECRET, VARIABLE].some((pattern) => pattern.test(value))) return false;
  // A test run's count.
  if (place.name === 'PASS' && /^\d+$/.test(value)) return false;
  if (takesPassword(place)) return true;
  if (value.length < SECRET_MIN_CHARS || PLAIN_KEY_NAME.test(place.name ?? '')) return false;
  return /\d|^[a-z]{20,}$/i.test(value);
}

export function findCommandPasswords(text: string, found: Span[]): void {
  visitPasswordPlaces(text, 'any text', (place) => {
    const { from, name = '', isVariable } = place;
    // In lower case, it is a name in a program's source.
    const read = isVariable && !/^[A-Z]/.test(name) ? undefined : valueAt(text, place);
    if (!read) return undefined;
    const { value, start, quote } = read;
    const end = start + value.length;
    const isCommand =
      !isVariable || (matchAt(SETS_VARIABLE, text, from) ?? matchAt(COMMAND_FOLLOWS, text, end)) !== undefined;
    const isProse = /\s/.test(text.charAt(start - 1)) && PROSE.test(value);
    const isExpanded = value.startsWith('$') && !quote?.endsWith("'");
    if (isCommand && !isProse && !isExpanded && looksReal(value, place)) found.push([start, end, true]);
    // Going on inside a long value would read it again for each option that it holds.
    return value.startsWith('-') ? undefined : end;
  });
}
