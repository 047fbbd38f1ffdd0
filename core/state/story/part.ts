import type { StoryItem, StoryPart } from '../../../shared/story.ts';

const NAMED_PROGRAMS = 8;
const HOST_SUMS = ['count', 'sentBytes', 'receivedBytes'] as const;

/** Gathers the items of one turn, in bounded memory: programs that follow each other, and each host, take one item. */
export class PartWriter {
  private readonly part: StoryPart;
  private readonly mostItems: number;
  private run: { item: StoryItem; names: Set<string | undefined> } | undefined;
  private readonly hosts = new Map<string, StoryItem>();

  constructor(part: StoryPart, mostItems: number) {
    this.part = part;
    this.mostItems = mostItems;
  }

  /** Returns whether the item has a place of its own. */
  add(item: StoryItem): boolean {
    if (item.type === 'exec') return this.addProgram(item);
    if (item.type.startsWith('net.')) return this.addHost(item);
    this.endRun();
    return this.push(item);
  }

  endRun(): void {
    this.run = undefined;
  }

  private push(item: StoryItem): boolean {
    const { part } = this;
    if (part.items.length < this.mostItems) return part.items.push(item) > 0;
    part.more ??= { count: 0, seq: item.seq };
    part.more.count++;
    return false;
  }

  private addProgram({ name, ...item }: StoryItem): boolean {
    const isNew = this.run === undefined;
    if (this.run) this.run.item.count = (this.run.item.count ?? 0) + (item.count ?? 0);
    else if (this.push(item)) this.run = { item, names: new Set() };
    else return false;
    const { item: first, names } = this.run;
    first.lastSeq = item.seq;
    if (names.size <= NAMED_PROGRAMS && !names.has(name)) {
      names.add(names.size < NAMED_PROGRAMS ? name : '…');
      first.text = [...names].join(', ');
    }
    return isNew;
  }

  private addHost(item: StoryItem): boolean {
    const key = `${item.failed} ${item.name}`;
    const known = this.hosts.get(key);
    for (const sum of HOST_SUMS) if (known && item[sum]) known[sum] = (known[sum] ?? 0) + item[sum];
    if (known || !this.push(item)) return false;
    this.hosts.set(key, item);
    return true;
  }
}
