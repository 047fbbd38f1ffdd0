import { createHash } from 'node:crypto';
import {
  checkDepth,
  holdsHeader,
  isLeftOut,
  JsonWriter,
  quote,
  resolved,
  unusedName,
} from '../../shared/json/write.ts';
import { KIB, LARGE_BODY_BYTES, MIB } from '../../shared/limits.ts';
import { isUtf8 } from '../../shared/scrub/bytes.ts';
import { isAuthorization } from '../../shared/scrub/logins.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { wholeFrom } from '../../shared/truncate.ts';
import { inThread, inTurnIfLong, LONG_CHARS } from './in-thread.ts';

/** A value's scrubbed JSON, which is kept only if it is within the limit. */
export interface Written {
  json: Buffer | undefined;
  bytes: number;
  sha256: string;
  masks: number;
}

/** The most that is scrubbed in one turn of the event loop. A value counts as its characters and a few more. */
export const TURN_CHARS = 16 * KIB;
const VALUE_CHARS = 8;
/** What a thread gets of a long string at a time, besides the margins. */
const PART_CHARS = MIB;
/** Quoting is much quicker than scrubbing, so a turn does more of it. */
const QUOTED_CHARS = 4 * TURN_CHARS;

/** The first offset at or after `at` that splits no character, nor a group of base64. */
function boundary(source: string | Buffer, isText: boolean, at: number): number {
  if (at <= 0 || at >= source.length) return Math.max(0, Math.min(at, source.length));
  if (typeof source === 'string') return wholeFrom(source, at);
  if (!isText) return Math.min(source.length, Math.ceil(at / 3) * 3);
  return (source[at] as number) >> 6 === 2 ? boundary(source, isText, at + 1) : at;
}

/** Writes one value as JsonWriter does, but a little in each turn of the event loop, and long strings on a thread. */
export class LargeWriter {
  private readonly scrubber: Scrubber;
  private readonly writer: JsonWriter;
  private readonly limitBytes: number;
  private readonly hash = createHash('sha256');
  private chunks: Uint8Array[] = [];
  private pending = '';
  private turnChars = 0;
  private bytes = 0;
  private masks = 0;

  constructor(scrubber: Scrubber, limitBytes: number) {
    this.scrubber = scrubber;
    this.writer = new JsonWriter(scrubber);
    this.limitBytes = limitBytes;
  }

  /** Rejects with whatever JsonWriter would throw. */
  async write(value: unknown): Promise<Written> {
    await this.value(value, 0, false);
    this.flush();
    const { bytes, masks } = this;
    const json = bytes <= this.limitBytes ? Buffer.concat(this.chunks) : undefined;
    return { json, bytes, sha256: this.hash.digest('hex'), masks };
  }

  /** Returns a promise only if there is something to wait for, since a value may have millions of parts. */
  private value(value: unknown, depth: number, isHeader: boolean): Promise<void> | undefined {
    if (typeof value === 'object' && value !== null) return this.container(value, depth + 1, isHeader);
    if (typeof value === 'string' && value.length > TURN_CHARS) return this.long(value, isHeader);
    return this.short(value, typeof value === 'string' ? value.length : 0, isHeader);
  }

  private short(value: unknown, chars: number, isHeader: boolean): Promise<void> | undefined {
    this.pending += this.counted(() => this.writer.write(value, 0, isHeader));
    return this.spend(chars);
  }

  private counted(work: () => string): string {
    const { result, masks } = this.scrubber.counting(work);
    this.masks += masks;
    return result;
  }

  private spend(chars: number): Promise<void> | undefined {
    this.turnChars += chars + VALUE_CHARS;
    if (this.turnChars < TURN_CHARS) return undefined;
    this.turnChars = 0;
    this.flush();
    return new Promise(setImmediate);
  }

