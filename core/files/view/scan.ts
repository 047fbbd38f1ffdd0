// Goes through a folder, and writes what differs from its last saved view as a new layer.
import * as fs from 'node:fs';
import { MIB } from '../../../shared/limits.ts';
import { type EnvFolders, isEnvFileName } from '../../../shared/scrub/names.ts';
import { ifPresent, isWithin, using } from '../../system/files.ts';
import { needMemory, pause, reportProgress } from '../../system/job.ts';
import { mountTable } from '../../system/mount-table.ts';
import { attributesOf, DEFAULT_ACL } from '../attributes.ts';
import { nameIn, openReadable } from '../content.ts';
import { TOP } from '../layout.ts';
import { isBuildFileName } from '../outputs.ts';
import type { Owner } from '../owner.ts';
import {
  below,
  type Children,
  childrenOf,
  type Entry,
  entryOf,
  inside,
  isFolder,
  type RawPath,
  stampOf,
  toRaw,
} from '../tree.ts';
import type { Hidden } from './hidden.ts';
import type { Ignored } from './ignored.ts';
import type { LayerWriter } from './layer-writer.ts';
import { type QuickCopy, quickCopy, quickStamp } from './quick.ts';
import { unsettledMs } from './settled.ts';

/** A file this large is shared live, not copied. */
const LARGE_FILE_BYTES = 256 * MIB;
const LARGE_IGNORED_BYTES = 16 * MIB;
/** The memory that a name takes while its folder is read. */
const ENTRY_BYTES = 1000;
const COPY_TRIES = 3;
/** Of a file's hard links, this many are remembered. */
const NAMES_OF_A_FILE = 8;
const MOST_ENVLESS = 10_000;

export interface ScanParts {
  base: string;
  owner: Owner;
  /** The path of the base in the tree. */
  prefix: RawPath;
  writer: LayerWriter;
  hidden: Hidden;
  /** Undefined where git's rules do not count, as in a workspace. */
  ignored?: Ignored;
  /** False if nothing may be shared live. */
  shares: boolean;
  /** Gives the `.git` that the task is to see in this folder of the tree, unless that is a name like any other. */
  git?: (folder: RawPath, old: Entry | undefined) => { entry?: Entry } | undefined;
}

/** The folder of the last view to which a new layer can add. */
export const savedFolder = (old: Entry | undefined): Entry | undefined =>
  isFolder(old) && old?.store !== 'base' ? old : undefined;

export class Scan {
  /** The kinds of entry that are shared live. */
  readonly shared = new Set<Entry['kind']>();
  /** The paths of the files that have several, by inode. */
  readonly links = new Map<number, RawPath[]>();
  readonly envFolders: EnvFolders = { with: [], without: [] };
  hasBuildFile = false;
  /** How many `.env` files it has met, and names that it did not look into. */
  private doubts = 0;
  private readonly parts: ScanParts;
  private readonly mounts: RawPath[];
  private readonly quick: QuickCopy;
  private count = 0;
  private widest = 0;

  constructor(parts: ScanParts) {
    this.parts = parts;
    this.mounts = mountTable('latin1').flatMap(({ point }) => inside(toRaw(parts.base), point) || []);
    const { owner, writer, hidden, prefix } = parts;
    this.quick = {
      uid: owner.uid,
      store: writer.store,
      isSettled: (changedMs) => unsettledMs(changedMs) === 0,
      isWanted: (path) => !hidden.has(inside(prefix, path) as RawPath, false),
      write: (path, mode, bytes) => writer.small(path, mode, bytes),
    };
  }

