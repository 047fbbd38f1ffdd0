import { KIB } from '../../shared/limits.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';

const TAIL_BYTES = 64 * KIB;
/** Held before the tail, so that a secret that the cut would split is still seen whole. */
const MARGIN_BYTES = 64 * KIB;

/** The end of a stream of any length. */
export class Tail {
  private chunks: Buffer[] = [];
  private bytes = 0;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    while (this.bytes - (this.chunks[0] as Buffer).length >= TAIL_BYTES + MARGIN_BYTES) {
      this.bytes -= (this.chunks.shift() as Buffer).length;
    }
  }

  text(scrubber: Scrubber): string {
    const all = Buffer.concat(this.chunks);
    const text = all.toString();
    const cut = all.toString('utf8', 0, Math.max(0, all.length - TAIL_BYTES)).length;
    const split = scrubber.find(text).find(([start, end]) => start < cut && cut < end);
    return scrubber.scrub(text.slice(split ? split[0] : cut));
  }
}
