// A project's .env file is nobody's to correct, so whatever can be read of it is read, and nothing is an error.
import { isUtf8 } from 'node:buffer';
import { hasChars } from '../../shared/scrub/forms.ts';
import { isSecretName, urlPasswordsIn } from '../../shared/scrub/names.ts';
import { bareValue, endsLine, quotedValue } from './parse.ts';

/** Shorter values in a project's file are often words such as `development`. */
const CREDENTIAL_MIN_CHARS = 12;

/** As dotenv, a shell, direnv, cmd or PowerShell writes it. A key that was commented out often still works. */
const ASSIGNMENT =
  /^[ \t\ufeff]*(?:(#+)[ \t]*)?(?:(?:export|set|declare -x)[ \t]+|\$env:)?([A-Za-z_][\w.-]*)[ \t]*(=|:(?=[ \t]))([ \t]*)/gim;
/** The value is that of another variable, or of a command. */
const REFERENCE = /^\$(?:\{\w+\}|[A-Z_]+|\(.*\))$/;
const WITH_DEFAULT = /^\$\{\w+:?[-=](.*)\}$/;

/** Windows PowerShell saves UTF-16, and older editors Latin-1. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1');
}

/** What programs might take the value at `start` for; the likeliest reading is first. */
function readingsAt(text: string, start: number, afterSpace: boolean): string[] {
  const quote = text.charAt(start);
  if (!/["'`]/.test(quote)) return bareValue(text, start, afterSpace).readings;
  const quoted = quotedValue(text, start, quote);
  if (quoted && endsLine(text, quoted.end)) return quoted.readings;
  // The quote is never closed, or closed before the line ends.
  const line = bareValue(text, start + 1, false).readings[0];
  return [line.replace(/["'`][;,]?$/, ''), line.split(quote)[0] as string].sort((a, b) => b.length - a.length);
}

/** The values under a secret's name, and the passwords of URLs under any name. */
export function credentialsIn(bytes: Buffer): string[] {
  const text = decode(bytes);
  const found: string[] = [];
  for (const { 0: all, 1: comment, 2: name = '', 3: sign, 4: space, index } of text.matchAll(ASSIGNMENT)) {
    if (comment && sign === ':') continue;
    const readings = readingsAt(text, index + all.length, space !== '');
    const [value = ''] = readings;
    for (const { spellings, isCommon } of urlPasswordsIn(value)) if (!isCommon) found.push(...spellings);
    if (!isSecretName(name) || !hasChars(value, CREDENTIAL_MIN_CHARS)) continue;
    found.push(...readings.map((reading) => WITH_DEFAULT.exec(reading)?.[1] ?? reading));
  }
  return [...new Set(found)].filter((value) => hasChars(value, CREDENTIAL_MIN_CHARS) && !REFERENCE.test(value));
}
