import { SECRET_MIN_CHARS } from '../limits.ts';
import { ESCAPINGS, undo } from './escapes.ts';
import type { Needle } from './matcher.ts';

const PEM_ARMOUR = /^-----(BEGIN|END) .*-----$/;

/** Counts characters, of which one may take two units. */
export function hasChars(text: string, count: number): boolean {
  return text.length >= 2 * count || (text.length >= count && [...text].length >= count);
}

const isLongEnough = (text: string): boolean => hasChars(text, SECRET_MIN_CHARS);

/** A secret inside longer data starts at one of three byte positions, and shares its edge characters with its neighbours. */
function base64Forms(afterTwoZeros: Buffer): string[] {
  const bytes = afterTwoZeros.length - 2;
  const forms: string[] = [];
  for (const lead of [0, 1, 2]) {
    const whole = afterTwoZeros.toString('base64', 2 - lead);
    if (lead === 0) forms.push(whole, whole.slice(0, Math.ceil((bytes * 8) / 6)));
    forms.push(whole.slice(Math.ceil((lead * 8) / 6), Math.floor(((lead + bytes) * 8) / 6)));
  }
  const unsafe = forms.filter((form) => form.includes('+') || form.includes('/'));
  return forms.concat(unsafe.map((form) => form.replaceAll('+', '-').replaceAll('/', '_')));
}

/** The secret itself and, if it has several lines, each line of its body. */
export function partsOf(secret: string): string[] {
  const lines = secret.split(/[\r\n]+/).map((line) => line.trim());
  return [...new Set([secret, ...lines.filter((line) => !PEM_ARMOUR.test(line))])].filter(isLongEnough);
}

/** Every fixed spelling of one part of a secret. */
export function needlesFor(part: string): Needle[] {
  const afterTwoZeros = Buffer.from(`\0\0${part}`);
  const forms = [part, ...base64Forms(afterTwoZeros)];
  // A secret that itself holds `\n` or `%41` is decoded along with the text around it.
  for (const escaping of ESCAPINGS) forms.push(undo(escaping, part));
  if (part.includes(' ')) forms.push(part.replaceAll('+', ' '));
  const needles = [{ text: afterTwoZeros.toString('hex', 2), anyCase: true }];
  for (const [index, text] of forms.entries()) {
    if (forms.indexOf(text) === index && isLongEnough(text)) needles.push({ text, anyCase: false });
  }
  return needles;
}
