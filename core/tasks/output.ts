import { KIB } from '../../shared/limits.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { jobRunner } from '../system/threads.ts';
import type * as jobs from './jobs.ts';
import { HELD_BYTES, scrubbedTail } from './tail-text.ts';

const inThread = jobRunner<typeof jobs>();

/** A task chooses how hard its output is to read, so more than this is read on a thread. */
const AT_ONCE_BYTES = 2 * KIB;
/** A terminal's output can come a byte at a time. Past this many chunks they are joined. */
const MOST_CHUNKS = 1024;

/** The end of a stream of any length. */
export class Tail {
  private readonly isTerminal: boolean;
  private chunks: Buffer[] = [];
  private bytes = 0;
  private total = 0;

  constructor(isTerminal = false) {
    this.isTerminal = isTerminal;
  }

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    this.total += chunk.length;
    while (this.bytes - (this.chunks[0] as Buffer).length >= HELD_BYTES) {
      this.bytes -= (this.chunks.shift() as Buffer).length;
    }
    if (this.chunks.length <= MOST_CHUNKS) return;
    const held = Buffer.concat(this.chunks).subarray(-HELD_BYTES);
    [this.chunks, this.bytes] = [[held], held.length];
  }

  /** The tail as it is at the call, scrubbed. */
  async text(scrubber: Scrubber): Promise<string> {
    const held = Buffer.concat(this.chunks);
    if (held.length <= AT_ONCE_BYTES) return scrubbedTail(scrubber, held, this.isTerminal);
    return inThread('readTail', scrubber.secrets, held, this.isTerminal);
  }

  /** Gives a function that tells what has come since this call, as far as that is still held. */
  fromNow(): () => Buffer {
    const before = this.total;
    return () => Buffer.concat(this.chunks).subarray(Math.max(0, this.bytes - (this.total - before)));
  }
}
