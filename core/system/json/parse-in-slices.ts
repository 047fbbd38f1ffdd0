// Parses large JSON a slice at a time, so that the event loop is never held for long. A slice ends at a comma. It is
// made whole by closing the containers that are open there, and the next slice begins by opening them again.
import { Refusal } from '../../../shared/errors.ts';
import { SAFE_DIGITS } from '../../../shared/json/parse.ts';
import { KIB } from '../../../shared/limits.ts';
import { BACKSLASH, CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './skim.ts';

/** The digits after it are a fraction's, which nobody expects to be exact. */
const DOT = 0x2e;
const SLICE_BYTES = 16 * KIB;
/** Looking for the commas is far quicker than parsing. */
const SCAN_BYTES = 128 * KIB;

/** In a slice, stands for the name of a member that began in an earlier one. No sender can guess it. */
const SHARED = crypto.randomUUID();

export interface ParseOptions {
  /** The most objects, arrays and members of objects. These are what takes memory. */
  parts?: number;
  /** Is waited for once the parts are counted, and before any is built. */
  roomFor?(parts: number): Promise<void>;
  depth?: number;
  /** Is called if a number's whole part has more digits than a double is sure to keep. */
  onLongNumber?(): void;
  /** Parses one slice, in place of `JSON.parse`. */
  parse?(text: string): unknown;
  sliceBytes?: number;
}

/** For each container that is open at a comma, outermost first: where its current member's name starts, or -1 for an array. */
interface Cut {
  at: number;
  names: number[];
}

type Container = Record<string, unknown> | unknown[];

const breathe = (): Promise<void> => new Promise(setImmediate);

/** The index of the quote that closes the string opened at `open`, or the length. */
function closingQuote(json: Buffer, open: number): number {
  let at = open + 1;
  while (at < json.length && json[at] !== QUOTE) at += json[at] === BACKSLASH ? 2 : 1;
  return at;
}

/** A cut must have a value on both sides, or two valid slices could hide a stray comma. */
function isBetweenValues(json: Buffer, comma: number): boolean {
  const [before = 0, after = 0] = [json[comma - 1], json[comma + 1]];
  if (before <= 0x20 || before === OPEN_ARRAY || before === OPEN_OBJECT || before === COMMA) return false;
  return after > 0x20 && after !== CLOSE_ARRAY && after !== CLOSE_OBJECT;
}

async function findCuts(json: Buffer, options: ParseOptions): Promise<{ cuts: Cut[]; parts: number }> {
  const { parts: mostParts = Infinity, depth = Infinity, sliceBytes = SLICE_BYTES } = options;
  const cuts: Cut[] = [];
  const names: number[] = [];
  let [parts, lastString, nextCut, nextBreath] = [0, 0, sliceBytes, SCAN_BYTES];
  for (let at = 0, digits = 0; at < json.length; at++) {
    const byte = json[at] as number;
    digits = byte >= 0x30 && byte <= 0x39 ? digits + 1 : 0;
    if (byte === DOT) digits = Number.NEGATIVE_INFINITY;
    if (digits === SAFE_DIGITS + 1) options.onLongNumber?.();
    if (byte === QUOTE) {
      lastString = at;
      at = closingQuote(json, at);
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      parts++;
      if (names.push(byte === OPEN_ARRAY ? -1 : 0) > depth) throw new SyntaxError('The JSON is nested too deep.');
    } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      names.pop();
    } else if (byte === COLON && (names.at(-1) ?? -1) >= 0) {
      parts++;
      names[names.length - 1] = lastString;
    } else if (byte === COMMA && at >= nextCut && names.length > 0 && isBetweenValues(json, at)) {
      cuts.push({ at, names: [...names] });
      nextCut = at + sliceBytes;
    }
    if (parts > mostParts) {
      const most = mostParts.toLocaleString('en');
      throw new Refusal('too_large', `The input has more than ${most} objects, arrays and members of objects.`);
    }
    if (at < nextBreath) continue;
    nextBreath = at + SCAN_BYTES;
    await breathe();
  }
  return { cuts, parts };
}

/** Moves a slice into the value so far. `path` leads to the innermost container that both share; -1 is an array's end. */
function join(whole: Container, slice: Container, [step, ...path]: (string | -1)[]): void {
  if (Array.isArray(whole) && Array.isArray(slice)) {
    if (step !== undefined) join(whole.at(-1) as Container, slice.shift() as Container, path);
    for (const item of slice) whole.push(item);
    return;
  }
  for (const [name, value] of Object.entries(slice)) {
    if (name === SHARED)
      join((whole as Record<string, Container>)[step as string] as Container, value as Container, path);
    // An assignment would take a member named __proto__ for the object's prototype.
    else Object.defineProperty(whole, name, { value, writable: true, enumerable: true, configurable: true });
  }
}

/** As `JSON.parse`. Rejects with a SyntaxError, or with a Refusal before anything is built if there are too many parts. */
export async function parseInSlices(json: Buffer, options: ParseOptions = {}): Promise<unknown> {
  const { cuts, parts } = await findCuts(json, options);
  await options.roomFor?.(parts);
  // Remembered, or a long name would be decoded again for every slice below it.
  const decoded = new Map<number, string>();
  const nameAt = (at: number): string => {
    if (!decoded.has(at)) decoded.set(at, JSON.parse(json.toString('utf8', at, closingQuote(json, at) + 1)));
    return decoded.get(at) as string;
  };
  let whole: unknown;
  let previous: Cut | undefined;
  for (const cut of [...cuts, { at: json.length, names: [] }]) {
    const open = previous?.names ?? [];
    const opening = open.map((name, level) => (name < 0 ? '[' : level < open.length - 1 ? `{"${SHARED}":` : '{'));
    const closing = cut.names.map((name) => (name < 0 ? ']' : '}')).reverse();
    const text = json.toString('utf8', previous ? previous.at + 1 : 0, cut.at);
    const slice = (options.parse ?? JSON.parse)(opening.join('') + text + closing.join(''));
    if (previous) {
      join(
        whole as Container,
        slice,
        open.slice(0, -1).map((name) => (name < 0 ? -1 : nameAt(name))),
      );
    } else {
      whole = slice;
    }
    previous = cut;
    if (cut.at < json.length) await breathe();
  }
  return whole;
}
