import type { Semaphore } from '../../shared/semaphore.ts';
import { garbageCollected } from '../system/memory.ts';

/** An input with more parts than this keeps its room until its memory is free again. */
const LARGE_PARTS = 100_000;

/** One call's share of the room that its task has for parsed inputs. */
export class Claim {
  private readonly room: Semaphore;
  private giveBack = () => {};

  constructor(room: Semaphore) {
    this.room = room;
  }

  /** Gives up what it has, and resolves once it has this many parts. */
  take(parts: number): Promise<void> {
    this.release();
    return new Promise((taken) => {
      const keep = () =>
        new Promise<void>((released) => {
          this.giveBack = released;
          taken();
        }).then(parts > LARGE_PARTS ? garbageCollected : undefined);
      void this.room.run(keep, parts);
    });
  }

  readonly release = (): void => this.giveBack();
}
