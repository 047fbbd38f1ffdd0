// Agents keep conversations and histories as JSON Lines, and only ever add to them. Where two tasks have added to one
// such file, it gets the lines of both, as it would outside.
import * as fs from 'node:fs';
import { MIB } from '../../shared/limits.ts';

/** Both files are read whole. */
const MOST_BYTES = 256 * MIB;

export const isJournal = (path: string, stats: fs.Stats | undefined): boolean =>
  path.endsWith('.jsonl') && stats?.isFile() === true && stats.size <= MOST_BYTES;

/** The stored lines and then the task's new ones. Undefined if either has changed the bytes that the task began with. */
export function joinJournals(storedFile: Buffer, ownFile: Buffer, startBytes: number): Buffer | undefined {
  const [stored, own] = [fs.readFileSync(storedFile), fs.readFileSync(ownFile)];
  if (own.length < startBytes || !stored.subarray(0, startBytes).equals(own.subarray(0, startBytes))) return undefined;
  const added = own.subarray(startBytes);
  // After a crash, the same changes are stored a second time.
  if (stored.includes(added, startBytes)) return stored;
  if (own.subarray(0, stored.length).equals(stored)) return own;
  return Buffer.concat([stored, Buffer.from(stored.at(-1) === 0x0a ? '' : '\n'), added]);
}
