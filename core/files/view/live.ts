// What a task shares live with its folder: ignored folders, and very large files.
import * as fs from 'node:fs';
import { listAt, openReadable, statAt } from '../content.ts';
import type { Owner } from '../owner.ts';
import { below, type Children, type Entry, entryOf, isFolder } from '../tree.ts';

export interface Sharing {
  base: string;
  owner: Owner;
  /** When the view was taken, in milliseconds since 1970. */
  since: number;
}

function isClosed(at: Buffer, stats: fs.Stats, owner: Owner): boolean {
  if (owner.uid === 0 || stats.uid === owner.uid || stats.isSymbolicLink()) return false;
  const opened = openReadable(at, owner);
  if (opened) fs.closeSync(opened.fd);
  return !opened;
}

function listLive(sharing: Sharing, folder: Entry): Children {
  const { base, owner } = sharing;
  // That time is rounded down, and files' times are not. No task starts within the millisecond.
  const since = sharing.since + 1;
  const location = { root: base, path: folder.path, reader: owner };
  const own = statAt(location);
  // A folder that was renamed into this place brings files that are old, and that the task never saw.
  const movedIn = folder.stale || (own !== undefined && own.ctimeMs >= since && own.ctimeMs !== own.mtimeMs);
  const children: Children = new Map();
  listAt(location, (name, stats, at) => {
    const entry = entryOf(stats, 'base', below(folder.path, name));
    if (!entry || isClosed(at, stats, owner)) return;
    if (movedIn || (!isFolder(entry) && stats.ctimeMs >= since)) entry.stale = true;
    children.set(name, withLiveListing(sharing, entry));
  });
  return children;
}

/** Lets a folder that is shared live be listed as it is now. What changed after the view was taken is `stale`. */
export function withLiveListing(sharing: Sharing, entry: Entry): Entry {
  if (isFolder(entry)) entry.list = () => listLive(sharing, entry);
  return entry;
}
