// Tells an attached caller which requests about its ended task it can spare.
import type { EventType } from '../../shared/events.ts';
import type { Leavings } from '../../shared/link/attach.ts';
import type { TaskRecord } from '../state/records.ts';
import type { Parts } from './parts.ts';

/** Never rejects. Where it cannot tell, it says yes, so that the caller asks and meets the error itself. */
export async function leavingsOf(
  { journal: { stored }, files, views }: Parts<'journal' | 'files' | 'views'>,
  record: TaskRecord,
): Promise<Leavings> {
  const has = async (type: EventType) => {
    for await (const _ of stored.pages(record.createdLine, stored.lines, { task: record.id, type }, 1)) return true;
    return false;
  };
  const hasChanges = async () => {
    // The summary of a large change takes long, so it is made here only where it is likely to be empty.
    if (record.state !== 'done' || record.keep !== undefined) return true;
    const { unkept, leftOut } = await files.summary(views.forFiles(record));
    return unkept + leftOut.length > 0;
  };
  const [hasNotes = true, hasBlocked = true, mayHaveChanges = true] = await Promise.all(
    [has('note'), has('net.blocked'), hasChanges()].map((answer) => answer.catch(() => true)),
  );
  return { hasNotes, hasBlocked, mayHaveChanges };
}
