// Passwords in a command that is written as text: a shell's script, a model's reply or a tool's input. Manuals and
// source code name the same options, so here a value must also look like a password.
import { SECRET_MIN_CHARS } from '../limits.ts';
import { REQUOTED } from './command-end.ts';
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
const OPENING = /(?:\$(?='))?(?:'\\?"'\\?"'|'\\{1,2}''|\\{0,3}["'])/y;
/** A quote that opens earlier in the word, as in `'name:password'`. */
const OPENED_BEFORE = /(?<=[\s=u](?:'\\?"'\\?"|\\{0,3})(["'])[^\s"']{1,300})/y;
/** What stands within quotes, by the kind of quote. The closing one may be quoted again too. */
const QUOTED: Record<string, RegExp> = {
  "'": /[^\n']{4,2048}(?=')/y,
  '"': /(?:[^\n"`\\]|\\[^\s\w"\\]){4,2048}(?=\\{0,3}")/y,
};
/** After one of these openings it is known how the same quote is escaped within the value. */
const QUOTED_WITH_ESCAPES: Record<string, RegExp> = {
  "'": /(?:[^\n']|'\\''){4,2048}(?=')/y,
  [REQUOTED]: new RegExp(`(?:[^\\n']|${REQUOTED}\\\\${REQUOTED}${REQUOTED}){4,2048}(?=')`, 'y'),
  '"': /(?:[^\n"`\\]|\\\S){4,2048}(?=")/y,
};
const BARE = /(?:[^\s"'`\\;&|<>()]|\\[^\s\w"'\\]){4,2048}/y;

const VARIABLE = /^\\?\$(?:[A-Z_][A-Z\d_]*$|[a-z_][a-z\d_]*$)|\$\{[^{}]*\}|\$\([^()]*\)/;
/** In single quotes a shell takes this as it stands, and variables are seldom named so. */
const LITERAL = /^\$(?=.*\d)[a-z][a-zA-Z\d]*$/;
/** Outside single quotes a shell acts on this, even where the value seems to end before the bracket closes. */
const EXPANSION = /^\$|\$[{(]/;
/** A blank to fill in, a mask, or the code between two strings. */
const NO_VALUE = /^(?:<.*>|\{.*\}|\[.*\](?::.*)?|%(?:\(\w+\))?[sv]|%\w+%|[xX*.]+|(?:["'] ?)?[+,].*[+,](?: ?["'])?)$/;
/** Manuals write a value's name in capitals. */
const PLACEHOLDER = /^(?:[A-Z]{1,6}|(?=.*(?:_|PASS|PWD|SECRET|TOKEN|KEY))[A-Z_]+)[.,:\]]?$/;
/** A stand-in, a switch's setting, or a build's secret by its id. */
const NO_SECRET = /^(?:(?:your|my)[_-][a-z_-]+|true|false|null|none|undefined|pass|password|id=.*)$/;
/** What stands for a value in a line of help, or says what the option is. */
const ABOUT_OPTION = /^(?:option|switch|argument|parameter|flag|string|value|require|take)s?[.,:]?$/i;
/** What a remark says of the option that it starts with, often in no more words. */
const REMARK = /^(?:setting|required|must|should|cannot)s?[.,:]?$/i;
const STARTS_REMARK = /(?<=(?:[#"'`(]|\/\/)[ \t]{0,16})-/y;
const REMARK_GOES_ON = / (?:be|not)(?![^\s.,])/y;
/** What else manuals write after an option. */
const PROSE = new RegExp(
  `^(?:${[
    'pass(?:wd|word)|secret|prompt|name|text|file|field|(?:direct|explicit|interactive|safe|secure)ly',
    'instead|before|after|unless|without|with|from|into|over|when|while|where|which|that|this|than|then|here|only|also',
    'will|would|does|need|make|mean|read|sets|give|given|used|uses|work',
    'specif(?:y|ie|ied)|accept|expect|follow(?:ed)?|first|again|above|below',
  ].join('|')})s?[.,:]?$`,
  'i',
);
/** What they write before it, or before a program's login, where a command has its program or an argument. */
const IN_SENTENCE = new RegExp(
  `(?<=(?<![\\w-])(?:${[
    'the|an?|no|its|this|that|and|or|but|if|when|unless|with|without|by|of|to|for|via|as|is',
    'uses?|using|pass|passing|gives?|giving|specify|see|requires?|accepts?|error:|fatal:|warning:',
  ].join('|')})\\s{1,16}(?:sshpass |(?:docker|podman) login )?)`,
  'iy',
);
/** A line of help or a message starts with the option, and has more words after this one. */
const STARTS_MESSAGE = /(?<=(?:^|(?<!\\\r?)\n|\. |["'`(])[ \t]{0,16}(?:-\w, )?)\S{1,80} \S{1,32}[ \t]{1,80}[a-z(]/iy;
/** These hold names and versions. */
const PLAIN_KEY_NAME = /(?:sort|cache|primary|partition|group|config|storage)[_.-]?key$/i;

/** A variable alone on its line belongs to a file of settings. */
const SETS_VARIABLE =
  /(?<=(?:\b(?:export|env|sudo) (?:\w{1,64}=(?:\S{0,100}|["'][^\n=]{1,100}["']) ){0,4}|\s-e ?|--env[ =])["']?)/y;
const COMMAND_FOLLOWS = /["'\\]{0,8}(?:&&|;? {1,8}["']?[\w./~$&\\-])/y;

function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0];
}

/** Whether `'name=some words'` is one argument, and not a script, several options or a line of help. */
function isOneArgument(text: string, place: PasswordPlace, words: string): boolean {
  if (place.name === undefined) return true;
  if (place.isVariable && matchAt(SETS_VARIABLE, text, place.from) === undefined) return false;
  return text[place.start - 1] === '=' && !words.includes(' -') && looksReal(words.split(' ')[0] as string, place);
}

/** The value as a shell reads it, where it stands, and within which kind of quote. */
function valueAt(text: string, place: PasswordPlace): { value: string; start: number; quote?: string } | undefined {
  const wordAt = place.start + (matchAt(GAP, text, place.start)?.length ?? 0);
  const quote = matchAt(OPENING, text, wordAt);
  const start = wordAt + (quote?.length ?? 0);
  OPENED_BEFORE.lastIndex = start;
  const kind = quote?.at(-1) ?? OPENED_BEFORE.exec(text)?.[1];
  const quoted = kind && matchAt(QUOTED_WITH_ESCAPES[quote ?? ''] ?? (QUOTED[kind] as RegExp), text, start);
  const mayHaveBlanks = (words: string) =>
    takesPassword(place) && isPassphrase(words) && (quote !== undefined || isOneArgument(text, place, words));
  if (quoted && (!/\s/.test(quoted) || mayHaveBlanks(quoted))) return { value: quoted, start, quote: kind };
  const bare = quote === undefined && matchAt(BARE, text, start);
  return bare ? { value: bare, start } : undefined;
}

function looksReal(value: string, place: PasswordPlace, quote?: string): boolean {
  if ([PLAIN_VALUE, NO_VALUE, PLACEHOLDER, NO_SECRET].some((pattern) => pattern.test(value))) return false;
  if (VARIABLE.test(value) && !(quote === "'" && LITERAL.test(value))) return false;
  // A test run's count.
  if (place.name === 'PASS' && /^\d+$/.test(value)) return false;
  if (takesPassword(place)) return true;
  if (value.length < SECRET_MIN_CHARS || PLAIN_KEY_NAME.test(place.name ?? '')) return false;
  return /\d|^[a-z]{20,}$/i.test(value);
}

/** Whether the word after an option belongs to a sentence about that option. */
function isProse(text: string, { from, start }: PasswordPlace, word: string): boolean {
  const isAt = (pattern: RegExp) => matchAt(pattern, text, from) !== undefined;
  if (!/\s/.test(text.charAt(start - 1))) return false;
  if (REMARK.test(word) && matchAt(REMARK_GOES_ON, text, start + word.length)) return true;
  if (REMARK.test(word)) return [IN_SENTENCE, STARTS_MESSAGE, STARTS_REMARK].some(isAt);
  return ABOUT_OPTION.test(word) || (PROSE.test(word) && [IN_SENTENCE, STARTS_MESSAGE].some(isAt));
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
    const isExpanded = EXPANSION.test(value) && quote !== "'";
    const isLeft = !isCommand || isExpanded || (!quote && isProse(text, place, value));
    if (!isLeft && looksReal(value, place, quote)) found.push([start, end, true]);
    // Going on inside a long value would read it again for each option that it holds.
    return value.startsWith('-') ? undefined : end;
  });
}
