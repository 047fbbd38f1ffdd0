// A task may change a source, build, and change it back. No keep then brings that file, nor its new time, which was all
// that told a build tool that the outputs are stale.
import { type Entry, isGit, modifiedMs, type RawPath } from './tree.ts';

/** Of all files that a task wrote and left with their old content. Times are in milliseconds since 1970. */
export interface Restored {
  /** When it last wrote one. */
  lastAt: number;
  /** The oldest time that one of them had before. */
  oldestWas: number;
}

export function joined(one: Restored | undefined, other: Restored | undefined): Restored | undefined {
  if (!one || !other) return one ?? other;
  return { lastAt: Math.max(one.lastAt, other.lastAt), oldestWas: Math.min(one.oldestWas, other.oldestWas) };
}

export function restoredBy(path: RawPath, before: Entry | undefined, after: Entry | undefined): Restored | undefined {
  if (before?.kind !== 'file' || after?.kind !== 'file' || isGit(path)) return undefined;
  // A file that was changing while the view was taken has no stamp.
  const [lastAt, oldestWas] = [modifiedMs(after.stamp), modifiedMs(before.stamp) || 0];
  return lastAt > oldestWas ? { lastAt, oldestWas } : undefined;
}
