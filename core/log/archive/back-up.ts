import type { MissingLines } from '../../../shared/history.ts';
import { type Readable, realDisk, withFile } from '../../system/disk.ts';
import { copyRun, isSameRun } from '../backup.ts';
import type { LogFile } from '../log-file.ts';
import type { Progress } from '../replay.ts';
import type { PackedReader } from './packed-reader.ts';
import { Places } from './places.ts';

export interface Backup {
  bytes: number;
  /** Where the archives and outlines that come before the copy were put. */
  folders: string[];
  missing: MissingLines[];
}

/** Copies a packed file, once it is known to be whole. One that is there already must be the same file. */
async function copyPacked(packed: PackedReader<unknown>, path: string): Promise<void> {
  packed.checkAll();
  const source = realDisk.open(packed.path, 'read');
  try {
    const [size, present] = [source.size(), realDisk.sizeOf(path)];
    if (present === undefined) return await copyRun(source, 0, size, path);
    if (present === size && withFile(path, (copy) => isSameRun(copy, source, 0, size))) return;
    throw new Error(`${path} exists, and is not a copy of ${packed.path}. Choose another place for the backup.`);
  } finally {
    source.close();
  }
}

/**
 * Writes the log up to `end` as one plain file, with its archives unpacked. A plain file can have no hole, so if
 * archives were taken away it begins after the last of them, and what comes before is copied into folders beside it.
 */
export async function backUp(
  log: LogFile,
  end: number,
  path: string,
  progressOf?: (job: string) => Progress | undefined,
): Promise<Backup> {
  const before = log.archives.slice(0, log.archives.findLastIndex(({ isMissing }) => isMissing) + 1);
  const from = before.at(-1)?.label.end.bytes ?? 0;
  const size = realDisk.sizeOf(path) ?? 0;
  const beginsLog = (copy: Readable) => isSameRun(copy, log, from, size, progressOf?.('Comparing the earlier copy'));
  // An older backup is replaced only if the log still begins with it. Otherwise, backing up a log that someone has
  // rewritten would erase the evidence.
  if (size > end - from || (size > 0 && !withFile(path, beginsLog))) {
    const why =
      from > 0 ? 'has lines that the box no longer has, or is of another log' : 'is not an earlier copy of this log';
    throw new Error(`${path} exists, and ${why}. Choose another name.`);
  }
  const places = new Places(path);
  const folders = new Set<string>();
  for (const archive of before) {
    const copies: [PackedReader<unknown>, string, string][] = [];
    if (archive.outline || archive.isMissing)
      copies.push([archive.neededOutline(), places.outlines, places.outline(archive.name)]);
    if (!archive.isMissing) copies.push([archive.packed, places.archives, places.archive(archive.name)]);
    for (const [packed, folder, copy] of copies) {
      realDisk.makeFolder(folder);
      folders.add(folder);
      await copyPacked(packed, copy);
    }
  }
  await copyRun(log, from, end, path, progressOf?.('Copying'));
  const gaps = before.filter(({ isMissing }) => isMissing).map(({ gap }) => gap);
  return {
    bytes: end - from,
    folders: [...folders],
    missing: gaps.map(({ first, last, file }) => ({ first, last, file })),
  };
}
