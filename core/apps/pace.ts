import { KIB } from '../../shared/limits.ts';

/** How much of the log a reader works through in one turn of the event loop. */
export const TURN_CHARS = 64 * KIB;

/** Gives a function to await after each piece of work, with the piece's size. Now and then it lets tasks' steps go first. */
export function pace(): (chars: number) => Promise<void> | undefined {
  let done = 0;
  return (chars) => {
    done += chars;
    if (done < TURN_CHARS) return undefined;
    done = 0;
    return new Promise(setImmediate);
  };
}
