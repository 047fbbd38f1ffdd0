import { Transform } from 'node:stream';
import { findInBytes } from '../../shared/scrub/bytes.ts';
import { MASK } from '../../shared/scrub/scrubber.ts';
import type { SecretFinder } from './policy.ts';

const MASK_BYTES = Buffer.from(MASK);
const NEWLINE = 0x0a;
/** The scrubber reads on past the end of such a line, since base64 and hex are often broken into lines. */
const WRAPPED_LINE = /[\w+/%\\-]{40}\r?$/;
const WRAPPED_LINE_BYTES = 41;

/** The offset after the last line break, from `from` on, that no encoded secret can run across; 0 if there is none. */
function afterLastLine(bytes: Buffer, from: number): number {
  for (let at = bytes.lastIndexOf(NEWLINE); at >= from; at = bytes.subarray(0, at).lastIndexOf(NEWLINE)) {
    if (!WRAPPED_LINE.test(bytes.toString('latin1', Math.max(0, at - WRAPPED_LINE_BYTES), at))) return at + 1;
  }
  return 0;
}

/**
 * Masks secrets in a run of chunks, wherever the chunks are cut, and changes no other byte.
 *
 * It holds back the unfinished last line, or of a long one an end that any secret would fit in. Holding back only
 * what looks like the start of a secret would tell a task that can have its guess echoed whether the guess was right.
 */
export class ChunkScrubber {
  /** The end of the unfinished line: what was let through of it, as it came, and then what is held back. */
  private window: Buffer = Buffer.alloc(0);
  private heldFrom = 0;
  private endedInMask = false;

  /** What can be let through now that this chunk has come. After the `last` one, nothing is held back. */
  push(chunk: Buffer, finder: SecretFinder, last: boolean): Buffer {
    const bytes = Buffer.concat([this.window, chunk]);
    // `longest` counts the characters of the escaped form, which is never shorter than the secret's raw bytes.
    const { longest } = finder;
    const lineStart = afterLastLine(bytes, this.window.length);
    // Waiting for twice as much keeps a long line that comes in small chunks from being searched over and over.
    const overlong = bytes.length - Math.max(lineStart, this.heldFrom) > 2 * longest;
    const settled = last ? bytes.length : overlong ? bytes.length - longest : lineStart;
    const parts: Buffer[] = [];
    let at = this.heldFrom;
    const passUpTo = (end: number) => {
      if (end <= at) return;
      parts.push(bytes.subarray(at, end));
      this.endedInMask = false;
      at = end;
    };

    for (const [start, end] of settled > at ? findInBytes(bytes, (text) => finder.find(text)) : []) {
      if (start >= settled) break;
      if (end <= at) continue;
      passUpTo(start);
      if (!this.endedInMask || start === at) parts.push(MASK_BYTES);
      this.endedInMask = true;
      at = end;
    }
    passUpTo(settled);

    this.heldFrom = Math.min(at - lineStart, longest);
    this.window = bytes.subarray(at - this.heldFrom);
    return Buffer.concat(parts);
  }
}

/** A stream that scrubs each chunk with the secrets of that moment. If it fails, what it held back is dropped. */
export function scrubStream(finder: () => SecretFinder): Transform {
  const scrubber = new ChunkScrubber();
  return new Transform({
    transform: (chunk, _encoding, done) => done(null, scrubber.push(chunk, finder(), false)),
    flush: (done) => done(null, scrubber.push(Buffer.alloc(0), finder(), true)),
  });
}

/** Scrubs a header's name or value, which Node gives as one character for each byte. */
export function scrubHeaderText(text: string, finder: SecretFinder): string {
  return new ChunkScrubber().push(Buffer.from(text, 'latin1'), finder, true).toString('latin1');
}