  private async container(given: object, depth: number, isHeader: boolean): Promise<void> {
    checkDepth(depth);
    await this.spend(0);
    if (Array.isArray(given)) return this.array(given, depth, isHeader);
    const value = resolved(given);
    if (Buffer.isBuffer(value)) {
      return value.length > TURN_CHARS ? this.long(value, isHeader) : this.short(value, value.length, isHeader);
    }
    return value === given ? this.object(given as Record<string, unknown>, depth) : this.value(value, depth, isHeader);
  }

  private async array(items: unknown[], depth: number, isHeader: boolean): Promise<void> {
    this.pending += '[';
    for (let at = 0; at < items.length; at++) {
      if (at > 0) this.pending += ',';
      const waiting = this.value(items[at], depth, isHeader || (at > 0 && isAuthorization(items[at - 1])));
      if (waiting) await waiting;
    }
    this.pending += ']';
  }

  private async object(object: Record<string, unknown>, depth: number): Promise<void> {
    let renamed: Map<string, number> | undefined;
    let separator = '';
    this.pending += '{';
    for (const key of Object.keys(object)) {
      const member = object[key];
      if (isLeftOut(member)) continue;
      const isLong = key.length > TURN_CHARS;
      let name = isLong ? await this.longKey(key) : this.counted(() => this.scrubber.scrub(key).toWellFormed());
      if (name !== key) {
        renamed ??= new Map();
        name = unusedName(name, object, renamed);
      }
      this.pending += `${separator}${quote(name)}:`;
      this.turnChars += key.length;
      separator = ',';
      const waiting = this.value(member, depth, holdsHeader(object, key));
      if (waiting) await waiting;
    }
    this.pending += '}';
  }

  private async longKey(key: string): Promise<string> {
    const part = await inTurnIfLong(key, () => inThread('scrubPart', this.scrubber.secrets, key, 0, key.length, false));
    this.masks += part?.masks ?? 0;
    return part?.text.toWellFormed() ?? key;
  }

  private async long(source: string | Buffer, isHeader: boolean): Promise<void> {
    const { secrets, longest } = this.scrubber;
    const isText = typeof source === 'string' || isUtf8(source);
    const near = (at: number): number => boundary(source, isText, at);
    const slice = (from: number, to: number): string | Uint8Array => {
      if (typeof source === 'string') return source.slice(from, to);
      return isText ? source.toString('utf8', from, to) : new Uint8Array(source.subarray(from, to));
    };
    // Where the margins alone make a part long, each part costs a process, so there are as few as can be.
    const partChars = PART_CHARS + 2 * longest > LONG_CHARS ? Math.max(LARGE_BODY_BYTES, longest) : PART_CHARS;
    this.pending += '"';
    for (let from = 0, to = 0; from < source.length; from = to) {
      to = near(from + partChars);
      // The margin would take the thread to the end anyway.
      if (to + longest >= source.length) to = source.length;
      // With these margins, a secret that crosses an end of the part is seen whole.
      const [start, end] = [near(from - longest), near(to + longest)];
      const around = slice(start, end);
      const [before, after] = [slice(start, from).length, slice(to, end).length];
      const part = await inTurnIfLong(around, () =>
        inThread('scrubPart', secrets, around, before, around.length - after, isHeader && from === 0),
      );
      this.masks += part?.masks ?? 0;
      await this.quoted(part?.text ?? (slice(from, to) as string));
    }
    this.pending += '"';
  }

  /** Writes scrubbed text as it stands inside a JSON string. */
  private async quoted(text: string): Promise<void> {
    for (let from = 0, to = 0; from < text.length; from = to) {
      to = boundary(text, true, from + QUOTED_CHARS);
      this.pending += quote(text.slice(from, to)).slice(1, -1);
      await this.spend(to - from);
    }
  }

  private flush(): void {
    const chunk = Buffer.from(this.pending);
    this.pending = '';
    this.hash.update(chunk);
    this.bytes += chunk.length;
    if (this.bytes <= this.limitBytes) this.chunks.push(chunk);
    else this.chunks = [];
  }
}
