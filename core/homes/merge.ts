// What becomes of a file that a task has changed and another has stored meanwhile.
import * as fs from 'node:fs';
import { MIB } from '../../shared/limits.ts';
import { mergeTexts } from '../files/keep/merge.ts';
import type { Layout } from '../files/layout.ts';
import { toText } from '../files/tree.ts';
import { ifPresent } from '../system/files.ts';
import { isJournal, joinJournals } from './journals.ts';
import { mergeDatabases } from './merge-database.ts';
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
}

function mergedJson(texts: (string | undefined)[]): Buffer | undefined {
  try {
    const [start, stored, own] = texts.map((text) => (text ? JSON.parse(toText(text)) : undefined));
    return Buffer.from(`${JSON.stringify(mergeJson(start, stored, own), null, 2)}\n`);
  } catch (error) {
    // It is not JSON, or is nested too deeply.
    if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
    throw error;
  }
}

function mergedContent({ layout, store, path, stored, own, startBytes }: Contest): Buffer | undefined {
  const files = [startOf(layout, path), pathIn(store, path), pathIn(layout.home, path)] as const;
  if (isJournal(path, stored) && isJournal(path, own)) return joinJournals(files[1], files[2], startBytes);
  if (Math.max(startBytes, stored.size, own.size) > TEXT_BYTES) return undefined;
  const texts = files.map((file) => ifPresent(() => fs.readFileSync(file, 'latin1')));
  const [start = '', theirs = '', ours = ''] = texts;
  if (theirs === ours || theirs === start) return Buffer.from(ours, 'latin1');
  if (ours === start) return Buffer.from(theirs, 'latin1');
  const json = path.endsWith('.json') && theirs && ours ? mergedJson(texts) : undefined;
  const lines = json ? undefined : mergeTexts(start, theirs, ours);
  return lines === undefined ? json : Buffer.from(lines, 'latin1');
}

/** Writes a file with the changes of both at `to`. False if there can be none. */
export function mergeFile(contest: Contest, isDatabase: boolean, to: string): boolean {
  const { layout, store, path, own } = contest;
  if (CODEX_DATABASE.test(path)) {
    const merged = mergeDatabases(fs.mkdtempSync(`${to}-`), {
      start: (end) => startOf(layout, path + end),
      stored: (end) => pathIn(store, path + end),
      own: (end) => pathIn(layout.home, path + end),
    });
    if (merged) fs.renameSync(merged, to);
    return merged !== undefined;
  }
  const content = isDatabase ? undefined : mergedContent(contest);
  if (content) fs.writeFileSync(to, content, { mode: (own.mode & 0o777) | 0o400 });
  return content !== undefined;
}
