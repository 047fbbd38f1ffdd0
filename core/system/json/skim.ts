// Walks JSON without building it. Ten megabytes of `{}` take JSON.parse a second and 200 MB, and take this neither.

export const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
export const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** Past this, it pays to read a string four bytes at a time. */
const SHORT_STRING_BYTES = 64;
const SHORT_ESCAPES = Buffer.from('"\\/bfnrt');
const [TRUE, FALSE, NULL] = [Buffer.from('true'), Buffer.from('false'), Buffer.from('null')];

function fail(at: number): never {
  throw new SyntaxError(`The JSON is not valid at byte ${at}.`);
}

const isDigit = (byte = 0): boolean => byte >= 0x30 && byte <= 0x39;
const isHex = (byte = 0): boolean => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);

function afterSpace(json: Buffer, from: number): number {
  let at = from;
  while (json[at] === 0x20 || json[at] === 0x09 || json[at] === 0x0d) at++;
  return at;
}

/**
 * Whether any of a word's four bytes is a quote, a backslash or a control character. Each subtraction sets the top bit
 * of one such kind of byte, and `~word` rules out the bytes that had it set before.
 */
const hasSpecialByte = (word: number): boolean =>
  ((((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020)) &
    ~word &
    0x80808080) !==
  0;

function afterString(json: Buffer, start: number): number {
  if (json[start] !== QUOTE) fail(start);
  let words: DataView | undefined;
  for (let at = start + 1; at < json.length; at++) {
    if (at - start > SHORT_STRING_BYTES) {
      words ??= new DataView(json.buffer, json.byteOffset, json.length);
      while (at + 4 < json.length && !hasSpecialByte(words.getInt32(at, true))) at += 4;
    }
    const byte = json[at] as number;
    if (byte === QUOTE) return at + 1;
    if (byte < 0x20) fail(at);
    if (byte !== BACKSLASH) continue;
    const escaped = json[++at] ?? 0;
    if (escaped === 0x75) {
      for (const end = at + 4; at < end; ) if (!isHex(json[++at])) fail(at);
    } else if (escaped !== 0x6e && escaped !== QUOTE && escaped !== BACKSLASH && !SHORT_ESCAPES.includes(escaped))
      fail(at);
  }
  return fail(json.length);
}

function afterDigits(json: Buffer, start: number): number {
  let at = start;
  while (isDigit(json[at])) at++;
  return at > start ? at : fail(at);
}

function afterScalar(json: Buffer, start: number): number {
  const first = json[start];
  if (first === QUOTE) return afterString(json, start);
  if ((first ?? 0) > 0x39) {
    const word = first === 0x74 ? TRUE : first === 0x66 ? FALSE : NULL;
    for (let at = 0; at < word.length; at++) if (json[start + at] !== word[at]) fail(start + at);
    return start + word.length;
  }
  let at = first === 0x2d ? start + 1 : start;
  at = json[at] === 0x30 ? at + 1 : afterDigits(json, at);
  if (json[at] === 0x2e) at = afterDigits(json, at + 1);
  if (json[at] !== 0x65 && json[at] !== 0x45) return at;
  return afterDigits(json, json[at + 1] === 0x2b || json[at + 1] === 0x2d ? at + 2 : at + 1);
}

function afterColon(json: Buffer, nameEnd: number): number {
  const at = afterSpace(json, nameEnd);
  return json[at] === COLON ? afterSpace(json, at + 1) : fail(at);
}

function afterValue(json: Buffer, start: number, maxDepth: number): number {
  /** The bracket that closes each container around `at`. */
  const closers: number[] = [];
  let at = start;
  for (;;) {
    const first = json[at];
    if (first === OPEN_ARRAY || first === OPEN_OBJECT) {
      if (closers.length >= maxDepth) fail(at);
      at = afterSpace(json, at + 1);
      // In ASCII, each closing bracket stands two places after its opening one.
      if (json[at] !== first + 2) {
        closers.push(first + 2);
        if (first === OPEN_OBJECT) at = afterColon(json, afterString(json, at));
        continue;
      }
      at++;
    } else {
      at = afterScalar(json, at);
    }
    for (; closers.length > 0; closers.pop(), at++) {
      at = afterSpace(json, at);
      if (json[at] !== closers[closers.length - 1]) break;
    }
    if (closers.length === 0) return at;
    if (json[at] !== COMMA) fail(at);
    at = afterSpace(json, at + 1);
    if (closers[closers.length - 1] === CLOSE_OBJECT) at = afterColon(json, afterString(json, at));
  }
}

/**
 * Visits each of the members `"name":value,…` that begin at `start`, and returns where they end. A name is given as it
 * is spelled, escapes and all. Throws a SyntaxError at whatever is not JSON, or is nested deeper than `maxDepth`.
 */
export function skimMembers(
  json: Buffer,
  start: number,
  maxDepth: number,
  visit: (name: string, valueStart: number, valueEnd: number) => void,
): number {
  for (let at = afterSpace(json, start); ; at = afterSpace(json, at + 1)) {
    const nameEnd = afterString(json, at);
    const valueStart = afterColon(json, nameEnd);
    const valueEnd = afterValue(json, valueStart, maxDepth);
    visit(json.toString('latin1', at + 1, nameEnd - 1), valueStart, valueEnd);
    at = afterSpace(json, valueEnd);
    if (json[at] !== COMMA) return at;
  }
}

/** The JSON of each of these members of an object. Any other value has no members. */
export function pickMembers<Name extends string>(json: Buffer, names: readonly Name[]): Partial<Record<Name, Buffer>> {
  const picked: Partial<Record<Name, Buffer>> = {};
  const start = afterSpace(json, 0);
  if (json[start] !== OPEN_OBJECT || json[afterSpace(json, start + 1)] === CLOSE_OBJECT) return picked;
  skimMembers(json, start + 1, Number.POSITIVE_INFINITY, (name, from, to) => {
    if (names.includes(name as Name)) picked[name as Name] = json.subarray(from, to);
  });
  return picked;
}

/** Skimming more than this takes the event loop over a millisecond, and belongs on a thread. */
export const SKIM_ON_LOOP_BYTES = 96 * 1024;

/** Up to this size, parsing it all is quicker than picking. */
export const SMALL_JSON_BYTES = 8 * 1024;

/** The values of these members of an object, and maybe of others too. The rest of a large object is never built. */
export function parseMembers<T>(json: Buffer, names: readonly (keyof T & string)[]): Partial<T> {
  if (json.length <= SMALL_JSON_BYTES) return JSON.parse(json.toString()) ?? {};
  const picked = Object.entries(pickMembers(json, names));
  return Object.fromEntries(picked.map(([name, value]) => [name, JSON.parse(String(value))])) as Partial<T>;
}
