import { KIB } from '../../shared/limits.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { mask } from '../../shared/scrub/spans.ts';
import { plainText, spansOnScreen } from '../../shared/terminal/plain-text.ts';

const TAIL_BYTES = 64 * KIB;
/** Held before the tail, so that a secret that the cut would split is still seen whole. */
const MARGIN_BYTES = 64 * KIB;
/** A terminal's output can come a byte at a time. Past this many chunks they are joined. */
const MOST_CHUNKS = 1024;

/** The end of a stream of any length. */
export class Tail {
  private readonly isTerminal: boolean;
  private chunks: Buffer[] = [];
  private bytes = 0;

  constructor(isTerminal = false) {
    this.isTerminal = isTerminal;
  }

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    while (this.bytes - (this.chunks[0] as Buffer).length >= TAIL_BYTES + MARGIN_BYTES) {
      this.bytes -= (this.chunks.shift() as Buffer).length;
    }
    if (this.chunks.length <= MOST_CHUNKS) return;
    const held = Buffer.concat(this.chunks).subarray(-(TAIL_BYTES + MARGIN_BYTES));
    [this.chunks, this.bytes] = [[held], held.length];
  }

  text(scrubber: Scrubber): string {
    const all = Buffer.concat(this.chunks);
    const text = all.toString();
    if (this.isTerminal) {
      const plain = plainText(text);
      // Once the start is gone, the first half is the margin, however much of it was escape sequences.
      const margin = all.length < TAIL_BYTES + MARGIN_BYTES ? 0 : plain.length >> 1;
      return scrubber.count(mask(plain, spansOnScreen(plain, scrubber), Math.max(margin, plain.length - TAIL_BYTES)));
    }
    const cut = all.toString('utf8', 0, Math.max(0, all.length - TAIL_BYTES)).length;
    const split = scrubber.find(text).find(([start, end]) => start < cut && cut < end);
    return scrubber.scrub(text.slice(split ? split[0] : cut));
  }
}
