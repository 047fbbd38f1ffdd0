// Passwords in a command that is written as text: a shell's script, a model's reply or a tool's input. Manuals and
// source code name the same options, so here a value must also look like a password.
import { SECRET_MIN_CHARS } from '../limits.ts';
import { PLAIN_VALUE, visitPasswordPlaces } from './password-places.ts';
import type { Span } from './spans.ts';

/** A shell's quotes, which another shell or JSON may have quoted again, and then the value within them or bare. */
const VALUE =
  /(?:["'\\]{0,8}["']((?:[^\s"'`\\]|\\[^\s\w"'\\]){4,2048})|((?:[^\s"'`\\;&|<>()]|\\[^\s\w"'\\]){4,2048}))/y;

/** A variable, a blank to fill in, a mask, or what follows a closing quote. */
const NO_VALUE = /^(?:[$%<[{;&|),=]|[x*.]+$|[A-Z_]+[.,:\]]?$|(?:your|my)[_-])/;
/** What manuals write after an option, or in a password's place. */
const PROSE =
  /^(?:[a-z]{1,5}|pass(?:wd|word)|secret|string|option|switch|argument|parameter|prompt|instead|before|should|cannot|unless|without|require|specif(?:y|ie|ied)|accept|expect)s?[.,:]?$/i;
const PASSWORD_NAME = /(?:pass(?:wd|word)?|secret|pwd)$/i;
/** `--sort-key` and `CACHE_KEY` hold names and versions. */
const PLAIN_KEY_NAME = /^(?!.*(?:api|auth|access|secret|private|licen|deploy)).*key$/i;
const NO_SECRET = /^(?:true|false|null|none|undefined|pass|password)$/i;

/** A variable alone on its line belongs to a file of settings, and one in lower case to a program's source. */
const SETS_VARIABLE = /(?<=(?:\b(?:export|env|sudo)|\s-e|--env) ["']?)/y;
const COMMAND_FOLLOWS = /["'\\]{0,8}(?:;? {1,8}[\w./~$&\\-])/y;

function matchesAt(pattern: RegExp, text: string, at: number): boolean {
  pattern.lastIndex = at;
  return pattern.test(text);
}

function looksLikePassword(value: string, name: string | undefined, isAfterBlank: boolean): boolean {
  if (PLAIN_VALUE.test(value) || NO_VALUE.test(value) || NO_SECRET.test(value)) return false;
  if (name === undefined || PASSWORD_NAME.test(name)) return !(isAfterBlank && PROSE.test(value));
  if (value.length < SECRET_MIN_CHARS) return false;
  return /^[a-z]{20,}$/i.test(value) || (PLAIN_KEY_NAME.test(name) ? /\d\D+\d+\D+\d/ : /\d/).test(value);
}

export function findCommandPasswords(text: string, found: Span[]): void {
  if (!text.includes('-') && !text.includes('=')) return;
  visitPasswordPlaces(text, ({ from, start, name, isVariable }) => {
    if (isVariable && !/^[A-Z]/.test(name ?? '')) return undefined;
    VALUE.lastIndex = start;
    const [, quoted, bare] = VALUE.exec(text) ?? [];
    const [value, end] = [quoted ?? bare, VALUE.lastIndex];
    if (!value) return undefined;
    const isCommand = !isVariable || matchesAt(SETS_VARIABLE, text, from) || matchesAt(COMMAND_FOLLOWS, text, end);
    if (isCommand && looksLikePassword(value, name, text[start - 1] === ' '))
      found.push([end - value.length, end, true]);
    // Going on inside a long value would read it again for each option that it holds.
    return value.startsWith('-') ? undefined : end;
  });
}
