import { isUtf8 } from 'node:buffer';
import { KIB } from '../../../shared/limits.ts';
import type { DiskFile } from '../../system/disk.ts';
import { ProofFailed } from '../checkpoint.ts';
import { endOfWholeCharacters } from './exact-text.ts';

/** How much of the file is held. No value but a string or an array may be longer than half of it. */
const WINDOW_BYTES = 256 * KIB;

const SPACE = /[ \t\r\n]*/y;
/** Whole characters and escapes of a string, in a bounded number. The halves of an escaped pair stay together. */
const STRING_PIECE = /(?:[^"\\]{1,64}|\\u[dD][89abAB]..\\u....|\\u....|\\[^u]){1,1024}/y;
/** A string, `null`, or an object with no object in it. */
const SMALL_VALUE = /"(?:[^"\\]|\\.)*"|null|\{[^{}]*\}/y;

/** Walks through a JSON file of any size. It finds where values end, and leaves their meaning to JSON.parse. */
export class JsonCursor {
  position: number;
  private readonly file: DiskFile;
  /** The file from `windowStart`, with one character for each byte. */
  private window = '';
  private windowStart = Number.NEGATIVE_INFINITY;

  constructor(file: DiskFile, position: number) {
    this.file = file;
    this.position = position;
  }

  /** The next character that is no white space; empty at the end of the file. */
  peek(): string {
    while (this.take(SPACE));
    return this.window.charAt(this.position - this.windowStart);
  }

  expect(char: string): void {
    if (this.peek() !== char) throw this.malformed();
    this.position++;
  }

  /** Stops before each member of an array or object, which the caller must then read. */
  *members(open: '[' | '{', close: ']' | '}'): Generator<void> {
    this.expect(open);
    for (let isFirst = true; this.peek() !== close; isFirst = false) {
      if (!isFirst) this.expect(',');
      yield;
    }
    this.position++;
  }

  smallValue(): unknown {
    this.peek();
    return this.parse(Buffer.from(this.take(SMALL_VALUE), 'latin1'), '');
  }

  /** A string of any length, in pieces. */
  *string(): Generator<string> {
    this.expect('"');
    for (let piece = this.take(STRING_PIECE); piece; piece = this.take(STRING_PIECE)) {
      const bytes = Buffer.from(piece, 'latin1');
      const end = endOfWholeCharacters(bytes) || bytes.length;
      this.position -= bytes.length - end;
      yield this.parse(bytes.subarray(0, end), '"') as string;
    }
    this.expect('"');
  }

  /** Passes over a string, a small value, or an array of those. */
  skip(isInArray = false): void {
    if (this.peek() === '[' && !isInArray) for (const _ of this.members('[', ']')) this.skip(true);
    else if (this.peek() === '"') {
      this.position++;
      while (this.take(STRING_PIECE));
      this.expect('"');
    } else if (!this.take(SMALL_VALUE)) throw this.malformed();
  }

  malformed(): ProofFailed {
    return new ProofFailed(`The file is not a whole export: it was cut or changed near byte ${this.position}.`);
  }

  private take(pattern: RegExp): string {
    const offset = this.position - this.windowStart;
    if (offset < 0 || offset > WINDOW_BYTES / 2) {
      const bytes = Buffer.allocUnsafe(WINDOW_BYTES);
      this.window = bytes.toString('latin1', 0, this.file.read(bytes, this.position));
      this.windowStart = this.position;
    }
    pattern.lastIndex = this.position - this.windowStart;
    const text = pattern.exec(this.window)?.[0] ?? '';
    this.position += text.length;
    return text;
  }

  private parse(bytes: Buffer, quote: string): unknown {
    if (!isUtf8(bytes)) throw this.malformed();
    try {
      return JSON.parse(quote + bytes.toString() + quote);
    } catch {
      throw this.malformed();
    }
  }
}
