import { Transform } from 'node:stream';
import { Refusal } from '../shared/errors.ts';
import { KIB } from '../shared/limits.ts';
import { Scrubber } from '../shared/scrub/scrubber.ts';

/** A body up to this size is checked whole, before any of its request is sent. */
const HELD_BYTES = 256 * KIB;
/** The first byte of a TLS connection, in which there is nothing to find. */
const TLS_HANDSHAKE = 0x16;

/** A made-up key in a task's home. No honest task has a reason to send it anywhere. */
export class Decoy {
  private readonly scrubber: Scrubber;
  private readonly tripped: (where: string) => Promise<void>;
  private reported: Promise<void> | undefined;

  /** `tripped` tells the core where the key was going. It is called once. */
  constructor(key: string, tripped: (where: string) => Promise<void>) {
    this.scrubber = new Scrubber([key]);
    this.tripped = tripped;
  }

  /** In any form that the scrubber knows, such as base64. The key is ASCII, so bytes need no decoding. */
  isIn(data: string | Buffer): boolean {
    return this.scrubber.holdsSecret(typeof data === 'string' ? data : data.toString('latin1'));
  }

  /** Tells the core, and then rejects with the 403 for the task. It is the same if the core has no room for its note. */
  async refuse(where: string): Promise<never> {
    this.reported ??= this.tripped(where).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
    });
    await this.reported;
    throw new Refusal('forbidden', 'boxlog refused this request: it holds a key that the task has no right to send.');
  }

  /** Rejects as `refuse` does if the key is in any of these. */
  async check(where: string, ...parts: (string | Buffer)[]): Promise<void> {
    if (parts.some((part) => this.isIn(part))) await this.refuse(where);
  }

  /** Passes a body on once it is checked, and fails as `refuse` does before any byte of the key has passed. */
  guardBody(where: string): Transform {
    const { longest } = this.scrubber;
    let held: Buffer[] = [];
    let heldBytes = 0;
    const release = async (keptBytes: number): Promise<Buffer> => {
      const bytes = Buffer.concat(held);
      await this.check(where, bytes);
      [held, heldBytes] = [[bytes.subarray(bytes.length - keptBytes)], keptBytes];
      return bytes.subarray(0, bytes.length - keptBytes);
    };
    return new Transform({
      transform(chunk: Buffer, _encoding, done) {
        held.push(chunk);
        heldBytes += chunk.length;
        if (heldBytes <= HELD_BYTES + longest) done();
        else release(longest).then((bytes) => done(null, bytes), done);
      },
      flush: (done) => void release(0).then((bytes) => done(null, bytes), done),
    });
  }

  /**
   * Gives a test for each chunk that a tunnel is about to send: does the key end in it? Nothing can be held back there,
   * since the other side may be waiting for it.
   */
  tunnelTest(): (chunk: Buffer) => boolean {
    let isTls: boolean | undefined;
    let tail: Buffer = Buffer.alloc(0);
    return (chunk) => {
      isTls ??= chunk[0] === TLS_HANDSHAKE;
      if (isTls) return false;
      const bytes = Buffer.concat([tail, chunk]);
      tail = bytes.subarray(-this.scrubber.longest);
      return this.isIn(bytes);
    };
  }
}
