// Agents keep conversations and histories as JSON Lines, and only ever add to them. Where two tasks have added to one
// such file, it gets the lines of both, as it would outside.
import * as fs from 'node:fs';
import { MIB } from '../../shared/limits.ts';

/** Both files are read whole. */
const MOST_BYTES = 256 * MIB;
const NEWLINE = 0x0a;

export const isJournal = (path: string, stats: fs.Stats | undefined): boolean =>
  path.endsWith('.jsonl') && stats?.isFile() === true && stats.size <= MOST_BYTES;

/** Where in `stored` the last of these lines ends, if it has them all in order. Late lines may stand between them. */
function endOf(lines: Buffer, stored: Buffer): number | undefined {
  if (stored.subarray(0, lines.length).equals(lines)) return lines.length;
  let end = 0;
  for (let from = 0; from < lines.length; ) {
    const line = lines.subarray(from, lines.indexOf(NEWLINE, from) + 1 || undefined);
    const at = stored.indexOf(line, end);
    [from, end] = [from + line.length, at + line.length];
    if (at < 0 || (line.at(-1) !== NEWLINE && (stored[end] ?? NEWLINE) !== NEWLINE)) return undefined;
  }
  return end;
}

const followedBy = (first: Buffer, second: Buffer): Buffer =>
  Buffer.concat([first, Buffer.from([first.at(-1), second[0]].includes(NEWLINE) ? '' : '\n'), second]);
const fromLineStart = (lines: Buffer): Buffer => followedBy(Buffer.alloc(0), lines);

/**
 * The stored lines with the task's new ones: at the end, or if it `isLate`, before those that it never saw. Undefined if
 * either has changed the lines that the task began with.
 */
export function joinJournals(
  storedFile: Buffer,
  ownFile: Buffer,
  startBytes: number,
  isLate: boolean,
): Buffer | undefined {
  const [stored, own] = [fs.readFileSync(storedFile), fs.readFileSync(ownFile)];
  const startEnd = own.length < startBytes ? undefined : endOf(own.subarray(0, startBytes), stored);
  if (startEnd === undefined) return undefined;
  const added = own.subarray(startBytes);
  // After a crash, the same changes are stored a second time.
  if (fromLineStart(stored.subarray(startEnd)).includes(fromLineStart(added))) return stored;
  if (own.subarray(0, stored.length).equals(stored)) return own;
  if (!isLate) return followedBy(stored, added);
  return followedBy(Buffer.concat([stored.subarray(0, startEnd), added]), stored.subarray(startEnd));
}
