// What becomes of a file that a task has changed and another has stored meanwhile.
import * as fs from 'node:fs';
import { runInNewContext } from 'node:vm';
import { codeOf } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { mergeTexts } from '../files/keep/merge.ts';
import type { Layout } from '../files/layout.ts';
import { toText } from '../files/tree.ts';
import { ifPresent } from '../system/files.ts';
import { spareBytes } from '../system/space.ts';
import { isJournal, joinJournals } from './journals.ts';
import { mergeDatabases, type Versions } from './merge-database.ts';
import { mergeJson } from './merge-json.ts';
import { startOf } from './start-files.ts';
import { pathIn } from './tree.ts';

/** All three versions are read whole. */
const TEXT_BYTES = 8 * MIB;
/** Codex has its list of conversations, with pins and sections, in these. Their rows do not refer to others by number. */
const CODEX_DATABASE = /^\.codex\/\w+\.sqlite$/;

export interface Contest {
  layout: Layout;
  store: string;
  path: string;
  stored: fs.Stats;
  own: fs.Stats;
  /** Its size when the task got it. */
  startBytes: number;
  /** The `performance.now()` after which nothing more is merged. */
  deadline: number;
  /** The task ended some time ago, so where both set one value, the stored one counts. */
  isLate: boolean;
}

/** Undefined if the work is not over by then. It is cut off where it stands, so the job needs a process of its own. */
function until<T>(deadline: number, work: () => T): T | undefined {
  const timeout = Math.ceil(deadline - performance.now());
  try {
    return timeout > 0 ? runInNewContext('work()', { work }, { timeout }) : undefined;
  } catch (error) {
    if (codeOf(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return undefined;
    throw error;
  }
}

function exactly(_name: string, value: unknown): unknown {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError('Digits are lost.');
  return value;
}

function mergedJson(texts: (string | undefined)[]): Buffer | undefined {
  try {
    const [start, earlier, later] = texts.map((text) => (text ? JSON.parse(toText(text), exactly) : undefined));
    return Buffer.from(`${JSON.stringify(mergeJson(start, earlier, later), null, 2)}\n`);
  } catch (error) {
    // It is not JSON, is nested too deeply, or would not be written back as it was.
    if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
    throw error;
  }
}

function mergedContent({ layout, store, path, stored, own, startBytes, isLate }: Contest): Buffer | undefined {
  const files = [startOf(layout, path), pathIn(store, path), pathIn(layout.home, path)] as const;
  if (isJournal(path, stored) && isJournal(path, own)) return joinJournals(files[1], files[2], startBytes, isLate);
  if (Math.max(startBytes, stored.size, own.size) > TEXT_BYTES) return undefined;
  const texts = files.map((file) => ifPresent(() => fs.readFileSync(file, 'latin1')));
  const [start = '', theirs = '', ours = ''] = texts;
  if (theirs === ours || theirs === start) return Buffer.from(ours, 'latin1');
  if (ours === start) return Buffer.from(theirs, 'latin1');
  const json =
    path.endsWith('.json') && theirs && ours ? mergedJson(isLate ? [start, ours, theirs] : texts) : undefined;
  const lines = json ? undefined : mergeTexts(start, theirs, ours);
  return lines === undefined ? json : Buffer.from(lines, 'latin1');
}

/** Writes a file with the changes of both at `to`. False if there can be none. */
export function mergeFile(contest: Contest, isDatabase: boolean, to: string): boolean {
  const { layout, store, path, own, deadline, isLate } = contest;
  const [isByRow, mode] = [CODEX_DATABASE.test(path), (own.mode & 0o777) | 0o400];
  if (isDatabase || isByRow) {
    const [earlier, later] = isLate ? [layout.home, store] : [store, layout.home];
    const versions: Versions = {
      start: (end) => startOf(layout, path + end),
      earlier: (end) => pathIn(earlier, path + end),
      later: (end) => pathIn(later, path + end),
    };
    const merged = mergeDatabases(fs.mkdtempSync(`${to}-`), versions, (work) => until(deadline, work), isByRow);
    if (!merged) return false;
    fs.chmodSync(merged, mode);
    fs.renameSync(merged, to);
    return true;
  }
  const content = until(deadline, () => mergedContent(contest));
  // Indenting can blow up nested JSON a thousandfold.
  if (!content || content.length > own.size + contest.stored.size + TEXT_BYTES) return false;
  if (content.length > spareBytes(store)) return false;
  fs.writeFileSync(to, content, { mode });
  return true;
}
