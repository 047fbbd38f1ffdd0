// Passwords among a program's arguments, where the place alone decides. The task chooses these words, so the rules hide
// little of them.
import { ARGUMENT_PASSWORD_CHARS, ARGUMENT_PASSWORDS, SECRET_MIN_CHARS } from '../limits.ts';
import { isPassphrase, PLAIN_VALUE, takesPassword, visitPasswordPlaces } from './password-places.ts';
import type { Scrubber } from './scrubber.ts';
import { mask, mergeSpans } from './spans.ts';

/** A program counts wherever it is named, since the arguments of `sudo` or `timeout` are logged too. */
const SETS_VARIABLES = /(?:^|[ /])(?:env|sudo|docker|podman) /;
const BEFORE_VARIABLE = /(?:^|\/)(?:env|sudo|-[eEi]|--env)$|^\w+=/;
const SHELL = /(?:^|\/)(?:a|ba|da|k|z)?sh$/;
const SCRIPT_FLAG = /^-(?=[a-zA-Z]{1,20}$).*c/;

/** In the line that is searched, these stand for a passphrase's blank and for a whole text. */
const [BLANK, TEXT] = ['\0', '_'];

/** Any other word with a blank is a text, which the scrubber searches like all texts. */
function asOneWord(word: string): string {
  if (isPassphrase(word)) return word.replaceAll(' ', BLANK);
  return word.length > 2 * ARGUMENT_PASSWORD_CHARS || /\s/.test(word) ? TEXT : word;
}

/** For each word that ends in a password, by its index: where that starts. */
function passwordStarts(path: string, argv: string[]): Map<number, number> {
  const starts = new Map<number, number>();
  // A script can be made to look like an option with its value.
  const takesOptions = /(?:^|\/)busybox$/.test(path) || (SHELL.test(path) && /^[-+]/.test(argv[1] ?? ''));
  if (takesOptions && argv.some((word) => SCRIPT_FLAG.test(word))) return starts;
  const words = argv.map(asOneWord);
  const line = words.join(' ');
  const variablesFrom = line.search(SETS_VARIABLES);
  let [index, wordAt, charsLeft] = [0, 0, ARGUMENT_PASSWORD_CHARS];
  visitPasswordPlaces(line, 'one command', (place) => {
    const { from, start, name = '', isVariable } = place;
    if (starts.size === ARGUMENT_PASSWORDS) return line.length;
    if (!/(?:^| | -e| --env=)$/.test(line.slice(Math.max(0, from - ' --env='.length), from))) return undefined;
    if (isVariable && (variablesFrom === -1 || from < variablesFrom)) return undefined;
    while (wordAt + (words[index] as string).length < start) wordAt += (words[index++] as string).length + 1;
    const value = (words[index] as string).slice(start - wordAt);
    if (value === TEXT) return undefined;
    const mayBeScript = isVariable && from === wordAt && !BEFORE_VARIABLE.test(words[index - 1] ?? '');
    if (value.includes(BLANK) && (mayBeScript || !takesPassword(place))) return undefined;
    // `--sort-key name` is more common than so short a key.
    const leastChars = /key$/i.test(name) ? SECRET_MIN_CHARS : 1;
    if (value.length < leastChars || value.length > charsLeft || PLAIN_VALUE.test(value)) return undefined;
    starts.set(index, start - wordAt);
    charsLeft -= value.length;
    return start + value.length;
  });
  return starts;
}

/** The arguments of the program at `path`, with masks for their passwords. The other words are not yet scrubbed. */
export function withoutPasswords(path: string, argv: string[], scrubber?: Scrubber): string[] {
  const starts = passwordStarts(path, argv);
  return argv.map((word, index) => {
    const start = starts.get(index);
    if (start === undefined) return word;
    // A secret may reach beyond the password, and could not be found once a part of it is gone.
    return mask(word, mergeSpans([...(scrubber?.spans(word) ?? []), [start, word.length, true]])).text;
  });
}
