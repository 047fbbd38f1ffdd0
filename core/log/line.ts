import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import type { LogEvent } from '../../shared/events.ts';
import { hasAt, nameAfter } from './names.ts';

export function hashLine(bytes: Buffer): string {
  return hash('sha256', bytes);
}

export function endsInReturn(bytes: Buffer): boolean {
  return bytes[bytes.length - 1] === 0x0d;
}

const USUAL_TIME = /^\d{4}-\d\d-\d\dT\d\d:[0-5]\d:[0-5]\d\.\d{3}Z$/;
let lastHour = { digits: -1, time: 0 };

const twoDigits = (text: string, at: number): number => text.charCodeAt(at) * 10 + text.charCodeAt(at + 1) - 0x30 * 11;

/**
 * Gives what Date.parse does, which would take a tenth of a long replay. For times in the box's own form, it parses
 * each hour once and adds the rest.
 */
function timeOf(at: string): number {
  if (!USUAL_TIME.test(at)) return Date.parse(at);
  const year = twoDigits(at, 0) * 100 + twoDigits(at, 2);
  const digits = year * 1e6 + twoDigits(at, 5) * 1e4 + twoDigits(at, 8) * 100 + twoDigits(at, 11);
  if (digits !== lastHour.digits) lastHour = { digits, time: Date.parse(`${at.slice(0, 14)}00Z`) };
  const seconds = twoDigits(at, 14) * 60 + twoDigits(at, 17);
  return lastHour.time + seconds * 1000 + twoDigits(at, 20) * 10 + at.charCodeAt(22) - 0x30;
}

/** One readable line of the log. Its envelope is known up front; the rest is parsed only if someone asks. */
export class Line {
  /** Its place in the file, from 1. Equal to `seq` unless the log has accepted damage. */
  readonly number: number;
  readonly seq: number;
  readonly at: string;
  readonly type: string;
  readonly task: string | undefined;
  /** Without the newline. Part of a larger buffer, so do not keep it. */
  readonly bytes: Buffer;
  readonly prev: string | undefined;
  /** JSON with all of the line that the state depends on. It is `bytes`, unless the writer had something shorter. */
  outline: Buffer;
  private parsed: LogEvent | undefined;

  constructor(
    number: number,
    seq: number,
    at: string,
    type: string,
    task: string | undefined,
    bytes: Buffer,
    prev: string | undefined,
    parsed?: LogEvent,
  ) {
    this.number = number;
    this.seq = seq;
    this.at = at;
    this.type = type;
    this.task = task;
    this.bytes = bytes;
    this.outline = bytes;
    this.prev = prev;
    this.parsed = parsed;
  }

  /** Its `at` in milliseconds; NaN if that is no time. */
  get time(): number {
    return timeOf(this.at);
  }

  get event(): LogEvent {
    this.parsed ??= JSON.parse(this.bytes.toString()) as LogEvent;
    return this.parsed;
  }
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

/** Undefined unless the bytes are UTF-8 for a JSON object with a `seq` and a `type`. */
export function parseLine(number: number, bytes: Buffer): Line | undefined {
  if (!isUtf8(bytes)) return undefined;
  let event: LogEvent;
  try {
    event = JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
  if (!Number.isSafeInteger(event?.seq) || event.seq < 1 || typeof event.type !== 'string') return undefined;
  const task = typeof event.task === 'string' ? event.task : undefined;
  const prev = event.prev === undefined ? undefined : textOf(event.prev);
  return new Line(number, event.seq, textOf(event.at), event.type, task, bytes, prev, event);
}

const [BEFORE_SEQ, BEFORE_AT, BEFORE_TYPE, BEFORE_TASK] = ['{"seq":', ',"at":"', '","type":"', '","task":"'];
const AT_BYTES = 24;
/** A hash, and the `"}` that ends the line. */
const TAIL_BYTES = 66;

/**
 * The 64 characters that stand where the box writes the hash in `prev`. For speed, it looks only for the last letter of
 * that name and for the opening quote, and gives undefined without them.
 */
export function tailOf(bytes: Buffer): string | undefined {
  const start = bytes.length - TAIL_BYTES;
  return bytes[start - 4] === 0x76 && bytes[start - 1] === 0x22
    ? bytes.toString('latin1', start, start + 64)
    : undefined;
}

/**
 * Reads only the two ends of a line that begins as this box writes them, and takes the rest on trust. Its `prev` is
 * whatever stands where one would, so it is good only for comparing with the hash that it should be.
 */
export function skimLine(number: number, bytes: Buffer): Line | undefined {
  return skimUsual(number, bytes) ?? parseLine(number, bytes);
}

/** It works on the bytes, since a regular expression and its captures would add a tenth to a long replay. */
function skimUsual(number: number, bytes: Buffer): Line | undefined {
  const prev = tailOf(bytes);
  if (prev === undefined || !hasAt(bytes, 0, BEFORE_SEQ)) return undefined;
  let [seq, end] = [0, BEFORE_SEQ.length];
  for (let byte = bytes[end] ?? 0; byte >= 0x30 && byte <= 0x39; byte = bytes[++end] ?? 0) seq = seq * 10 + byte - 0x30;
  if (bytes[BEFORE_SEQ.length] === 0x30 || seq < 1 || seq >= 1e15 || !hasAt(bytes, end, BEFORE_AT)) return undefined;
  const atStart = end + BEFORE_AT.length;
  const atEnd = atStart + AT_BYTES;
  const type = nameAfter(bytes, atEnd, BEFORE_TYPE);
  const task = type && nameAfter(bytes, atEnd + BEFORE_TYPE.length + type.length, BEFORE_TASK);
  if (!type || !task) return undefined;
  const at = bytes.toString('latin1', atStart, atEnd);
  if (at.includes('"')) return undefined;
  return new Line(number, seq, at, type, task, bytes, prev);
}

/** What tells one box's log from another's, given the hash of its first line. */
export function logId(firstHash: string): string {
  return firstHash.slice(0, 16);
}
