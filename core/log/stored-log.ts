import type { MissingLines } from '../../shared/history.ts';

export interface Filter {
  task?: string;
  type?: string;
  /** In milliseconds since 1970. An event of exactly `since` passes, and one of exactly `until` does not. */
  since?: number;
  until?: number;
}

/** Lines that cannot be read, because their archive was taken away. */
export interface Gap extends MissingLines {
  lastHash: string;
  /** The roots of the subtrees that `rangeSizes` gives for these lines, in base64. */
  subtrees: string[];
}

export interface Selection extends Filter {
  /** The lines after line `after`, up to line `end`. */
  after: number;
  end: number;
  /** Each must stand in the event's text. */
  words?: string[];
  /** Takes the event's task, if it has one. */
  allows?(task: string | undefined): boolean;
  /** Only the last so many of those, and then only the first so many. */
  last?: number;
  limit?: number;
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

/**
 * The one way to read the log. It has only lines that are on disk, and hides where each of them lies. Asking for a line
 * in a gap throws a 404 that names the archive; pages pass over gaps. A damaged archive makes any read of it throw.
 */
export interface StoredLog {
  /** The number of the last line. */
  readonly lines: number;
  /** What tells this log from any other. It must have a line. */
  readonly id: string;
  line(number: number): Buffer;
  /** The line or, in a gap, what the archive's outline has of it, if anything. */
  lineOrOutline(number: number): Buffer | undefined;
  /** The lines after line `after` with their newlines, unreadable ones too: as many as fit `into`, but at least one. */
  run(after: number, into: Buffer): Buffer;
  /** With `after`, only those that have a line after that one. */
  gaps(after?: number): Gap[];
  gapAt(number: number): Gap | undefined;
  /** The gaps that have lines about this task. */
  gapsOf(task: string): Gap[];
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
  /** As `pages`, but a gap gives what its outline has. For a few lines, since each is read by itself. */
  pagesOrOutlines(after: number, last: number, filter: Filter): AsyncIterable<Buffer[]>;
  /** As `pages`, for any selection. The long work is done on threads, and ends when the signal aborts. */
  select(selection: Selection, signal: AbortSignal): AsyncIterable<StoredLine[]>;
  /** Resolves once there is a line after `number`, or the signal aborts. */
  grown(number: number, signal: AbortSignal): Promise<void>;
}

const COMMA = Buffer.from(',');

/** Stored lines as members of a JSON array, byte for byte. */
export function joinLines(lines: StoredLine[], before: string, after = ''): Buffer {
  const members = lines.flatMap(({ bytes }) => [COMMA, bytes]).slice(1);
  return Buffer.concat([Buffer.from(before), ...members, Buffer.from(after)]);
}
