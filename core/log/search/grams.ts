// A gram is a run of up to four stored bytes, with no regard to the case of ASCII letters.

/** Set in each byte, this makes an ASCII capital its small letter. */
const SMALL_LETTERS = 0x20202020;

/** For each character of a text, its spellings. Each is a string of bytes, one to a character. */
export type Spelled = string[][];

/** One spelling of one character, after one of the ways in which the bytes before it can end. */
export interface Step {
  /** Each way has a number of its own within the whole text. That of the text's start is 0. */
  before: number;
  after: number;
  /** The grams that end within this spelling. */
  grams: number[];
}

/** A number of 16 bits, for a gram whose bytes are given in little-endian order. */
export function hashGram(bytes: number, mask = -1): number {
  return Math.imul((bytes | SMALL_LETTERS) & mask, 0x9e3779b1) >>> 16;
}

export const maskOf = (gramBytes: number): number => (-1 >>> (32 - 8 * gramBytes)) | 0;

/** For each character, its steps. A path through them, with each `before` the `after` of the last, is a spelling. */
export function stepsOf(text: Spelled, gramBytes: number): Step[][] {
  let endings = new Map([['', 0]]);
  let numbered = 0;
  return text.map((spellings) => {
    const next = new Map<string, number>();
    const steps = [...endings].flatMap(([ending, before]) =>
      spellings.map((spelling): Step => {
        const run = ending + spelling;
        const bytes = Buffer.from(`${run}    `, 'latin1');
        const count = Math.max(0, run.length - gramBytes + 1);
        const grams = Array.from({ length: count }, (_, at) => hashGram(bytes.readInt32LE(at), maskOf(gramBytes)));
        const after = next.get(run.slice(count)) ?? ++numbered;
        next.set(run.slice(count), after);
        return { before, after, grams };
      }),
    );
    endings = next;
    return steps;
  });
}
