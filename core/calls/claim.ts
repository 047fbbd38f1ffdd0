import type { Semaphore } from '../../shared/semaphore.ts';
import { garbageCollected } from '../system/memory.ts';

/** An input with more parts than this keeps its room until its memory is free again. */
const LARGE_PARTS = 100_000;

/** One call's share of the room that its task has for parsed inputs, or for outputs. */
export class Claim {
  private readonly room: Semaphore;
  private giveBack = (_isLarge: boolean) => {};
  private isLarge = false;

  constructor(room: Semaphore) {
    this.room = room;
  }

  /** Gives up what it has, and resolves once it has this many parts. */
  take(parts: number): Promise<void> {
    this.release();
    this.isLarge = parts > LARGE_PARTS;
    return new Promise((taken) => {
      const keep = () =>
        new Promise<boolean>((released) => {
          this.giveBack = released;
          taken();
        }).then((isLarge) => (isLarge ? garbageCollected() : undefined));
      void this.room.run(keep, parts);
    });
  }

  /** Once it is released, its room stays taken until the garbage has been collected. */
  keepUntilCollected(): void {
    this.isLarge = true;
  }

  readonly release = (): void => this.giveBack(this.isLarge);
}
