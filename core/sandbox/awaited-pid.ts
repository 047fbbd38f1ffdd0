// Lets a thread begin its work before a process that it will need has started.

/** Shared between threads. It holds 0 until the process has started or failed to. */
export type AwaitedPid = Int32Array;

const FAILED = -1;

export const awaitedPid = (): AwaitedPid => new Int32Array(new SharedArrayBuffer(4));

/** With no pid, says that there will be no process. Only the first call counts. */
export function announcePid(awaited: AwaitedPid, pid = FAILED): void {
  Atomics.compareExchange(awaited, 0, 0, pid);
  Atomics.notify(awaited, 0);
}

/** Blocks this thread until `announcePid` has been called, and throws if there is no process. */
export function waitForPid(awaited: AwaitedPid): number {
  // A job that starts again in another process has a copy, on which nobody can wait.
  if (Atomics.load(awaited, 0) === 0) Atomics.wait(awaited, 0, 0);
  const pid = Atomics.load(awaited, 0);
  if (pid === FAILED) throw new Error('The process that was waited for did not start.');
  return pid;
}
