import { randomInt } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { KeyTable, type SavedKeyTable } from './key-table.ts';

export interface ShelfRules<Value> {
  /** Whether it is still changing, which keeps its page from being packed. */
  isBusy?(value: Value): boolean;
  /** Words by which values can be counted and found without unpacking the others. */
  labelsOf?(value: Value): string[];
}

interface PackedPage {
  packed: Buffer;
  labels: Map<string, number>;
}

/** An open page is the list of its keys. */
type ShelfPage = string[] | PackedPage;

export interface SavedShelf<Value> {
  pages: ShelfPage[];
  open: Map<string, Value>;
  table: SavedKeyTable;
}

const PAGE_VALUES = 64;
const UNPACKED_PAGES = 16;

/**
 * A map, in the order of insertion, for records that pile up for years and are seldom used again. `tidy` compresses
 * them a page at a time, so that they cost a few bytes each in memory, and next to no time in a snapshot.
 */
export class Shelf<Value extends object> {
  private readonly rules: ShelfRules<Value>;
  private readonly pages: ShelfPage[];
  /** The values of all open pages. */
  private readonly open: Map<string, Value>;
  private readonly table: KeyTable;
  private readonly unpacked = new LRUCache<PackedPage, Map<string, Value>>({ max: UNPACKED_PAGES });
  /** What `get` has handed out. While anyone holds one of these, it stays the object that `edit` changes. */
  private readonly lent = new Map<string, WeakRef<Value>>();

  constructor(rules: ShelfRules<Value>, saved?: SavedShelf<Value>) {
    this.rules = rules;
    this.pages = saved?.pages ?? [];
    this.open = saved?.open ?? new Map();
    this.table = new KeyTable(saved?.table ?? { seed: randomInt(2 ** 32), size: 0, slots: new Uint32Array(64) });
  }

  get size(): number {
    return this.table.size;
  }

  has(key: string): boolean {
    return this.peek(key) !== undefined;
  }

  /** For a value that is read at once. A later change may not show in the object that it gives. */
  peek(key: string): Value | undefined {
    const open = this.open.get(key);
    if (open) return open;
    const index = this.packedPageOf(key);
    return index === undefined ? undefined : this.unpack(this.pages[index] as PackedPage).get(key);
  }

  /** For a value that the caller keeps. Later changes show in the object that it gives. */
  get(key: string): Value | undefined {
    const lent = this.lent.get(key)?.deref();
    if (lent) return lent;
    const value = this.peek(key);
    if (value) this.lent.set(key, new WeakRef(value));
    return value;
  }

  /** For a value that is to be changed. The change must be made before the next `tidy`, which may pack it. */
  edit(key: string): Value | undefined {
    const open = this.open.get(key);
    const index = open ? undefined : this.packedPageOf(key);
    if (index === undefined) return open;
    const values = this.unpack(this.pages[index] as PackedPage);
    for (const [each, value] of values) this.open.set(each, this.lent.get(each)?.deref() ?? value);
    this.pages[index] = [...values.keys()];
    return this.open.get(key);
  }

  /** The key must be new. */
  add(key: string, value: Value): Value {
    if (this.size % PAGE_VALUES === 0) this.pages.push([]);
    (this.pages.at(-1) as string[]).push(key);
    this.table.add(key, this.pages.length - 1);
    this.open.set(key, value);
    return value;
  }

  /** As `peek` gives them. With `wanted`, only those that have a label which it accepts. */
  *entries(wanted?: (label: string) => boolean, order: 'oldest' | 'newest' = 'oldest'): Generator<[string, Value]> {
    const count = this.pages.length;
    for (let done = 0; done < count; done++) {
      const page = this.pages[order === 'oldest' ? done : count - 1 - done] as ShelfPage;
      if (wanted && !Array.isArray(page) && ![...page.labels.keys()].some(wanted)) continue;
      const entries = Array.isArray(page) ? this.openEntries(page) : [...this.unpack(page)];
      for (const entry of order === 'oldest' ? entries : entries.reverse()) {
        if (!wanted || this.rules.labelsOf?.(entry[1]).some(wanted)) yield entry;
      }
    }
  }

  [Symbol.iterator](): Generator<[string, Value]> {
    return this.entries();
  }

  /** As `entries`, but a busy value is as `get` gives it. */
  *values(label?: string): Generator<Value> {
    for (const [key, value] of this.entries(label === undefined ? undefined : (each) => each === label)) {
      yield this.rules.isBusy?.(value) ? (this.get(key) as Value) : value;
    }
  }

  /** How many values have each label. */
  counts(): Map<string, number> {
    const counts = this.countLabels(this.open.values());
    for (const page of this.pages) {
      if (Array.isArray(page)) continue;
      for (const [label, count] of page.labels) counts.set(label, (counts.get(label) ?? 0) + count);
    }
    return counts;
  }

  /** Packs every full page that has no busy value. */
  tidy(): void {
    for (const [key, lent] of this.lent) if (!lent.deref()) this.lent.delete(key);
    for (const [index, page] of this.pages.entries()) {
      if (!Array.isArray(page) || page.length < PAGE_VALUES) continue;
      const values = new Map(this.openEntries(page));
      if ([...values.values()].some((value) => this.rules.isBusy?.(value))) continue;
      // Copied, because zlib returns a part of a much larger buffer.
      const packed = Buffer.from(deflateRawSync(serialize(values), { level: 1 }));
      this.pages[index] = { packed, labels: this.countLabels(values.values()) };
      for (const key of page) this.open.delete(key);
    }
  }

  /** Plain data, for a snapshot that is written at once. */
  save(): SavedShelf<Value> {
    return { pages: this.pages, open: this.open, table: this.table.save() };
  }

  private openEntries(keys: string[]): [string, Value][] {
    return keys.map((key) => [key, this.open.get(key) as Value]);
  }

  private countLabels(values: Iterable<Value>): Map<string, number> {
    const counts = new Map<string, number>();
    for (const value of values) {
      for (const label of this.rules.labelsOf?.(value) ?? []) counts.set(label, (counts.get(label) ?? 0) + 1);
    }
    return counts;
  }

  private packedPageOf(key: string): number | undefined {
    return this.table.find(key, (index) => {
      const page = this.pages[index] as ShelfPage;
      return !Array.isArray(page) && this.unpack(page).has(key);
    });
  }

  private unpack(page: PackedPage): Map<string, Value> {
    let values = this.unpacked.get(page);
    if (!values) {
      values = deserialize(inflateRawSync(page.packed)) as Map<string, Value>;
      this.unpacked.set(page, values);
    }
    return values;
  }
}
