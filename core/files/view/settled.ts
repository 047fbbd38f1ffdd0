// When a stamp can be trusted to show the next change.

/** A second write within one tick of the kernel's clock leaves a file's times as they were. */
const TICK_MS = 12;
/** The same on a file system that keeps whole seconds. */
const COARSE_TICK_MS = 2000;

/** How long a file that last changed at this time could still be written without a change to its stamp. */
export function unsettledMs(changedMs: number): number {
  const tickMs = changedMs % 1000 === 0 ? COARSE_TICK_MS : TICK_MS;
  const leftMs = changedMs + tickMs - Date.now();
  return leftMs > 0 && leftMs <= tickMs + 1 ? leftMs : 0;
}
