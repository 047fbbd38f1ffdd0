// What a saved view holds: a listing for each folder, read when it is needed. A new layer refers to the listings of
// older ones for all that has not changed.
import * as fs from 'node:fs';
import { using } from '../../system/files.ts';
import { below, type Children, type Entry, type RawPath } from '../tree.ts';

/** The number of the layer that holds an entry, or this for one that is shared live. */
const LIVE = -1;

/** An entry as it is stored. A folder's listing lies in its layer's index, at `offset`. */
export type Row = [
  name: string,
  kind: Entry['kind'],
  mode: number,
  size: number,
  uid: number,
  gid: number,
  stamp: string,
  layer: number,
  offset?: number,
];

export interface SavedEntry extends Entry {
  offset?: number;
}

export interface Listings {
  views: string;
  key: string;
  /** The path of the base in the tree. */
  prefix: RawPath;
  /** Gives a folder that is shared live the means to list it. */
  live(entry: Entry): Entry;
}

export const indexOf = (views: string, store: string): string => `${views}/${store}/index`;

export function rowOf(name: string, { kind, mode, size, uid, gid, stamp, store, offset }: SavedEntry): Row {
  const layer = store === 'base' ? LIVE : Number(store.slice(store.indexOf('/') + 1));
  return offset === undefined
    ? [name, kind, mode, size, uid, gid, stamp, layer]
    : [name, kind, mode, size, uid, gid, stamp, layer, offset];
}

function readListing(from: Listings, { store, size, offset, path }: SavedEntry): Children {
  const bytes = Buffer.allocUnsafe(size);
  const length = using(fs.openSync(indexOf(from.views, store), 'r'), (fd) =>
    fs.readSync(fd, bytes, 0, size, offset ?? 0),
  );
  let rows: Row[];
  try {
    rows = JSON.parse(bytes.toString('latin1', 0, length));
  } catch {
    throw new Error(`${indexOf(from.views, store)} is damaged.`);
  }
  const children: Children = new Map();
  for (const row of rows) children.set(row[0], fromRow(from, row, path));
  return children;
}

export function fromRow(from: Listings, row: Row, folder: RawPath): Entry {
  // By number, since an array's pattern goes through an iterator, which is slow until the code is optimised.
  const { 0: name, 1: kind, 2: mode, 3: size, 4: uid, 5: gid, 6: stamp, 7: layer, 8: offset } = row;
  const path = below(folder, name);
  const entry: SavedEntry = { kind, mode, size, uid, gid, stamp, store: `${from.key}/${layer}`, path };
  if (layer === LIVE)
    return from.live({ ...entry, store: 'base', path: path.slice(from.prefix ? from.prefix.length + 1 : 0) });
  if (kind !== 'folder') return entry;
  entry.offset = offset;
  entry.list = () => readListing(from, entry);
  return entry;
}
