import { basename, dirname } from 'node:path';
import { type Disk, isOutOfRoom } from '../../system/disk.ts';
import { besideLog, isSameRun } from '../backup.ts';
import { NO_DAMAGE } from '../chain.ts';
import type { LogFile } from '../log-file.ts';
import { Archive } from './archive.ts';
import type { OutlineRules } from './outline.ts';
import { ArchiveDamaged } from './packed-reader.ts';
import { writeDrafts } from './write.ts';

/** Removes those that are there, durably and in this order. */
export function removeFiles(disk: Disk, paths: string[]): void {
  for (const path of paths) {
    if (disk.sizeOf(path) === undefined) continue;
    disk.remove(path);
    disk.syncFolder(dirname(path));
  }
}

/** Whether log.jsonl has all the archive's lines, byte for byte. */
function isRepeated(file: LogFile, { label: { start, end }, packed, isMissing }: Archive): boolean {
  if (end.bytes > file.size() || file.hashOfLineEndingAt(end.bytes) !== end.hash) return false;
  try {
    return isMissing || isSameRun(packed, file, start.bytes, end.bytes - start.bytes);
  } catch (error) {
    if (error instanceof ArchiveDamaged) return false;
    throw error;
  }
}

/**
 * For a boot, once log.jsonl is on disk: removes what archiving left when it was cut off. An overlapping archive that
 * has lines which log.jsonl lacks, as after the restore of an older backup, is set aside. Returns the paths of those.
 */
export function clearOverlap(disk: Disk, file: LogFile): string[] {
  const { places } = file;
  removeFiles(disk, Object.values(places.drafts));
  // Folders that were restored by hand may be open to every user, and `makeFolder` closes them.
  for (const folder of [places.archives, places.outlines]) if (disk.list(folder).length > 0) disk.makeFolder(folder);
  const setAside: string[] = [];
  // The last goes first. After a crash here, the next boot needs the first one to see that the others overlap.
  for (const archive of file.overlapping.splice(0).reverse()) {
    const paths = [places.archive(archive.name), places.outline(archive.name)];
    if (!isRepeated(file, archive)) {
      for (const path of paths.filter((each) => disk.sizeOf(each) !== undefined)) {
        setAside.push(`${besideLog(places.log, 'superseded')}-${basename(path)}`);
        disk.rename(path, setAside.at(-1) as string);
        for (const folder of [places.home, dirname(path)]) disk.syncFolder(folder);
      }
    }
    removeFiles(disk, paths);
  }
  return setAside;
}

/** Makes the outline of each archive that has lost its own. A full disk leaves that to a later boot. */
export async function restoreOutlines(disk: Disk, file: LogFile, rules: OutlineRules): Promise<void> {
  const { places, archives } = file;
  for (const [index, { outline, label, packed, name }] of archives.entries()) {
    if (outline) continue;
    const damage = archives[index - 1]?.label.damage ?? NO_DAMAGE;
    try {
      disk.makeFolder(places.outlines);
      await writeDrafts(disk, { ...label, path: places.log, damage, archiveSum: packed.contents.sum }, rules);
      disk.rename(places.drafts.outline, places.outline(name));
    } catch (error) {
      if (!isOutOfRoom(error)) throw error;
      return removeFiles(disk, [places.drafts.outline]);
    }
    for (const folder of [places.outlines, places.home]) disk.syncFolder(folder);
    archives[index] = new Archive(disk, places, name);
  }
}
