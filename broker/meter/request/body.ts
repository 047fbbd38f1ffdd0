// A request's body, read so that the service cannot find in it anything that the box did not.
import { isUtf8 } from 'node:buffer';
import { promisify } from 'node:util';
import { codeOf } from '../../../shared/errors.ts';
import { closingQuote } from '../../../shared/json/parse.ts';
import { JSON_DEPTH } from '../../../shared/limits.ts';
import { tooLarge } from '../../../shared/sizes.ts';
import { tokensOf } from '../../proxy/headers.ts';
import { isMembers, type Members } from '../json.ts';
import { REQUEST_BYTES, REQUEST_VALUES } from '../limits.ts';
import { Closed } from '../refusals.ts';

const BOM = Buffer.from('\ufeff');

const UNPACKERS = new Map<string, 'unzip' | 'brotliDecompress'>([
  ['gzip', 'unzip'],
  ['x-gzip', 'unzip'],
  ['deflate', 'unzip'],
  ['br', 'brotliDecompress'],
]);

const unreadable = (problem: string): Closed => new Closed('body', `its body ${problem}.`, 'bad_request');

export const ambiguous = (): Closed =>
  new Closed('body', 'an object in its body has the same name twice, so the service might read either value.');

/** The body as plain bytes, which is how it is sent on. */
export async function unpack(sent: Buffer, contentEncoding: string | undefined): Promise<Buffer> {
  const [coding, ...more] = tokensOf(contentEncoding).filter((name) => name !== 'identity');
  let plain = sent;
  if (coding !== undefined) {
    const unpacker = UNPACKERS.get(coding);
    if (!unpacker || more.length > 0) throw unreadable('is compressed in another way than gzip, deflate or br');
    const run = promisify<Buffer, { maxOutputLength: number }, Buffer>(process.getBuiltinModule('node:zlib')[unpacker]);
    plain = await run(sent, { maxOutputLength: REQUEST_BYTES }).catch((error) => {
      if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw tooLarge('The unpacked body', REQUEST_BYTES);
      throw unreadable('is not compressed as its Content-Encoding says');
    });
  }
  return plain.subarray(0, BOM.length).equals(BOM) ? plain.subarray(BOM.length) : plain;
}

/** Counts the members of all objects as they are written, and bounds what parsing would build. */
function membersWritten(text: string): number {
  let [members, values, depth] = [0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = closingQuote(text, at);
    else if (character === ':') members++;
    else if (character === ',') values++;
    else if (character === ']' || character === '}') depth--;
    else if (character === '[' || character === '{') {
      values++;
      if (++depth > JSON_DEPTH) throw unreadable(`is nested more than ${JSON_DEPTH} levels deep`);
    }
  }
  if (values > REQUEST_VALUES) throw unreadable(`has more than ${REQUEST_VALUES} values`);
  return members;
}

function membersParsed(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const inner = Array.isArray(value) ? value : Object.values(value);
  let members = inner === value ? 0 : inner.length;
  for (const item of inner) members += membersParsed(item);
  return members;
}

/** Takes only what every parser reads alike: one JSON object, in UTF-8, with no name twice in an object. */
export function parseStrictly(plain: Buffer): Members {
  if (!isUtf8(plain)) throw unreadable('is not UTF-8');
  const text = plain.toString();
  const written = membersWritten(text);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw unreadable('is not valid JSON');
  }
  if (!isMembers(value)) throw unreadable('is not a JSON object');
  if (membersParsed(value) !== written) throw ambiguous();
  return value;
}
