import { Automaton } from './automaton.ts';
import { addSpan, type Span } from './spans.ts';

/** A string to look for, of at least 4 UTF-16 units. With `anyCase` it must be ASCII in lower case. */
export interface Needle {
  text: string;
  anyCase: boolean;
}

const GRAM = 4;
/** One bit of a table entry for each gram of a window. */
const MOST_GRAMS = 16;
const MOST_TABLE_BITS = 20;
/** How many windows of a needle are tried for one that is free. */
const ANCHOR_TRIES = 24;

/** Comparing is counted in characters. Each character of a text earns this many, and each comparison costs a few more. */
const EARNED_CHARS = 32;
const COMPARISON_CHARS = 64;
/** About what the automata take to build, for each character of the needles. */
const BUILDING_CHARS = 64;

/** Blind to letter case, so that one table serves exact and any-case needles. */
function gramAt(text: string, at: number): number {
  const packed =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 8) ^
    (text.charCodeAt(at + 2) << 16) ^
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(packed | 0x20202020, 0x9e3779b1);
}

const lowerCase = (unit: number): number => (unit >= 0x41 && unit <= 0x5a ? unit | 0x20 : unit);

/**
 * Finds many needles in one pass, at a cost that barely depends on how many there are.
 * Each needle is filed under a window of its text, as long as the shortest needle allows. A window holds `stride`
 * overlapping grams, so looking at every stride-th gram of a text lands inside each occurrence.
 *
 * A text that is made of such windows would have long needles compared at every character. Once comparing has cost
 * more than the texts have earned, automata finish the job. They find the same, so a task learns nothing from it.
 */
export class Matcher {
  /** The length of the longest needle. */
  longest = 0;
  private readonly isCredential: boolean;
  private readonly needles: Needle[] = [];
  private stride = MOST_GRAMS;
  /** By a gram's hash: one bit for each position at which it stands in some needle's window. */
  private offsets = new Uint16Array(0);
  private shift = 32;
  /** A hash table of lists of needles, by window. Needles are numbered from 1, and 0 ends a list. */
  private firsts = new Int32Array(0);
  /** By needle, three numbers: where its window starts, that window's hash, and the next needle of its list. */
  private filed = new Int32Array(0);
  private listShift = 32;
  private credit = 0;
  private mostCredit = 0;
  private automata: { exact: Automaton; anyCase: Automaton } | undefined;

  /** `isCredential` marks the spans that it finds. */
  constructor(isCredential = false) {
    this.isCredential = isCredential;
  }

  /** Takes time for the new needles only, unless the table has to grow or the windows to shrink. */
  add(needles: Needle[]): void {
    let done = this.needles.length;
    let { stride } = this;
    for (const needle of needles) {
      const { length } = needle.text;
      this.needles.push(needle);
      if (length - GRAM + 1 < stride) stride = length - GRAM + 1;
      if (length > this.longest) this.longest = length;
      this.mostCredit += length * BUILDING_CHARS;
    }
    this.automata = undefined;
    this.credit = this.mostCredit;
    const count = this.needles.length;
    if (stride !== this.stride || 2 * count >= this.firsts.length) {
      const listBits = 32 - Math.clz32(4 * count + 1);
      const bits = Math.min(MOST_TABLE_BITS, Math.max(12, Math.ceil(Math.log2(count * stride * 16))));
      this.stride = stride;
      this.shift = 32 - bits;
      this.listShift = 32 - listBits;
      this.offsets = new Uint16Array(1 << bits);
      this.firsts = new Int32Array(1 << listBits);
      this.filed = new Int32Array(3 << (listBits - 1));
      done = 0;
    }
    while (done < count) this.file(++done);
  }

  /** Adds spans that cover every occurrence to `found`, in no set order. */
  find(text: string, found: Span[]): void {
    if (this.longest === 0) return;
    const { offsets, shift, stride } = this;
    this.credit = Math.min(this.credit, this.mostCredit) + text.length * EARNED_CHARS;
    for (let at = stride - 1, last = text.length - GRAM; at <= last; at += stride) {
      let candidates = offsets[gramAt(text, at) >>> shift] as number;
      while (candidates !== 0) {
        const offset = 31 - Math.clz32(candidates);
        candidates ^= 1 << offset;
        if (at - offset + stride - 1 > last || this.confirm(text, at - offset, found)) continue;
        this.findByAutomata(text, found);
        return;
      }
    }
  }

  private file(number: number): void {
    const { text } = this.needles[number - 1] as Needle;
    const { stride, offsets, shift, firsts, listShift, filed } = this;
    // Keys of one service share a prefix. Filing each under a window of its own keeps the lists short.
    let anchor = text.length - (stride + GRAM - 1);
    let window = this.windowAt(text, anchor);
    const lowest = Math.max(0, anchor - ANCHOR_TRIES);
    while (anchor > lowest && firsts[window >>> listShift] !== 0) window = this.windowAt(text, --anchor);
    filed[3 * number] = anchor;
    filed[3 * number + 1] = window;
    filed[3 * number + 2] = firsts[window >>> listShift] as number;
    firsts[window >>> listShift] = number;
    for (let offset = 0; offset < stride; offset++) {
      const slot = gramAt(text, anchor + offset) >>> shift;
      offsets[slot] = (offsets[slot] as number) | (1 << offset);
    }
  }

  /** A hash of the window's first and last gram. */
  private windowAt(text: string, at: number): number {
    return gramAt(text, at) ^ Math.imul(gramAt(text, at + this.stride - 1), 0x85ebca6b);
  }

  /** Compares the needles that are filed under this window. Returns false if the credit ran out first. */
  private confirm(text: string, at: number, found: Span[]): boolean {
    const { filed } = this;
    const window = this.windowAt(text, at);
    for (
      let each = this.firsts[window >>> this.listShift] as number;
      each !== 0;
      each = filed[3 * each + 2] as number
    ) {
      const needle = this.needles[each - 1] as Needle;
      const start = at - (filed[3 * each] as number);
      const end = start + needle.text.length;
      const fits = filed[3 * each + 1] === window && start >= 0 && end <= text.length;
      const cost = COMPARISON_CHARS + (fits ? needle.text.length : 0);
      if (cost > this.credit) return false;
      this.credit -= cost;
      if (!fits) continue;
      const seen = text.slice(start, end);
      if ((needle.anyCase ? seen.toLowerCase() : seen) === needle.text) addSpan(found, start, end, this.isCredential);
    }
    return true;
  }

  private findByAutomata(text: string, found: Span[]): void {
    const of = (anyCase: boolean) => new Automaton(this.needles.flatMap((n) => (n.anyCase === anyCase ? n.text : [])));
    this.automata ??= { exact: of(false), anyCase: of(true) };
    const report = (start: number, end: number): void => addSpan(found, start, end, this.isCredential);
    this.automata.exact.find(text, report);
    this.automata.anyCase.find(text, report, lowerCase);
  }
}
