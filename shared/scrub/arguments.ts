// Credentials that are known by where they stand among a program's arguments. The task chooses these words, so the
// rules hide little of them.
import { ARGUMENT_PASSWORD_CHARS, ARGUMENT_PASSWORDS, SECRET_MIN_CHARS } from '../limits.ts';
import { isSecretName } from './names.ts';
import type { Scrubber } from './scrubber.ts';
import { mask, mergeSpans } from './spans.ts';

/** Each pattern matches all that stands before a value. One that ends at a blank takes the next word as the value. */
const BEFORE_PASSWORD = {
  curl: /^(?:-[sSfLkiv]{0,8}[uU] ?|--(?:proxy-)?user[ =])[^\s:]{0,256}:/,
  mysql: /^-p(?! )/,
  sshpass: /^-p ?/,
  registry: /^-p[ =]?/,
};
const LONG_OPTION = /^--([\w.-]{1,64})[ =]/;
const ASSIGNMENT = /^(\w{1,64})=/;

/** A program counts wherever it is named, since the arguments of `sudo` or `timeout` are logged too. */
const PROGRAM = /(?:^|\/)(?:(curl)|(mysql|mariadb)(?:-?dump|-?admin)?|(sshpass)|(env|sudo|docker|podman))$/;
const REGISTRY_CLIENT = /(?:^|\/)(?:docker|podman)$/;
const SHELL = /\/(?:a|ba|da|k|z)?sh$/;
const SCRIPT_FLAG = /^-(?=[a-zA-Z]{1,20}$).*c/;

/** Switches such as `--no-password`, and names that alone mean something else, as in `sort --key`. */
const PLAIN_NAME = /^(?:(?:no|ask)-|(?:key|access)$)/i;
/** An option or a path. */
const PLAIN_VALUE = /^(?:-|(?:\.\.?|~|\/[a-z]+)\/)/;

/** Only a name's last word says what its value is: `--token-file` takes no token. */
function namesPassword(name: string, valueChars: number): boolean {
  const lastWord = name.split(/[_.-]/).at(-1) as string;
  // `--sort-key name` is more common than so short a key.
  if (/key$/i.test(lastWord) && valueChars < SECRET_MIN_CHARS) return false;
  return isSecretName(lastWord) && !PLAIN_NAME.test(name);
}

/** Where a password starts in `text`, which is one word, or an option, a blank and the word after it. */
function passwordStart(text: string, patterns: Set<RegExp>): number | undefined {
  for (const pattern of patterns) {
    const [before, name] = pattern.exec(text) ?? [];
    if (before && (name === undefined || namesPassword(name, text.length - before.length))) return before.length;
  }
  return undefined;
}

/** Brings `patterns` up to date for the words that follow this one. */
function follow(word: string, previous: string, patterns: Set<RegExp>): void {
  // A later `-p` belongs to the program that sshpass runs.
  if (!word.startsWith('-')) patterns.delete(BEFORE_PASSWORD.sshpass);
  const [, curl, mysql, sshpass, setsVariables] = PROGRAM.exec(word) ?? [];
  if (curl) patterns.add(BEFORE_PASSWORD.curl);
  if (mysql) patterns.add(BEFORE_PASSWORD.mysql);
  if (sshpass) patterns.add(BEFORE_PASSWORD.sshpass);
  if (word === 'login' && REGISTRY_CLIENT.test(previous)) patterns.add(BEFORE_PASSWORD.registry);
  if (setsVariables) patterns.add(ASSIGNMENT);
}

/** Where a password starts in `word`, by the word's own start or by the option before it. */
function startIn(word: string, previous: string, patterns: Set<RegExp>): number | undefined {
  const own = passwordStart(word, patterns);
  if (own !== undefined || !previous.startsWith('-')) return own;
  const start = (passwordStart(`${previous} ${word}`, patterns) ?? 0) - previous.length - 1;
  return start >= 0 ? start : undefined;
}

/** The arguments of the program at `path`, with masks for their passwords. The other words are not yet scrubbed. */
export function withoutPasswords(path: string, argv: string[], scrubber: Scrubber): string[] {
  // A script can be made to look like an option with its value.
  const takesOptions = path.endsWith('/busybox') || (SHELL.test(path) && /^[-+]/.test(argv[1] ?? ''));
  if (takesOptions && argv.some((word) => SCRIPT_FLAG.test(word))) return argv;
  const patterns = new Set([LONG_OPTION]);
  let [passwordsLeft, charsLeft] = [ARGUMENT_PASSWORDS, ARGUMENT_PASSWORD_CHARS];
  return argv.map((word, index) => {
    const previous = argv[index - 1] ?? '';
    const start = startIn(word, previous, patterns) ?? word.length;
    follow(word, previous, patterns);
    const chars = word.length - start;
    if (chars === 0 || chars > charsLeft || passwordsLeft === 0) return word;
    if (PLAIN_VALUE.test(word.slice(start)) || /\s/.test(word)) return word;
    passwordsLeft--;
    charsLeft -= chars;
    // A secret may reach beyond the password, and could not be found once a part of it is gone.
    return mask(word, mergeSpans([...scrubber.spans(word), [start, word.length, true]])).text;
  });
}
