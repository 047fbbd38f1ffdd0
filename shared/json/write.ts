import { Refusal } from '../errors.ts';
import { JSON_DEPTH } from '../limits.ts';
import { bytesOf, isUtf8, maskedBase64 } from '../scrub/bytes.ts';
import { isAuthorization } from '../scrub/logins.ts';
import type { Scrubber } from '../scrub/scrubber.ts';
import { exactNumber } from './parse.ts';

/** The part of a scrubber that a writer uses. */
type Hider = Pick<Scrubber, 'scrub' | 'spans' | 'count'>;

/** Some line readers end a line at these, and `JSON.stringify` leaves them bare. */
const LINE_BREAKS = /[\u0085\u2028\u2029]/g;

/** A JSON string that strict parsers and line readers all take. */
export function quote(text: string): string {
  const json = JSON.stringify(text.toWellFormed());
  if (!text.includes('\u0085') && !text.includes('\u2028') && !text.includes('\u2029')) return json;
  return json.replace(LINE_BREAKS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** JSON that this writer has already produced, under the same secrets. */
export class WrittenJson {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** An object as JSON sees it: its bytes, what its `toJSON` gives, or else itself. */
export function resolved(value: object): unknown {
  if (Array.isArray(value)) return value;
  const isPlain = Object.getPrototypeOf(value) === Object.prototype;
  const bytes = isPlain ? undefined : bytesOf(value);
  return bytes ?? ('toJSON' in value && typeof value.toJSON === 'function' ? value.toJSON() : value);
}

export function checkDepth(depth: number): void {
  if (depth > JSON_DEPTH) throw new Refusal('bad_request', `The value is nested more than ${JSON_DEPTH} levels deep.`);
}

export const isLeftOut = (member: unknown): boolean => member === undefined || typeof member === 'function';

/** Whether a member holds an Authorization header: by its own name, or as the `value` beside a `name` or `key`. */
export function holdsHeader(object: Record<string, unknown>, key: string): boolean {
  return isAuthorization(key === 'value' ? (object.name ?? object.key) : key);
}

/** Writes any value as compact JSON, with the secrets in its strings, keys, numbers and bytes hidden. */
export class JsonWriter {
  private readonly scrubber: Hider;
  private readonly sortKeys: boolean;

  /** With `sortKeys`, values that differ only in the order of their keys come out alike. */
  constructor(scrubber: Hider, sortKeys = false) {
    this.scrubber = scrubber;
    this.sortKeys = sortKeys;
  }

  /** Throws a Refusal if the value is nested too deep, as one that holds itself is. */
  write(value: unknown, depth = 0, isHeader = false): string {
    switch (typeof value) {
      case 'string':
        return quote(this.scrubber.scrub(value, isHeader));
      case 'number':
        return Number.isFinite(value) ? this.number(String(value)) : 'null';
      case 'bigint':
        return this.number(String(value));
      case 'symbol':
        return this.exact(exactNumber(value));
      case 'boolean':
        return String(value);
      case 'object':
        return value === null ? 'null' : this.container(value, depth + 1, isHeader);
      default:
        return 'null';
    }
  }

  private number(text: string): string {
    const clean = this.scrubber.scrub(text);
    return clean === text ? text : quote(clean);
  }

  private exact(text: string | undefined): string {
    if (text === undefined) return 'null';
    // A reader sees 4.8213377e7 as 48213377, so both spellings must be clean.
    const plain = this.number(String(Number(text)));
    return plain.startsWith('"') ? plain : this.number(text);
  }

  private container(given: object, depth: number, isHeader: boolean): string {
    if (given instanceof WrittenJson) return given.text;
    checkDepth(depth);
    if (Array.isArray(given)) {
      const item = (each: unknown, at: number) =>
        this.write(each, depth, isHeader || (at > 0 && isAuthorization(given[at - 1])));
      return `[${Array.from(given, item).join(',')}]`;
    }
    const value = resolved(given);
    if (value === given) return this.object(given as Record<string, unknown>, depth);
    if (!Buffer.isBuffer(value)) return this.write(value, depth, isHeader);
    const { scrubber } = this;
    return quote(
      isUtf8(value) ? scrubber.scrub(value.toString(), isHeader) : scrubber.count(maskedBase64(value, scrubber)),
    );
  }

  private object(value: Record<string, unknown>, depth: number): string {
    const keys = Object.keys(value);
    if (this.sortKeys) keys.sort();
    let renamed: Map<string, number> | undefined;
    let members = '';
    for (const key of keys) {
      const member = value[key];
      if (isLeftOut(member)) continue;
      let name = this.scrubber.scrub(key).toWellFormed();
      if (name !== key) {
        renamed ??= new Map();
        name = unusedName(name, value, renamed);
      }
      members += `${members === '' ? '' : ','}${quote(name)}:${this.write(member, depth, holdsHeader(value, key))}`;
    }
    return `{${members}}`;
  }
}

/** Keys that scrubbing made alike are numbered, or a parser would keep only the last. */
export function unusedName(wanted: string, siblings: object, taken: Map<string, number>): string {
  let name = wanted;
  let count = taken.get(wanted) ?? 1;
  while (taken.has(name) || Object.hasOwn(siblings, name)) name = `${wanted} (${++count})`;
  taken.set(name, 1).set(wanted, count);
  return name;
}
