// Gives the files of a keep or an undo the times that times-plan.ts has chosen.
import * as fs from 'node:fs';
import { resolve } from 'node:path';
import { ifPossible, using } from '../../system/files.ts';
import { type Location, openAt } from '../content.ts';
import { setFileTimes } from '../copy.ts';
import { below, modifiedMs, parentOf, type RawPath } from '../tree.ts';
import { flushAt } from '../unflushed.ts';
import { identityOf, type Keep, withRights } from './record.ts';

/** A file that a keep has put in place, with the modification time that it then had. */
export interface Arrival {
  path: RawPath;
  identity: string | undefined;
  time: number;
}

/** Files are dated this far apart, to keep their order. Dating one takes longer, so none ends up in the future. */
const STEP_NS = 1000n;

const nanoseconds = (ms: number): bigint => BigInt(Math.ceil(ms * 1000)) * 1000n;

/** Undefined for a file that is gone, closed or no longer a file. It keeps its time, and the keep stands. */
export const withFile = <T>(at: Location, use: (fd: number) => T): T | undefined =>
  ifPossible(() => using(openAt(at), use));

/** A subfolder is often built from the top of its repository, so paths count from there. */
export const topOf = (base: string, prefix: RawPath): string => resolve(base, prefix.replace(/[^/]+/g, '..'));

export const placedBy = ({ moves }: Keep, prefix: RawPath): Arrival[] =>
  moves.flatMap(({ path, to }) =>
    to?.kind === 'file'
      ? { path: below(prefix, path), identity: to.identity, time: modifiedMs(to.identity ?? '') }
      : [],
  );

/** Whether a file is as a keep left it, with the time that it arrived with or the late one that it was then given. */
export function isAsPlaced(stats: fs.Stats, { identity, time }: Arrival, { dating, moves }: Keep): boolean {
  const sinceNs = nanoseconds(stats.mtimeMs) - nanoseconds(dating?.builtAt ?? 0);
  const wasDated = sinceNs >= 0 && sinceNs <= BigInt(moves.length + 1) * STEP_NS;
  return identityOf(wasDated ? { ...stats, mtimeMs: time } : stats) === identity;
}

/**
 * Dates the files of a keep or an undo that is final, and returns once their times are on disk. The times come from the
 * record alone, so a second call after a crash gives the remaining files what the first would have.
 */
export function dateArrivals(keep: Keep): void {
  const { dating } = keep;
  if (!dating || (dating.builtAt === 0 && dating.outputs.length === 0 && !dating.stale?.length)) return;
  const [root, outputs, stale] = [topOf(keep.base, dating.prefix), new Set(dating.outputs), new Map(dating.stale)];
  const isUndo = keep.direction === 'reverted';
  const now = Date.now() + 1;
  // A keep leaves a time from before the run alone, since the task set that on purpose.
  const arrivals = placedBy(keep, dating.prefix)
    .filter(({ time }) => time <= now && (isUndo || time >= dating.began))
    .sort((one, other) => one.time - other.time);

  let [earlyNs, lateNs, last]: [bigint, bigint, number?] = [nanoseconds(dating.began), nanoseconds(dating.builtAt)];
  withRights(keep, () => {
    for (const { path, identity, time } of arrivals) {
      const date = (timeNs: bigint) =>
        withFile({ root, path }, (fd) => {
          const stats = fs.fstatSync(fd);
          // An undo leaves a file with hard links alone, since those may lie outside the folder.
          if (identityOf(stats) === identity && !(isUndo && stats.nlink > 1)) setFileTimes(fd, timeNs, timeNs);
        });
      if (time !== last) [earlyNs, lateNs] = [earlyNs + STEP_NS, lateNs + STEP_NS];
      last = time;
      const staleAt = stale.get(path);
      if (staleAt === time) continue;
      if (staleAt !== undefined) date(nanoseconds(staleAt));
      else if (!outputs.has(path) && nanoseconds(time) < lateNs) date(lateNs);
      else if (outputs.has(path) && !isUndo && !dating.leavesOutputs) date(earlyNs);
    }
    // A rule may depend on a folder, whose names this keep has changed after every output was built.
    const folders =
      isUndo || dating.builtAt === 0 ? [] : keep.moves.map(({ path }) => below(dating.prefix, parentOf(path)));
    for (const path of new Set(folders)) {
      withFile({ root, path }, (fd) => {
        if (nanoseconds(fs.fstatSync(fd).mtimeMs) <= lateNs) setFileTimes(fd, lateNs + STEP_NS, lateNs + STEP_NS);
      });
    }
  });
  const paths = arrivals.map(({ path }) => path);
  flushAt(root, [dating.prefix], paths);
}
