import type { Disk, DiskFile } from '../../system/disk.ts';
import { ChainCheck, type DamageRecord, type Head } from '../chain.ts';
import { LogFile } from '../log-file.ts';
import { scanLines } from '../scan.ts';
import { type OutlineRules, OutlineWriter } from './outline.ts';
import { PackedWriter } from './packed-file.ts';

/** Which lines of which log to write drafts for. */
export interface DraftOrder {
  path: string;
  start: Head;
  end: Head;
  /** Up to `start`. */
  damage: DamageRecord;
  /** The sum of an archive that has these lines already, and lacks only its outline. */
  archiveSum?: string;
}

const NEWLINE = Buffer.from('\n');

/**
 * Writes the drafts of an archive and its outline, and resolves once they are on disk. It checks every line on the way,
 * and rejects unless they are the ones that the core wrote. This is long work, which belongs on a thread.
 */
export async function writeDrafts(
  disk: Disk,
  { path, start, end, damage, archiveSum }: DraftOrder,
  rules: OutlineRules,
  progress?: (doneBytes: number) => void,
): Promise<void> {
  const log = LogFile.open(disk, path, 'read');
  const opened: DiskFile[] = [log];
  const create = (draft: string): DiskFile => {
    opened.push(disk.open(draft, 'create'));
    return opened.at(-1) as DiskFile;
  };
  try {
    const outline = new OutlineWriter(create(log.places.drafts.outline), start, rules);
    const archive = archiveSum === undefined ? new PackedWriter(create(log.places.drafts.archive)) : undefined;
    const chain = new ChainCheck(start, damage);
    let firstHash: string | undefined;
    for (const lines of scanLines(log, start.bytes, end.bytes)) {
      for (const bytes of lines) {
        outline.add(chain.next(bytes), chain.head.hash);
        firstHash ??= chain.head.hash;
        archive?.add(bytes);
        archive?.add(NEWLINE);
      }
      await archive?.syncIfDue();
      await outline.packed.syncIfDue();
      progress?.(chain.head.bytes - start.bytes);
    }
    if (chain.damage.unaccepted) throw new Error(`the log is damaged: ${chain.damage.unaccepted.message}`);
    if (chain.head.hash !== end.hash) throw new Error(`${path} does not hold the lines that the core wrote`);
    const label = { start, end, firstHash: firstHash as string, damage: chain.damage };
    await outline.finish(label, archiveSum ?? (await (archive as PackedWriter).finish(label)));
  } finally {
    for (const file of opened) file.close();
  }
}
