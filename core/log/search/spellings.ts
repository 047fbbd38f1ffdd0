// The bytes that a character can have in a stored line. Each spelling is a string of bytes, one to a character.
import { escapeRegExp } from '../../../shared/match.ts';

/** No letter above this has cases. */
const LAST_CASED = 0x1e943;
/** Between two words of a command line, which is stored as a list. */
const LIST_SEPARATORS = ['","', '", "'];

let casedLetters: string | undefined;

/** The same characters that a regular expression with the flags `iu` takes for this one. */
function casesOf(char: string): string[] {
  if (casedLetters === undefined) {
    casedLetters = '';
    for (let code = 0; code <= LAST_CASED; code += 0x400) {
      const block = String.fromCodePoint(...Array.from({ length: 0x400 }, (_, at) => code + at));
      casedLetters += block.replace(/\P{Cased}/gu, '');
    }
  }
  return [char, ...(casedLetters.match(new RegExp(escapeRegExp(char), 'giu')) ?? [])];
}

const bytesOf = (text: string): string => Buffer.from(text).toString('latin1');
const asEscapes = (char: string): string =>
  char.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Writers of JSON differ in what they escape, but none escapes an ASCII letter or digit. */
export function spellingsOf(char: string): string[] {
  const spellings = casesOf(char).flatMap((each) =>
    /[A-Za-z0-9]/.test(each) ? [each.toLowerCase()] : [bytesOf(JSON.stringify(each).slice(1, -1)), asEscapes(each)],
  );
  if (char === '/') spellings.push('\\/');
  if (char === ' ') spellings.push(...LIST_SEPARATORS);
  return [...new Set(spellings)];
}
