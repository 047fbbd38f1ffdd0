import { SECRET_MIN_CHARS } from '../limits.ts';
import { ESCAPINGS, undo } from './escapes.ts';
import type { Needle } from './matcher.ts';

const PEM_ARMOUR = /^-----(BEGIN|END) .*-----$/;

const SURROGATE = /[\ud800-\udfff]/;
const NOT_URL_SAFE = /[+/]/;
/** A part with none of these reads the same once the escapes around it are undone. */
const MAY_DECODE = /[\\%\n+]/;

/** Programs put a host's name in lower case. */
const FITS_A_HOST = /^(?=.*[A-Z])[\w.-]{1,253}$/;
/** In lower case, such a secret may stand all over ordinary text. */
const MAY_BE_A_WORD = /^\D{1,11}$/;

/** Counts characters, of which one may take two units. */
export function hasChars(text: string, count: number): boolean {
  if (text.length < count) return false;
  return text.length >= 2 * count || !SURROGATE.test(text) || [...text].length >= count;
}

const isLongEnough = (text: string): boolean => hasChars(text, SECRET_MIN_CHARS);

/** If a secret has several lines, or blanks at its ends: each line of its body, once. */
export function linesOf(secret: string): string[] {
  const lines = new Set(secret.split(/[\r\n]+/).map((line) => line.trim()));
  return [...lines].filter((line) => line !== secret && isLongEnough(line) && !PEM_ARMOUR.test(line));
}

/** Adds the spellings of these parts to `needles`. They are encoded in one go, since a secret may have thousands of lines. */
function addForms(parts: string[], needles: Needle[]): void {
  const bytes = Buffer.from(`\0\0${parts.map((part) => part.toWellFormed()).join('')}`);
  const hex = bytes.toString('hex');
  // Inside longer data a part starts at one of three byte positions, and shares its edge characters with its neighbours.
  const base64 = [0, 1, 2].map((skipped) => bytes.toString('base64', skipped));
  let start = 2;
  for (const part of parts) {
    const end = start + Buffer.byteLength(part);
    needles.push({ text: part, anyCase: false }, { text: hex.slice(2 * start, 2 * end), anyCase: true });
    for (let skipped = 0; skipped < 3; skipped++) {
      const all = base64[skipped] as string;
      addBase64(all.slice(Math.ceil(((start - skipped) * 4) / 3), Math.floor(((end - skipped) * 4) / 3)), needles);
    }
    if (MAY_DECODE.test(part)) addDecoded(part, needles);
    start = end;
  }
}

function addBase64(text: string, needles: Needle[]): void {
  needles.push({ text, anyCase: false });
  if (NOT_URL_SAFE.test(text)) needles.push({ text: text.replaceAll('+', '-').replaceAll('/', '_'), anyCase: false });
}

/** A secret that itself holds `\n`, `%41` or a plus is decoded along with the text around it. */
function addDecoded(part: string, needles: Needle[]): void {
  const spaced = part.includes(' ') ? part.replaceAll('+', ' ') : part;
  for (const text of [spaced, ...ESCAPINGS.map((escaping) => undo(escaping, part))]) {
    if (text !== part && isLongEnough(text)) needles.push({ text, anyCase: false });
  }
}

/** The spellings that count only in a host's name. */
export const hostFormsOf = (values: string[]): string[] =>
  values
    .filter((value) => isLongEnough(value) && FITS_A_HOST.test(value) && MAY_BE_A_WORD.test(value))
    .map((value) => value.toLowerCase());

/** Every fixed spelling of these secrets and of their lines. A value that is too short to be a secret has none. */
export function needlesFor(values: string[]): Needle[] {
  const secrets = values.filter(isLongEnough);
  const needles: Needle[] = [];
  addForms([...new Set([...secrets, ...secrets.flatMap(linesOf)])], needles);
  for (const secret of secrets) {
    if (FITS_A_HOST.test(secret) && !MAY_BE_A_WORD.test(secret))
      needles.push({ text: secret.toLowerCase(), anyCase: false });
    // With nothing after it, a secret's base64 has one more character of its own, and perhaps padding.
    const padded = Buffer.from(secret).toString('base64');
    if (padded.endsWith('=')) for (const text of [padded, padded.replace(/=?=$/, '')]) addBase64(text, needles);
  }
  return needles;
}
