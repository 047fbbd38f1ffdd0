/**
 * Aho and Corasick's automaton: it finds many strings in time that follows the text's length, whatever they and the
 * text are. It is slower than the Matcher on ordinary text and dear to build, so it is kept for texts that defeat that.
 */
export class Automaton {
  /** By node, where 0 is the root: its parent, the unit that leads to it, and where to go on when no edge fits. */
  private readonly parents: Int32Array;
  private readonly units: Uint16Array;
  private readonly fallbacks: Int32Array;
  /** By node: the length of the longest string that ends there. */
  private readonly lengths: Int32Array;
  /** A hash table of the nodes by parent and unit. */
  private readonly edges: Int32Array;
  private readonly shift: number;

  constructor(strings: string[]) {
    const most = strings.reduce((sum, { length }) => sum + length, 1);
    this.parents = new Int32Array(most);
    this.units = new Uint16Array(most);
    this.fallbacks = new Int32Array(most);
    this.lengths = new Int32Array(most);
    this.shift = Math.clz32(2 * most);
    this.edges = new Int32Array(2 ** (32 - this.shift));
    // Level by level, so that the fallback of each new node, which is shallower, is already there.
    const growing = strings.map((text) => ({ text, node: 0 })).sort((a, b) => b.text.length - a.text.length);
    let nodes = 0;
    for (let depth = 0; growing.length > 0; depth++) {
      for (const each of growing) {
        const unit = each.text.charCodeAt(depth);
        const slot = this.slotOf(each.node, unit);
        if (this.edges[slot] === 0) this.addNode(++nodes, each.node, unit, slot);
        each.node = this.edges[slot] as number;
        if (each.text.length === depth + 1) this.lengths[each.node] = depth + 1;
      }
      while (growing.at(-1)?.text.length === depth + 1) growing.pop();
    }
  }

  /** Reports, for each place where any of the strings ends, the longest that does. */
  find(text: string, report: (start: number, end: number) => void, fold = (unit: number): number => unit): void {
    for (let at = 0, node = 0; at < text.length; ) {
      node = this.step(node, fold(text.charCodeAt(at++)));
      const length = this.lengths[node] as number;
      if (length > 0) report(at - length, at);
    }
  }

  private addNode(node: number, parent: number, unit: number, slot: number): void {
    const fallback = parent === 0 ? 0 : this.step(this.fallbacks[parent] as number, unit);
    this.parents[node] = parent;
    this.units[node] = unit;
    this.fallbacks[node] = fallback;
    this.lengths[node] = this.lengths[fallback] as number;
    this.edges[slot] = node;
  }

  /** Where that edge stands in the table, or else the free slot that it would take. */
  private slotOf(parent: number, unit: number): number {
    const { edges, parents, units } = this;
    let slot = Math.imul(parent ^ Math.imul(unit, 0x85ebca6b), 0x9e3779b1) >>> this.shift;
    for (let node = edges[slot] as number; node !== 0; node = edges[slot] as number) {
      if (parents[node] === parent && units[node] === unit) break;
      slot = (slot + 1) & (edges.length - 1);
    }
    return slot;
  }

  private step(from: number, unit: number): number {
    for (let node = from; ; node = this.fallbacks[node] as number) {
      const next = this.edges[this.slotOf(node, unit)] as number;
      if (next !== 0 || node === 0) return next;
    }
  }
}
