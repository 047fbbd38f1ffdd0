import { escapeRegExp, formsOf } from '../../../shared/match.ts';
import { spellingsOf } from './spellings.ts';

const TABLE_BITS = 14;
/** Set in each byte, this makes an ASCII capital its small letter. */
const SMALL_LETTERS = 0x20202020;
const NEWLINE = 0x0a;

/** For each character of a text, its spellings. */
type Spelled = string[][];

/** Every run of `length` bytes that some spelling of the text has. */
function gramsOf(text: Spelled, length: number): Set<string> {
  const grams = new Set<string>();
  let tails = new Set(['']);
  for (const spellings of text) {
    const runs = [...tails].flatMap((tail) => spellings.map((spelling) => tail + spelling));
    for (const run of runs) for (let at = 0; at + length <= run.length; at++) grams.add(run.slice(at, at + length));
    tails = new Set(runs.map((run) => run.slice(Math.max(0, run.length - length + 1))));
  }
  return grams;
}

const shortest = (text: Spelled): number =>
  text.reduce((sum, spellings) => sum + Math.min(...spellings.map(({ length }) => length)), 0);

/**
 * Finds the stored lines that may hold a text, without parsing any. It misses none. It looks at a few bytes only once
 * in each stretch that is as long as the text, since any match must cover one of those places.
 */
export class Sieve {
  readonly shortestBytes: number;
  private readonly pattern: RegExp;
  private readonly table = new Uint8Array(2 ** TABLE_BITS);
  private readonly mask: number;
  private readonly stride: number;

  constructor(word: string) {
    const forms = formsOf(word).map((form) => [...form].map(spellingsOf));
    const sources = forms.map((form) =>
      form.map((spellings) => `(?:${spellings.map(escapeRegExp).join('|')})`).join(''),
    );
    this.pattern = new RegExp(sources.join('|'), 'i');
    this.shortestBytes = Math.min(...forms.map(shortest));
    const gramBytes = Math.min(4, Math.ceil(this.shortestBytes / 2));
    this.mask = -1 >>> (32 - 8 * gramBytes);
    this.stride = this.shortestBytes - gramBytes + 1;
    for (const gram of forms.flatMap((form) => [...gramsOf(form, gramBytes)])) {
      this.table[slotOf(Buffer.from(gram.padEnd(4), 'latin1').readInt32LE(), this.mask)] = 1;
    }
  }

  mayHold(line: Buffer): boolean {
    return this.pattern.test(line.toString('latin1'));
  }

  /** Where the lines that may hold it start and end, in a run of whole lines. */
  *candidates(run: Buffer): Generator<[start: number, end: number]> {
    const view = new DataView(run.buffer, run.byteOffset, run.length);
    for (let from = 0; from < run.length; ) {
      // The last bytes of the run cannot be looked at in that way, so its last line always gets the closer look.
      const at = Math.min(this.nextGram(view, from), run.length - 1);
      const start = at === 0 ? 0 : run.lastIndexOf(NEWLINE, at - 1) + 1;
      const end = run.indexOf(NEWLINE, at);
      if (this.mayHold(run.subarray(start, end))) yield [start, end];
      from = end + 1;
    }
  }

  private nextGram(view: DataView, from: number): number {
    const { table, stride } = this;
    const [mask, last] = [this.mask | 0, view.byteLength - 4];
    let at = from;
    while (at <= last && table[slotOf(view.getInt32(at, true), mask)] === 0) at += stride;
    return at;
  }
}

function slotOf(bytes: number, mask: number): number {
  return Math.imul((bytes | SMALL_LETTERS) & mask, 0x9e3779b1) >>> (32 - TABLE_BITS);
}
