export interface Filter {
  task?: string;
  type?: string;
}

/** A line as it is stored, without its newline. */
export interface StoredLine {
  number: number;
  seq: number;
  bytes: Buffer;
}

export interface Page {
  lines: StoredLine[];
  /** The line that the next page starts after. */
  reached: number;
}

/** The one way to read the log. It has only lines that are on disk, and hides where each of them lies. */
export interface StoredLog {
  /** The number of the last line. */
  readonly lines: number;
  line(number: number): Buffer;
  lengthOf(number: number): number;
  /** Up to `length` bytes of a line, from its byte `from`. */
  partOf(number: number, from: number, length: number): Buffer;
  /** How many lines are about this task. */
  countOf(task: string): number;
  /** The line to start after, to get the events whose `seq` is above this one. */
  lineOfSeq(seq: number): number;
  /** The line to start after, to get the last `count` matching lines before line `before`. */
  startOfLast(count: number, before: number, filter: Filter): Promise<number>;
  /** The next matching lines after line `after`. A page may be empty before the end: go on until `reached` is `lines`. */
  page(after: number, filter: Filter, maxLines?: number): Page;
  /** Every matching line after line `after` up to line `last`, a page at a time, with a pause after each. */
  pages(after: number, last: number, filter: Filter, limit?: number): AsyncIterable<StoredLine[]>;
  /** Resolves once there is a line after `number`, or the signal aborts. */
  grown(number: number, signal: AbortSignal): Promise<void>;
}

const COMMA = Buffer.from(',');

/** Stored lines as members of a JSON array, byte for byte. */
export function joinLines(lines: StoredLine[], before: string, after = ''): Buffer {
  const members = lines.flatMap(({ bytes }) => [COMMA, bytes]).slice(1);
  return Buffer.concat([Buffer.from(before), ...members, Buffer.from(after)]);
}
