import { isDeepStrictEqual } from 'node:util';
import type { Disk, DiskFile } from '../../system/disk.ts';
import { EMPTY_HEAD } from '../chain.ts';
import { hashLine, skimLine } from '../line.ts';
import { firstLine, lineEndingAt } from '../scan.ts';
import { Archive } from './archive.ts';
import { ArchiveDamaged } from './packed-reader.ts';
import { ARCHIVE_END, OUTLINE_END, type Places } from './places.ts';

export interface Catalog {
  /** The archives that come before the log's own file, in order and with no hole. */
  archives: Archive[];
  /** Those that begin where that file does, or later: archiving was cut off, or a backup was restored. */
  overlapping: Archive[];
}

function namesIn(disk: Disk, folder: string, ending: string): string[] {
  const names = disk.list(folder).flatMap((file) => (file.endsWith(ending) ? [file.slice(0, -ending.length)] : []));
  return names.filter((name) => /^[1-9]\d*-[1-9]\d*$/.test(name));
}

function checkFollows(before: Archive | undefined, archive: Archive, places: Places): void {
  const end = before?.label.end ?? EMPTY_HEAD;
  const { start } = archive.label;
  if (isDeepStrictEqual(end, start)) return;
  if (start.lines > end.lines) {
    const hole = `${end.lines + 1}-${start.lines}`;
    throw new ArchiveDamaged(
      `Lines ${hole} of the log are missing: neither ${places.archives} nor ${places.outlines} has them. ` +
        `Put ${hole}${ARCHIVE_END} or ${hole}${OUTLINE_END} back.`,
    );
  }
  throw new ArchiveDamaged(
    `${archive.packed.path} does not go on from ${before?.packed.path}, so one of them is from another log. Take it away.`,
  );
}

/** The index of the first archive whose lines log.jsonl has too, or would have if it were longer; -1 if none. */
function firstOverlapping(archives: Archive[], own: DiskFile): number {
  const line = firstLine(own);
  if (!line) return -1;
  const hash = hashLine(line);
  const repeated = archives.findIndex(({ label }) => label.firstHash === hash);
  const { start } = (archives[0] as Archive).label;
  if (repeated !== -1 || start.lines === 0 || skimLine(1, line)?.seq !== 1) return repeated;
  // log.jsonl begins at the first line, as a restored backup does, and the archives begin later. They overlap it if it
  // is too short to reach them, or has the line that they go on from.
  const isBefore = start.bytes > own.size() || hashLine(lineEndingAt(own, start.bytes)) === start.hash;
  if (isBefore) return 0;
  throw new ArchiveDamaged(`${archives[0]?.packed.path} is from another log. Take it away.`);
}

/** Throws ArchiveDamaged unless the archives fit together. `own` is log.jsonl, if there is one. */
export function readCatalog(disk: Disk, places: Places, own: DiskFile | undefined): Catalog {
  const names = new Set([
    ...namesIn(disk, places.archives, ARCHIVE_END),
    ...namesIn(disk, places.outlines, OUTLINE_END),
  ]);
  const all = [...names].map((name) => new Archive(disk, places, name));
  all.sort((a, b) => a.label.start.lines - b.label.start.lines);
  const repeated = own && all.length > 0 ? firstOverlapping(all, own) : -1;
  const overlapping = repeated === -1 ? [] : all.splice(repeated);
  for (const [index, archive] of all.entries()) checkFollows(all[index - 1], archive, places);
  return { archives: all, overlapping };
}
