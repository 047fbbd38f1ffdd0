/** A long job on the event loop holds up a commit for about this long at most. */
const TURN_MS = 1;

/** For a long loop of small steps: `if (turn.isOver()) await turn.next()`. */
export function turns(): { isOver(): boolean; next(): Promise<void> } {
  let startedAt = performance.now();
  return {
    isOver: () => performance.now() - startedAt > TURN_MS,
    async next() {
      await new Promise(setImmediate);
      startedAt = performance.now();
    },
  };
}
