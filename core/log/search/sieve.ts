import { escapeRegExp, formsOf } from '../../../shared/match.ts';
import { hashGram, maskOf, type Spelled, type Step, stepsOf } from './grams.ts';
import { hasGram } from './sketches.ts';
import { spellingsOf } from './spellings.ts';

const NEWLINE = 0x0a;

const shortest = (text: Spelled): number =>
  text.reduce((sum, spellings) => sum + Math.min(...spellings.map(({ length }) => length)), 0);

/** Plain loops, since a search calls this for every sketch of the log. */
function hasSpelling(bits: Buffer, path: Step[][]): boolean {
  const isReached = [true];
  for (const steps of path) {
    let goesOn = false;
    for (const { before, after, grams } of steps) {
      let isOpen = isReached[before] === true;
      for (let at = 0; isOpen && at < grams.length; at++) isOpen = hasGram(bits, grams[at] as number);
      if (isOpen) goesOn = isReached[after] = true;
    }
    if (!goesOn) return false;
  }
  return true;
}

/**
 * Finds the stored lines that may hold a text, without parsing any. It misses none. It looks at a few bytes only once
 * in each stretch that is as long as the text, since any match must cover one of those places.
 */
export class Sieve {
  readonly shortestBytes: number;
  private readonly pattern: RegExp;
  private readonly table = new Uint8Array(2 ** 16);
  private readonly paths: Step[][][];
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
    this.mask = maskOf(gramBytes);
    this.stride = this.shortestBytes - gramBytes + 1;
    for (const { grams } of forms.flatMap((form) => stepsOf(form, gramBytes).flat())) {
      for (const gram of grams) this.table[gram] = 1;
    }
    this.paths = forms.map((form) => stepsOf(form, 4));
  }

  /** Whether a sketch has all the grams of some spelling. */
  fits(bits: Buffer): boolean {
    return this.paths.some((path) => hasSpelling(bits, path));
  }

  mayHold(line: Buffer): boolean {
    return this.pattern.test(line.toString('latin1'));
  }

  /** Where the lines that may hold it start and end, in a run of whole lines. */
  *candidates(run: Buffer): Generator<[start: number, end: number]> {
    const view = new DataView(run.buffer, run.byteOffset, run.length);
    for (let from = 0; from < run.length; ) {
      // `nextGram` reads four bytes at a time and so misses the run's end. The last line is therefore always tested.
      const at = Math.min(this.nextGram(view, from), run.length - 1);
      const start = at === 0 ? 0 : run.lastIndexOf(NEWLINE, at - 1) + 1;
      const end = run.indexOf(NEWLINE, at);
      if (this.mayHold(run.subarray(start, end))) yield [start, end];
      from = end + 1;
    }
  }

  private nextGram(view: DataView, from: number): number {
    const { table, stride, mask } = this;
    const last = view.byteLength - 4;
    let at = from;
    while (at <= last && table[hashGram(view.getInt32(at, true), mask)] === 0) at += stride;
    return at;
  }
}
