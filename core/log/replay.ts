import { MIB } from '../../shared/limits.ts';
import type { DiskFile } from '../system/disk.ts';
import type { OutlineRules } from './archive/outline.ts';
import { checkHashes } from './audit.ts';
import type { Snapshot } from './cache.ts';
import { ChainCheck } from './chain.ts';
import { type Line, parseLine, skimLine } from './line.ts';
import type { LogFile } from './log-file.ts';
import { LogIndex } from './log-index.ts';

/** State as a function of the log. */
export interface Reducer<State> extends OutlineRules {
  /** Changes whenever the shape or the meaning of the state does. */
  format: string;
  empty(): State;
  apply(state: State, line: Line): void;
  isUnfinished(state: State, task: string): boolean;
  /** Lets go of memory, and changes nothing that the state says. */
  tidy(state: State): void;
  /** Plain data, for a snapshot. */
  save(state: State): unknown;
  load(saved: unknown): State;
}

export type Progress = (doneBytes: number, totalBytes: number) => void;

export interface Source<State> {
  log: LogFile;
  /** Where the last complete line ends. */
  end: number;
  indexFile: DiskFile;
  reducer: Reducer<State>;
  progress?: Progress;
}

export interface Replayed<State> {
  chain: ChainCheck;
  index: LogIndex;
  state: State;
  /** How much of the log was taken on trust, and is left for the audit to check. */
  uncheckedBytes: number;
  /** How much of it the snapshot stood for; 0 if none was used. */
  snapshotBytes: number;
}

/** A log this small is checked in full at every boot, since that takes no time worth saving. */
export const SMALL_LOG_BYTES = 8 * MIB;
/**
 * When skimming, the lines this near the end are still parsed in full, because no later `prev` covers the last line.
 */
const PARSED_TAIL_BYTES = MIB;
const TIDY_EVERY_BYTES = 64 * MIB;

function replay<State>(source: Source<State>, from: Snapshot | undefined, skim: boolean): Replayed<State> {
  const { log, end, reducer } = source;
  const skimmedBytes = skim ? end - PARSED_TAIL_BYTES : 0;
  const read = (number: number, bytes: Buffer): Line | undefined =>
    head.bytes + bytes.length < skimmedBytes ? skimLine(number, bytes) : parseLine(number, bytes);
  const chain: ChainCheck = new ChainCheck(from?.head, from?.damage, read);
  chain.unhashedBytes = skimmedBytes;
  const { head } = chain;
  const index = new LogIndex(source.indexFile, from?.index);
  const state = from ? reducer.load(from.state) : reducer.empty();
  for (const archive of log.archives) archive.isUnindexed = from?.unindexed.includes(archive.name) ?? false;
  let tidiedAt = head.bytes;
  for (const part of log.walk(head.bytes, end)) {
    if (Array.isArray(part)) {
      for (const bytes of part) {
        const line = index.check(chain, bytes);
        if (line) reducer.apply(state, line);
      }
    } else {
      index.skip(chain, part, (line) => reducer.apply(state, line));
    }
    if (head.bytes - tidiedAt > TIDY_EVERY_BYTES) {
      tidiedAt = head.bytes;
      index.tidy();
      reducer.tidy(state);
    }
    if (skim && chain.damage.count > 0) break;
    source.progress?.(head.bytes, end);
  }
  const snapshotBytes = from?.head.bytes ?? 0;
  return { chain, index, state, snapshotBytes, uncheckedBytes: skim ? end : snapshotBytes };
}

/**
 * Rebuilds state and index by the quickest way that applies:
 *
 * | Log                      | Way                                                                   |
 * | ------------------------ | --------------------------------------------------------------------- |
 * | Small, or `thorough`     | Parse and check every line                                            |
 * | Large, with a snapshot   | Start from it; parse and check the lines after it                     |
 * | Large, without           | Parse only what the state looks into; another process checks hashes   |
 * | Either met new damage    | Start again and parse every line, to know exactly which can be read   |
 */
export async function rebuild<State>(
  source: Source<State>,
  thorough: boolean,
  snapshot: () => Snapshot | undefined,
): Promise<Replayed<State>> {
  if (source.end > SMALL_LOG_BYTES && !thorough) {
    const saved = snapshot();
    // Without its index, the first read would rebuild that while writers wait. The boot is the better time.
    const from = saved && LogIndex.isIn(source.indexFile, saved.index) ? saved : undefined;
    const hashesHold = from ? true : checkHashes(source.log.places.log, source.end);
    try {
      const quick = replay(source, from, !from);
      if (quick.chain.damage.count === (from?.damage.count ?? 0) && (await hashesHold)) return quick;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  return replay(source, undefined, false);
}
