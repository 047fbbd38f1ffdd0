import * as fs from 'node:fs';
import { join } from 'node:path';
import { MIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { Helper } from '../../system/helper.ts';
import { DIST } from '../../system/paths.ts';
import { ensureRoom } from '../../system/space.ts';
import { mark, markDeleted, setDefaultAcl } from '../attributes.ts';
import { copyContent, inodeOf, spaceFor } from '../copy.ts';
import { savedLayer } from '../stores.ts';
import { below, type Children, type Entry, isFolder, PERMISSIONS, parentOf, pathIn, type RawPath } from '../tree.ts';
import { Unflushed } from '../unflushed.ts';
import { indexOf, rowOf, type SavedEntry } from './listing.ts';
import { markPending } from './pending.ts';
import * as pieces from './pieces.ts';
import { Batch } from './small-files.ts';

/** The disk's room is checked for this much at a time. */
const ROOM_STEP = { bytes: 4 * MIB, files: 256 };

const helper = new Helper(join(DIST, 'lib/view-helper.cjs'), pieces);
/** So many folders' listings are written at a time. */
const HELD_LISTINGS = 32;

/** What the box makes up has no original, and so no owner or stamp. */
const MADE_UP = { size: 0, uid: 0, gid: 0, stamp: '', store: '' };

export const madeUpFolder = (path: RawPath): Entry => ({ ...MADE_UP, kind: 'folder', mode: 0o755, path });

/** Writes one layer of a saved view. Nothing is made on disk until something differs from the layers below. */
export class LayerWriter {
  readonly store: string;
  /** The layer's own folder, which has room for other records too. */
  readonly folder: string;
  readonly views: string;
  /** By path in the layer's own folder. */
  readonly unflushed: Unflushed;
  readonly helper = helper;
  private readonly root: string;
  /** Whether to leave the marks that an overlay needs, which only root can. */
  private readonly stackable: boolean;
  private readonly folders = new Set<RawPath>();
  /** The path of `root` in the layer's own folder. */
  private readonly top: RawPath;
  private readonly linked = new Map<string, RawPath>();
  private readonly listings: Buffer[] = [];
  private readonly spareBytes: Uint8Array[] = [];
  private batch = new Batch();
  private listedBytes = 0;
  private readonly room = { bytes: 0, files: 0 };

  constructor(views: string, store: string, stackable: boolean) {
    this.views = views;
    this.store = store;
    this.stackable = stackable;
    this.folder = `${views}/${store}`;
    this.root = savedLayer({ views }, store);
    this.top = this.root.slice(this.folder.length + 1);
    this.unflushed = new Unflushed(this.folder);
  }

  get isEmpty(): boolean {
    return this.folders.size === 0;
  }

  /** Copies an open file. It may be called again for the same path, if the file changed meanwhile. */
  file(entry: Entry, from: number, stats: fs.Stats, again = false): Entry {
    const to = this.place(entry.path, spaceFor(stats));
    const inode = inodeOf(stats) && `${stats.dev} ${entry.stamp}`;
    const twin = inode && !again ? this.linked.get(inode) : undefined;
    if (again) fs.rmSync(to);
    if (twin) fs.linkSync(pathIn(this.root, twin), to);
    else this.create(entry, to, (fd) => copyContent(from, fd));
    if (inode) this.linked.set(inode, entry.path);
    return { ...entry, store: this.store };
  }

  /** Makes a small file, by the time that `finish` returns. */
  small(path: RawPath, mode: number, timesAndContent: Buffer): void {
    this.makeRoom(path, timesAndContent.length);
    this.unflushed.addFile(below(this.top, path));
    this.batch.add(path, mode, timesAndContent);
    if (this.batch.isFull) this.writeBatch();
  }

  /** Returns once nothing more is written to the layer. */
  release(): void {
    this.helper.endJob();
  }

  sizeOf(path: RawPath): number {
    return fs.statSync(pathIn(this.root, path)).size;
  }

  /** A file that the box makes up. */
  text(path: RawPath, bytes: Buffer): Entry {
    const entry: Entry = { ...MADE_UP, kind: 'file', mode: 0o644, size: bytes.length, store: this.store, path };
    this.create(entry, this.place(path, bytes.length), (fd) => fs.writeFileSync(fd, bytes));
    return entry;
  }

  link(entry: Entry, target: Buffer, { atime, mtime }: fs.Stats): Entry {
    const to = this.place(entry.path, 0);
    fs.symlinkSync(target, to);
    fs.lutimesSync(to, atime, mtime);
    return { ...entry, size: target.length, store: this.store };
  }

  /** Sends an overlay to the folder itself for the content of `entry`, which stands at `path` in the tree. */
  live(path: RawPath, entry: Entry, { atime, mtime }: fs.Stats): Entry {
    const to = this.place(path, 0);
    if (!this.stackable) return entry;
    if (isFolder(entry)) fs.mkdirSync(to);
    else this.create({ ...entry, path }, to, (fd) => fs.ftruncateSync(fd, entry.size));
    if (!isFolder(entry)) mark(to, 'metacopy');
    mark(to, 'redirect', `/${entry.path}`);
    fs.chmodSync(to, entry.mode & PERMISSIONS);
    fs.utimesSync(to, atime, mtime);
    return entry;
  }

  /**
   * Finishes a folder that is new or has changed, after all that it holds. `under` is what the lower layers
   * have in it; without that it hides whatever they have. A folder's `stamp` is its default ACL.
   */
  close(entry: Entry, children: Children, under: Children | undefined, times?: fs.Stats): SavedEntry {
    this.make(entry.path);
    const at = pathIn(this.root, entry.path);
    if (this.stackable) {
      if (!under) mark(at, 'opaque', 'y');
      for (const name of under?.keys() ?? []) {
        if (!children.has(name)) markDeleted(pathIn(this.root, below(entry.path, name)));
      }
    }
    // A file that is made later would take on the default ACL, and change the folder's time.
    this.batch.afterwards.push(() => {
      if (this.stackable) {
        setDefaultAcl(at, entry.stamp);
        fs.chmodSync(at, entry.mode);
      }
      if (times) fs.utimesSync(at, times.atime, times.mtime);
    });
    if (this.batch.isWorthWriting) this.writeBatch();
    const listing = Buffer.from(JSON.stringify([...children].map(([name, child]) => rowOf(name, child))), 'latin1');
    const offset = this.listedBytes;
    this.listings.push(listing);
    this.listedBytes += listing.length;
    if (this.listings.length === HELD_LISTINGS) this.writeListings();
    return { ...entry, store: this.store, size: listing.length, offset };
  }

  /** Keeps something beside the layer's files. `path` is below the saved views; text has a character for each byte. */
  record(path: string, content: string | Buffer): void {
    this.make('');
    fs.writeFileSync(`${this.views}/${path}`, content, 'latin1');
    this.unflushed.addFile(path.slice(this.store.length + 1));
  }

  /** Makes a folder for records, which anyone who is shown it can read. Returns its full path. */
  recordFolder(path: string): string {
    this.make('');
    fs.mkdirSync(`${this.folder}/${path}`, { recursive: true });
    fs.chmodSync(`${this.folder}/${path}`, 0o755);
    this.unflushed.addFolder(path);
    return `${this.folder}/${path}`;
  }

  /** Returns once the layer is on disk, or has the mark that it is not. */
  finish(): void {
    this.writeBatch();
    this.helper.finish();
    this.writeListings();
    this.unflushed.addFile('index');
    this.unflushed.addFolder(parentOf(this.top));
    if (this.unflushed.isMany) markPending(this.folder);
    else this.unflushed.flush();
  }

  private writeBatch(): void {
    const { folders, bytes, afterwards } = this.batch;
    this.helper.do('writeFiles', [this.root, folders, bytes], () => this.spareBytes.push(bytes));
    for (const work of afterwards) this.helper.afterAll(work);
    this.batch = new Batch(this.spareBytes.pop());
  }

  private writeListings(): void {
    fs.appendFileSync(indexOf(this.views, this.store), Buffer.concat(this.listings.splice(0)));
  }

  private create({ mode, path }: Entry, to: Buffer, fill: (fd: number) => void): void {
    using(fs.openSync(to, 'wx', 0o600), (fd) => {
      fill(fd);
      // A core without root has to be able to read its own copy.
      fs.fchmodSync(fd, (mode & PERMISSIONS) | (this.stackable ? 0 : 0o400));
    });
    this.unflushed.addFile(below(this.top, path));
  }

  private make(folder: RawPath): void {
    if (this.folders.has(folder)) return;
    if (folder === '') fs.mkdirSync(this.root, { recursive: true });
    else fs.mkdirSync(this.place(folder, 0));
    this.folders.add(folder);
    this.unflushed.addFolder(below(this.top, folder));
  }

  private place(path: RawPath, bytes: number): Buffer {
    this.makeRoom(path, bytes);
    return pathIn(this.root, path);
  }

  private makeRoom(path: RawPath, bytes: number): void {
    const { room } = this;
    this.make(parentOf(path));
    if (room.bytes < bytes || room.files === 0) {
      Object.assign(room, { bytes: Math.max(bytes, ROOM_STEP.bytes), files: ROOM_STEP.files });
      ensureRoom(this.folder, room.bytes, room.files);
    }
    room.bytes -= bytes;
    room.files--;
  }
}