  /** The open folder as the view has it, which is `old` itself if nothing in it changed. `path` is in the base. */
  folder(fd: number, stats: fs.Stats, path: RawPath, old: Entry | undefined): Entry {
    const { prefix, writer, git, hidden } = this.parts;
    const under = savedFolder(old);
    const [before, children]: [Children, Children] = [childrenOf(under), new Map()];
    const names = fs.readdirSync(`/proc/self/fd/${fd}`, 'latin1');
    // One folder is in memory at a time, so only the widest counts.
    needMemory(Math.max(names.length - this.widest, 0) * ENTRY_BYTES);
    this.widest = Math.max(this.widest, names.length);
    const isShown = names.includes('.git') && !hidden.has(below(path, '.git'), true);
    const repository = isShown ? git?.(below(prefix, path), before.get('.git')) : undefined;
    const [doubts, envless] = [this.doubts, this.envFolders.without.length];
    if (repository?.entry) children.set('.git', repository.entry);
    let isChanged = repository?.entry !== undefined && repository.entry !== before.get('.git');
    for (const name of names) {
      reportProgress('Saving a view of the folder', ++this.count);
      if (repository && name === '.git') continue;
      const was = before.get(name);
      const isSame = was && !isFolder(was) && was.store !== 'base' && quickStamp(fd, name) === was.stamp;
      const own = below(path, name);
      const copied = isSame || isFolder(was) ? undefined : quickCopy(fd, name, below(prefix, own), this.quick);
      const child = isSame ? was : (copied ?? this.child(nameIn(fd, name), own, was));
      if (child) children.set(name, child);
      if (child && child !== was) isChanged = true;
      if (!child || child.store === 'base' || isEnvFileName(name)) this.doubts++;
      this.hasBuildFile ||= isBuildFileName(name);
    }
    if (names.some(isEnvFileName)) this.envFolders.with.push(path);
    // It stands for all the folders in it.
    if (this.doubts === doubts && path !== '' && envless < MOST_ENVLESS)
      this.envFolders.without.splice(envless, Infinity, path);
    const entry = entryOf(stats, '', below(prefix, path)) as Entry;
    entry.stamp = attributesOf(fd)[DEFAULT_ACL] ?? '';
    const same =
      under?.mode === entry.mode && under.stamp === entry.stamp && before.size === children.size && !isChanged;
    // Only the folders on the way to the one being read stay in memory.
    if (under) under.children = undefined;
    if (same) return under;
    return writer.close(entry, children, under && before, stats);
  }

  private child(at: Buffer, path: RawPath, old: Entry | undefined): Entry | undefined {
    const { hidden, owner, prefix, writer } = this.parts;
    const stats = fs.lstatSync(at, { throwIfNoEntry: false });
    if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return undefined;
    if (hidden.has(path, stats.isDirectory())) return void hidden.found.push(path);
    if (stats.isFile() && stats.nlink > 1)
      this.links.set(stats.ino, [...(this.links.get(stats.ino) ?? []), path].slice(0, NAMES_OF_A_FILE));
    if (this.isShared(path, stats)) return this.share(path, stats, old);
    if (!stats.isDirectory() && old?.store !== 'base' && old?.stamp === stampOf(stats)) return old;
    if (stats.isSymbolicLink()) {
      const target = ifPresent(() => fs.readlinkSync(at, 'buffer'));
      return target && writer.link(entryOf(stats, '', below(prefix, path)) as Entry, target, stats);
    }
    const opened = openReadable(at, owner);
    if (!opened) return undefined;
    return using(opened.fd, (fd) =>
      opened.stats.isDirectory() ? this.folder(fd, opened.stats, path, old) : this.file(fd, opened.stats, path),
    );
  }

  private isShared(path: RawPath, stats: fs.Stats): boolean {
    const { shares, owner, ignored, prefix, hidden, base } = this.parts;
    const isFolder = stats.isDirectory();
    if (!shares || (!isFolder && stats.size < LARGE_IGNORED_BYTES)) return false;
    if ((isFolder || stats.size < LARGE_FILE_BYTES) && !ignored?.has(below(prefix, path), isFolder)) return false;
    // An overlay would take a path below TOP for one in the view's own tree, and it does not see into other mounts.
    if (isWithin(path, TOP) || this.mounts.some((mount) => isWithin(path, mount) || isWithin(mount, path)))
      return false;
    if (!isFolder) return stats.uid === owner.uid || (stats.mode & 0o004) !== 0;
    return stats.uid === owner.uid && !hidden.reachesInto(base, path);
  }

  private share(path: RawPath, stats: fs.Stats, old: Entry | undefined): Entry {
    const entry = entryOf(stats, 'base', path) as Entry;
    this.shared.add(entry.kind);
    if (isFolder(entry)) entry.stamp = '';
    if (old?.store === 'base' && old.stamp === entry.stamp && old.mode === entry.mode) return old;
    return this.parts.writer.live(below(this.parts.prefix, path), entry, stats);
  }

  /** Copies a file so that any later change to it shows in its stamp. */
  private file(fd: number, first: fs.Stats, path: RawPath): Entry {
    const { writer, prefix } = this.parts;
    for (let [stats, tries] = [first, 1]; ; tries++) {
      const leftMs = unsettledMs(stats.ctimeMs);
      if (leftMs > 0) pause(leftMs);
      const entry = writer.file(entryOf(stats, '', below(prefix, path)) as Entry, fd, stats, tries > 1);
      stats = fs.fstatSync(fd);
      if (stampOf(stats) === entry.stamp) return entry;
      if (tries === COPY_TRIES) return { ...entry, stamp: '', size: writer.sizeOf(entry.path) };
    }
  }
}
