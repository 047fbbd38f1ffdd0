// Any bytes as a JSON string, and back. A patch need not be UTF-8, so a byte that is part of no character is written
// as the lone surrogate U+DC00 plus its value, as Python's `surrogateescape` does.
import { isUtf8 } from 'node:buffer';
import { KIB } from '../../../shared/limits.ts';
import { ProofFailed } from '../checkpoint.ts';

/** How much is encoded in one turn of the event loop. */
const PIECE_BYTES = 32 * KIB;
const ESCAPE = 0xdc00;

const lengthOfCharacter = (first: number): number => (first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1);

/** The length of `bytes` without a character that has begun at their end and is not whole. */
export function endOfWholeCharacters(bytes: Buffer): number {
  for (let at = bytes.length - 1; at >= Math.max(0, bytes.length - 3); at--) {
    if (at + lengthOfCharacter(bytes[at] as number) > bytes.length) return at;
  }
  return bytes.length;
}

function textOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let text = '';
  let start = 0;
  for (let at = 0; at < bytes.length; ) {
    const first = bytes[at] as number;
    const length = lengthOfCharacter(first);
    if (first < 0x80 || isUtf8(bytes.subarray(at, at + length))) at += length;
    else {
      text += bytes.toString('utf8', start, at) + String.fromCharCode(ESCAPE + first);
      start = ++at;
    }
  }
  return text + bytes.toString('utf8', start);
}

/** The inside of a JSON string for these bytes, in pieces. */
export async function* jsonStringOf(parts: AsyncIterable<Buffer> | Buffer[]): AsyncGenerator<string> {
  const encode = (bytes: Buffer): string => JSON.stringify(textOf(bytes)).slice(1, -1);
  let begun: Buffer = Buffer.alloc(0);
  for await (const part of parts) {
    for (let at = 0; at < part.length; at += PIECE_BYTES) {
      const bytes = Buffer.concat([begun, part.subarray(at, at + PIECE_BYTES)]);
      const end = endOfWholeCharacters(bytes);
      begun = bytes.subarray(end);
      yield encode(bytes.subarray(0, end));
    }
  }
  if (begun.length > 0) yield encode(begun);
}

export function bytesOf(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text);
  const bytes = Buffer.allocUnsafe(3 * text.length);
  let end = 0;
  for (const [at, part] of text.split(/(\p{Surrogate})/u).entries()) {
    const byte = part.charCodeAt(0) - ESCAPE;
    if (at % 2 === 0) end += bytes.write(part, end);
    else if (byte >= 0x80 && byte <= 0xff) bytes[end++] = byte;
    else throw new ProofFailed('The file has half of a character, which the box never writes.');
  }
  return bytes.subarray(0, end);
}
