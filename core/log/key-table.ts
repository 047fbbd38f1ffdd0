export interface SavedKeyTable {
  /** Random, so that a task cannot choose keys that collide. */
  seed: number;
  size: number;
  /** Pairs of a key's hash, which is never 0, and its number. */
  slots: Uint32Array;
}

const MOST_FULL = 0.8;

/** A hash table from keys to small numbers. It holds no key, so whoever asks must confirm each number that it offers. */
export class KeyTable {
  private readonly data: SavedKeyTable;

  constructor(data: SavedKeyTable) {
    this.data = data;
  }

  get size(): number {
    return this.data.size;
  }

  add(key: string, number: number): void {
    const { data } = this;
    if (++data.size > (data.slots.length / 2) * MOST_FULL) {
      const old = data.slots;
      data.slots = new Uint32Array(old.length * 2);
      for (let at = 0; at < old.length; at += 2) if (old[at]) this.put(old[at] as number, old[at + 1] as number);
    }
    this.put(this.hashOf(key), number);
  }

  find(key: string, confirm: (number: number) => boolean): number | undefined {
    const { slots } = this.data;
    const hash = this.hashOf(key);
    for (let at = this.slot(hash); slots[at]; at = this.slot(at + 2)) {
      if (slots[at] === hash && confirm(slots[at + 1] as number)) return slots[at + 1];
    }
    return undefined;
  }

  save(): SavedKeyTable {
    return this.data;
  }

  private put(hash: number, number: number): void {
    const { slots } = this.data;
    let at = this.slot(hash);
    while (slots[at]) at = this.slot(at + 2);
    slots[at] = hash;
    slots[at + 1] = number;
  }

  /** The table's length is a power of two, so this gives an even place within it. */
  private slot(bits: number): number {
    return bits & (this.data.slots.length - 2);
  }

  private hashOf(key: string): number {
    let hash = this.data.seed;
    for (let at = 0; at < key.length; at++) {
      hash = Math.imul(hash ^ key.charCodeAt(at), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    return (hash | 1) >>> 0;
  }
}
