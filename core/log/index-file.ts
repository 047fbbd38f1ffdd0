import { randomInt } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type DiskFile, writeAll } from '../system/disk.ts';

/** Where one line stands in the log, and what it is. */
export interface Place {
  number: number;
  offset: number;
  /** Without the newline. */
  length: number;
  /** The highest `seq` up to this line, so that it rises even through damage. */
  seq: number;
  /** Its `at` in milliseconds; NaN if it has none that can be read. */
  time: number;
  /** The number of the same task's line before this one, or 0. */
  earlier: number;
  /** The code of its event type; 0 for a line that cannot be read. */
  type: number;
}

/** A record failed its checksum. */
export class IndexDamaged extends Error {}

/** As 32-bit words: offset, seq and time (a double each), length, earlier, type, checksum. */
const WORDS = 10;
const RECORD_BYTES = WORDS * 4;
const PAGE_RECORDS = 128;
const PAGE_BYTES = PAGE_RECORDS * RECORD_BYTES;
const CACHED_PAGES = 400;
/** New pages are written this many at a time. */
const WRITE_PAGES = 32;

/** Above every line's number, so that a record of zeros never has the right checksum. */
export const newSalt = (): number => randomInt(2 ** 31, 2 ** 32);

class Page {
  readonly words = new Uint32Array(PAGE_RECORDS * WORDS);
  readonly doubles = new Float64Array(this.words.buffer);
  readonly bytes = Buffer.from(this.words.buffer);
}

/** A file of one fixed-size record for each line of the log. It is never trusted: every record has a checksum. */
export class IndexFile {
  count: number;
  private readonly file: DiskFile;
  /** Ties the records to the snapshot that names the same salt. */
  private readonly salt: number;
  private readonly cache = new LRUCache<number, Page>({ max: CACHED_PAGES });
  /** The pages from `firstFresh` on, which the file does not hold in full yet. */
  private fresh: Page[] = [];
  private firstFresh: number;

  constructor(file: DiskFile, salt: number, count: number) {
    this.file = file;
    this.salt = salt;
    this.count = count;
    this.firstFresh = Math.floor(count / PAGE_RECORDS);
    if (count % PAGE_RECORDS > 0) this.fresh.push(this.load(this.firstFresh));
  }

  add(offset: number, length: number, seq: number, time: number, earlier: number, type: number): void {
    const slot = this.count % PAGE_RECORDS;
    if (slot === 0) {
      if (this.fresh.length > 0 && this.fresh.length % WRITE_PAGES === 0) this.flush();
      this.fresh.push(new Page());
    }
    const { words, doubles } = this.fresh[this.fresh.length - 1] as Page;
    const at = slot * WORDS;
    doubles[at / 2] = offset;
    doubles[at / 2 + 1] = seq;
    doubles[at / 2 + 2] = time;
    words[at + 6] = length;
    words[at + 7] = earlier;
    words[at + 8] = type;
    words[at + 9] = this.checksum(words, at, ++this.count);
  }

  /** Throws IndexDamaged. */
  get(number: number): Place {
    const { words, doubles } = this.page(Math.floor((number - 1) / PAGE_RECORDS));
    const at = ((number - 1) % PAGE_RECORDS) * WORDS;
    if (words[at + 9] !== this.checksum(words, at, number)) throw new IndexDamaged(`record ${number} is damaged`);
    return {
      number,
      offset: doubles[at / 2] as number,
      seq: doubles[at / 2 + 1] as number,
      time: doubles[at / 2 + 2] as number,
      length: words[at + 6] as number,
      earlier: words[at + 7] as number,
      type: words[at + 8] as number,
    };
  }

  /** Returns whether the file now holds every record. If not, as on a full disk, they stay in memory. */
  flush(): boolean {
    try {
      for (let first = 0; first < this.fresh.length; first += WRITE_PAGES) {
        const pages = this.fresh.slice(first, first + WRITE_PAGES).map((page) => page.bytes);
        writeAll(this.file, Buffer.concat(pages), (this.firstFresh + first) * PAGE_BYTES);
      }
    } catch {
      return false;
    }
    this.fresh = this.count % PAGE_RECORDS > 0 ? this.fresh.slice(-1) : [];
    this.firstFresh = Math.floor(this.count / PAGE_RECORDS);
    return true;
  }

  private page(index: number): Page {
    if (index >= this.firstFresh) return this.fresh[index - this.firstFresh] as Page;
    let page = this.cache.get(index);
    if (!page) {
      page = this.load(index);
      this.cache.set(index, page);
    }
    return page;
  }

  private load(index: number): Page {
    const page = new Page();
    try {
      this.file.read(page.bytes, index * PAGE_BYTES);
    } catch {
      // Left empty, its records fail their checksums like any other damage.
    }
    return page;
  }

  private checksum(words: Uint32Array, at: number, number: number): number {
    let sum = this.salt ^ number;
    for (let word = 0; word < WORDS - 1; word++) {
      sum = Math.imul(sum ^ (words[at + word] as number), 0x9e3779b1);
      sum ^= sum >>> 15;
    }
    return sum >>> 0;
  }
}
