import type { Scrubber } from './scrubber.ts';
import { type Masked, mask, mergeSpans, type Span } from './spans.ts';

const NOT_ASCII = /[^\0-\x7f]/;
const VALID_RUN = /[^\ufffd]+/g;

/** Turns ordered offsets in `text`, which is `bytes` read as UTF-8, into offsets in `bytes`. */
function byteOffsets(bytes: Buffer, text: string): (offset: number) => number {
  let chars = 0;
  let at = 0;
  return (offset) => {
    // An invalid sequence has no fixed length, so each valid run is looked up, just after the one before it.
    for (const [run] of text.slice(chars, offset).matchAll(VALID_RUN))
      at = bytes.indexOf(run, at) + Buffer.byteLength(run);
    chars = offset;
    return at;
  };
}

/** Where secrets stand in bytes that need not be text, in order. */
export function findInBytes(bytes: Buffer, find: (text: string) => Span[]): Span[] {
  // Latin-1 has a character for each byte, so its offsets are the bytes' own.
  const latin1 = bytes.toString('latin1');
  const spans = find(latin1);
  if (!NOT_ASCII.test(latin1)) return spans;
  const text = bytes.toString('utf8');
  const locate = byteOffsets(bytes, text);
  for (const [start, end, isCredential] of find(text)) {
    if (!NOT_ASCII.test(text.slice(start, end))) continue;
    const first = String.fromCodePoint(text.codePointAt(start) as number);
    const from = locate(start);
    spans.push([first === '\ufffd' ? from : bytes.indexOf(first, from), locate(end), isCredential]);
  }
  return mergeSpans(spans);
}

/** The bytes of a Buffer, of any other view, or of an ArrayBuffer, with no copy made. */
export function bytesOf(value: object): Buffer | undefined {
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer || value instanceof SharedArrayBuffer ? Buffer.from(value) : undefined;
}

export const isUtf8 = (bytes: Buffer): boolean => process.getBuiltinModule('node:buffer').isUtf8(bytes);

/**
 * The bytes from `from`, a multiple of 3, to `to`, as base64. A mask stands for each secret in the bytes, and for each
 * that only their base64 spells.
 */
export function maskedBase64(bytes: Buffer, scrubber: Pick<Scrubber, 'spans'>, from = 0, to = bytes.length): Masked {
  const text = bytes.toString('base64');
  const inBytes = findInBytes(bytes, (each) => scrubber.spans(each)).map(
    ([start, end, isCredential]): Span => [Math.floor((start * 4) / 3), Math.ceil((end * 4) / 3), isCredential],
  );
  return mask(text, mergeSpans([...inBytes, ...scrubber.spans(text)]), (from / 3) * 4, Math.ceil(to / 3) * 4);
}
