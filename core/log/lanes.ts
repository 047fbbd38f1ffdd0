/** Queues that are served in rotation, so that a full one delays the others by at most one item each round. */
export class Lanes<Item extends { bytes: number }> {
  private readonly queues = new Map<string, Item[]>();

  get isEmpty(): boolean {
    return this.queues.size === 0;
  }

  names(): string[] {
    return [...this.queues.keys()];
  }

  push(lane: string, item: Item): void {
    const queue = this.queues.get(lane);
    if (queue) queue.push(item);
    else this.queues.set(lane, [item]);
  }

  /** Takes items from the lanes in rotation, up to `limitBytes`. A larger item is taken alone. Each lane keeps its order. */
  take(limitBytes: number): Item[] {
    const taken: Item[] = [];
    let bytes = 0;
    // A Map visits what is added while it is walked, so putting a lane back at the end brings it round again.
    for (const [lane, queue] of this.queues) {
      const item = queue[0] as Item;
      bytes += item.bytes;
      if (bytes > limitBytes && taken.length > 0) break;
      taken.push(item);
      queue.shift();
      this.queues.delete(lane);
      if (queue.length > 0) this.queues.set(lane, queue);
    }
    return taken;
  }
}
