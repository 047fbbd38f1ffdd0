import type { Semaphore } from '../../shared/semaphore.ts';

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
        });
      void this.room.run(keep, parts);
    });
  }

  readonly release = (): void => this.giveBack();
}
