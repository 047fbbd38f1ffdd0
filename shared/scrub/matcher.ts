import { Automaton } from './automaton.ts';
import { addSpan, type Span } from './spans.ts';

/** A string to look for, of at least 4 UTF-16 units. With `anyCase` it must be ASCII in lower case. */
export interface Needle {
  text: string;
  anyCase: boolean;
}

interface Filed extends Needle {
  /** Where in `text` the window that it is filed under starts. */
  anchor: number;
  /** The next needle under the same window. */
  next: Filed | undefined;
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
  private readonly needles: Filed[] = [];
  private stride = MOST_GRAMS;
  /** By a gram's hash: one bit for each position at which it stands in some needle's window. */
  private offsets = new Uint16Array(0);
  private shift = 32;
  private readonly windows = new Map<number, Filed>();
  private credit = 0;
  private mostCredit = 0;
  private automata: { exact: Automaton; anyCase: Automaton } | undefined;

  /** `isCredential` marks the spans that it finds. */
  constructor(isCredential = false) {
    this.isCredential = isCredential;
  }

  /** Takes time for the new needles only, unless the table has to grow or the windows to shrink. */
  add(needles: Needle[]): void {
    let filed = this.needles.length;
    let { stride } = this;
    for (const { text, anyCase } of needles) {
      this.needles.push({ text, anyCase, anchor: 0, next: undefined });
      stride = Math.min(stride, text.length - GRAM + 1);
      this.longest = Math.max(this.longest, text.length);
      this.mostCredit += text.length * BUILDING_CHARS;
      this.automata = undefined;
    }
    this.credit = this.mostCredit;
    const bits = Math.min(MOST_TABLE_BITS, Math.max(12, Math.ceil(Math.log2(this.needles.length * stride * 16))));
    if (stride !== this.stride || 32 - bits !== this.shift) {
      this.stride = stride;
      this.shift = 32 - bits;
      this.offsets = new Uint16Array(1 << bits);
      this.windows.clear();
      filed = 0;
    }
    for (; filed < this.needles.length; filed++) this.file(this.needles[filed] as Filed);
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

  private file(needle: Filed): void {
    const { text } = needle;
    const { stride, offsets, shift, windows } = this;
    // Keys of one service share a prefix. Filing each under a window of its own keeps the lists short.
    let anchor = text.length - (stride + GRAM - 1);
    let window = this.windowAt(text, anchor);
    const lowest = Math.max(0, anchor - ANCHOR_TRIES);
    while (anchor > lowest && windows.has(window)) window = this.windowAt(text, --anchor);
    needle.anchor = anchor;
    needle.next = windows.get(window);
    windows.set(window, needle);
    for (let offset = 0; offset < stride; offset++) {
      const slot = gramAt(text, anchor + offset) >>> shift;
      offsets[slot] = (offsets[slot] as number) | (1 << offset);
    }
  }

  /** A hash of the window's first and last gram. */
  private windowAt(text: string, at: number): number {
    return (gramAt(text, at) ^ Math.imul(gramAt(text, at + this.stride - 1), 0x85ebca6b)) >> 2;
  }

  /** Compares the needles that are filed under this window. Returns false if the credit ran out first. */
  private confirm(text: string, window: number, found: Span[]): boolean {
    for (let needle = this.windows.get(this.windowAt(text, window)); needle; needle = needle.next) {
      const start = window - needle.anchor;
      const end = start + needle.text.length;
      const fits = start >= 0 && end <= text.length;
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
