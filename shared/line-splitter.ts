const [NEWLINE, RETURN] = [0x0a, 0x0d];

/** Stands for a line that is over the limit. */
export const TOO_LONG = Symbol('too long');

export type SplitLine = Buffer | typeof TOO_LONG;

/** Cuts bytes into lines, which end in LF or CRLF. A line over the limit is told of at once, and never held. */
export class LineSplitter {
  /** How much it holds of a line that has not ended. */
  heldBytes = 0;
  private parts: Buffer[] = [];
  private isSkipping = false;
  private readonly limitBytes: number;

  constructor(limitBytes: number) {
    this.limitBytes = limitBytes;
  }

  /** The lines that end in this chunk, without their line ends. Take all of them before the next call. */
  *push(chunk: Buffer): Generator<SplitLine> {
    let start = 0;
    while (start < chunk.length) {
      const end = chunk.indexOf(NEWLINE, start);
      if (end === -1) break;
      if (!this.isSkipping) yield this.finish(chunk.subarray(start, end));
      this.isSkipping = false;
      start = end + 1;
    }
    if (this.isSkipping || start === chunk.length) return;
    this.parts.push(chunk.subarray(start));
    this.heldBytes += chunk.length - start;
    // The last byte may turn out to be the CR of a line end.
    if (this.heldBytes <= this.limitBytes + (chunk.at(-1) === RETURN ? 1 : 0)) return;
    this.forget();
    this.isSkipping = true;
    yield TOO_LONG;
  }

  /** The last line, if it had no line end. */
  end(): SplitLine[] {
    return this.heldBytes > 0 ? [this.finish(Buffer.alloc(0))] : [];
  }

  private finish(last: Buffer): SplitLine {
    let line = last;
    if (this.heldBytes > 0) {
      line = Buffer.concat([...this.parts, last]);
      this.forget();
    }
    if (line[line.length - 1] === RETURN) line = line.subarray(0, -1);
    return line.length > this.limitBytes ? TOO_LONG : line;
  }

  private forget(): void {
    this.parts = [];
    this.heldBytes = 0;
  }
}
