// Puts a task's changes into the stored home. A file that another task has changed too is merged, or else stays in both
// versions, and the newer keeps the name.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import { savedSuffix } from '../files/tree.ts';
import { removeTrees, using } from '../system/files.ts';
import { flushTrees } from '../system/flush.ts';
import { cannotStartAgain, needMemory } from '../system/job.ts';
import { ensureRoom } from '../system/space.ts';
import { Databases, PART_ENDS } from './databases.ts';
import { contentOf, type Stamp } from './load.ts';
import { type Contest, mergeFile } from './merge.ts';
import { stagingIn } from './store.ts';
import { copierFrom, Destination, type Listing, pathIn, usageOf } from './tree.ts';

/** For all files together, since the person's other tasks wait for their homes meanwhile. */
const MERGE_MS = 30_000;

type Storing = Pick<Contest, 'layout' | 'store' | 'isLate'>;

const isWithin = (folder: string, path: string): boolean => `${path}/`.startsWith(`${folder}/`);

function changedIn(now: Listing, before: Map<string, Stamp>, stored: Destination, own: Databases): Listing {
  const isNew = (path: string) => now.get(path)?.ctimeMs !== before.get(path)?.changedMs;
  const paths = new Set<string>();
  for (const [path, stats] of now)
    if (stats.isFile() ? own.partsOf(own.mainOf(path), isNew).length > 0 : isNew(path)) paths.add(path);
  // Another task may have put something else in the place of a folder in which this one has only edited a file.
  for (const path of paths) {
    const folder = dirname(path);
    if (!paths.has(folder) && now.has(folder) && !stored.find(folder)?.isDirectory()) paths.add(folder);
  }
  return new Map([...now].filter(([path]) => paths.has(path)));
}

export class Changes {
  private readonly storing: Storing;
  /** The task's home as it got it, and as it left it. */
  private readonly before: Map<string, Stamp>;
  private readonly now: Listing;
  /** What is still to take its place in the stored home. */
  private readonly changed: Listing;
  private readonly stored: Destination;
  /** Among the task's files. */
  private readonly databases: Databases;
  private readonly staging: string;
  private readonly numbers: Map<string, number>;

  constructor(storing: Storing, before: Map<string, Stamp>, now: Listing) {
    this.storing = storing;
    this.before = before;
    this.now = now;
    this.stored = new Destination(storing.store);
    this.staging = stagingIn(dirname(storing.store));
    this.databases = new Databases(storing.layout.home, (path) => now.get(path));
    this.changed = changedIn(now, before, this.stored, this.databases);
    this.numbers = new Map([...this.changed.keys()].map((path, at) => [path, at]));
  }

  /** With the store locked. Returns once all is on disk. */
  store(): void {
    const { bytes, files } = usageOf(this.changed);
    const contested = [...this.changed.keys()].filter((path) => this.isContested(path));
    // Nobody can foresee what a merge takes, and it may be cut off halfway. So it gets a process of its own.
    if (contested.length > 0) needMemory(Number.MAX_SAFE_INTEGER);
    cannotStartAgain();
    removeTrees(this.staging);
    ensureRoom(this.storing.store, bytes, files);
    fs.mkdirSync(this.staging);
    try {
      const merged = this.stage(contested);
      for (const path of contested.filter((path) => !merged.has(path))) {
        if (this.storing.isLate) this.putOwnAside(path);
        else this.linkAside(path);
      }
      // A database and its log cannot be replaced in one step, so a crash in between must find them whole elsewhere.
      const logged = [...merged].filter((path) => this.stored.find(`${path}-wal`));
      const spares = logged.flatMap((path) => this.linkAside(path));
      for (const path of this.removable()) this.remove(path);
      for (const [path, stats] of this.changed) this.replace(path, stats);
      for (const spare of spares) this.stored.clear(spare);
      for (const folder of this.stored.folders) using(fs.openSync(this.inStore(folder), 'r'), fs.fsyncSync);
    } finally {
      removeTrees(this.staging);
    }
  }

  private inStore(path: string): Buffer {
    return pathIn(this.storing.store, path);
  }

  private stagedAt(path: string): string {
    return `${this.staging}/${this.numbers.get(path)}`;
  }

  /** A file's path, and then those of its logs that any version of the home has. */
  private partsOf(main: string): string[] {
    const isKnown = (part: string) =>
      part === main || this.now.has(part) || this.before.has(part) || this.stored.find(part);
    return this.databases.partsOf(main, isKnown);
  }

  /** Whether another task has changed this path too. A database is named by its main file. */
  private isContested(path: string): boolean {
    if (this.databases.mainOf(path) !== path) return false;
    const [own, found] = [this.changed.get(path) as fs.Stats, this.stored.find(path)];
    const parts = own.isFile() ? this.partsOf(path) : [path];
    if (parts.some((part) => this.stored.find(part)?.isFile())) return parts.some((part) => this.hasOtherChanged(part));
    // A link is one value, and the newer simply replaces it.
    if (!found || !this.storing.isLate || !this.hasOtherChanged(path)) return false;
    return contentOf(this.storing.store, path, found) !== contentOf(this.storing.layout.home, path, own);
  }

  /** Whether the stored entry is another than the one that the task got. */
  private hasOtherChanged(path: string): boolean {
    const found = this.stored.find(path);
    return (found && contentOf(this.storing.store, path, found)) !== this.before.get(path)?.content;
  }

  /** Each file is whole and on disk before it takes the place of another. Returns those that could be merged. */
  private stage(contested: string[]): Set<string> {
    const deadline = performance.now() + MERGE_MS;
    const merged = new Set(contested.filter((path) => this.merge(path, deadline)));
    const copy = copierFrom(this.storing.layout.home);
    for (const [path, stats] of this.changed) {
      if (!stats.isDirectory() && !merged.has(path)) copy(path, stats, Buffer.from(this.stagedAt(path)));
    }
    flushTrees(this.staging);
    return merged;
  }

  private merge(path: string, deadline: number): boolean {
    const [own, stored, others] = [this.changed.get(path), this.stored.find(path), this.partsOf(path).slice(1)];
    if (!own?.isFile() || !stored?.isFile()) return false;
    const startBytes = Number.parseInt(this.before.get(path)?.content ?? '', 10) || 0;
    const contest = { ...this.storing, path, stored, own, startBytes, deadline };
    if (!mergeFile(contest, others.length > 0, this.stagedAt(path))) return false;
    for (const part of others) for (const listing of [this.changed, this.now]) listing.delete(part);
    return true;
  }

  /** A free name for the version that does not win. After a crash, one task's changes are stored a second time. */
  private asideOf(path: string): string {
    // The kernel would refuse a much longer name.
    const first = `${path.replace(/([^/]{200})[^/]+$/, '$1')}${savedSuffix(this.storing.layout.id)}`;
    for (let count = 1; ; count++) {
      const aside = count === 1 ? first : `${first}-${count}`;
      if (!PART_ENDS.some((end) => this.now.has(aside + end) || this.stored.find(aside + end))) return aside;
    }
  }

  /** Gives a stored file or database a second name. Returns the new paths. */
  private linkAside(path: string): string[] {
    const aside = this.asideOf(path);
    const ends = this.partsOf(path).flatMap((part) =>
      this.stored.find(part)?.isFile() ? part.slice(path.length) : [],
    );
    for (const end of ends) fs.linkSync(this.inStore(path + end), this.inStore(aside + end));
    return ends.map((end) => aside + end);
  }

  /** Stores the task's file, database or folder under another name. */
  private putOwnAside(path: string): void {
    const aside = this.asideOf(path);
    const names = this.changed.get(path)?.isDirectory()
      ? [...this.changed.keys()].filter((name) => isWithin(path, name))
      : this.partsOf(path).filter((name) => name === path || this.databases.mainOf(name) === path);
    for (const name of names) {
      const stats = this.changed.get(name);
      if (stats) this.place(name, stats, aside + name.slice(path.length));
      this.changed.delete(name);
      this.before.delete(name);
    }
  }

  /** A file is replaced in one step, but a folder has to go before something else takes its name. */
  private isGone(path: string): boolean {
    const left = this.now.get(path);
    return !left || (!left.isDirectory() && this.stored.find(path)?.isDirectory() === true);
  }

  /** What the task has removed, each folder after what is in it. What another task has changed stays, a database whole. */
  private removable(): string[] {
    const find = (path: string) => this.stored.find(path);
    const stored = new Databases(this.storing.store, find);
    const isChangedPart = (part: string) => find(part)?.isFile() && this.hasOtherChanged(part);
    const stays = (path: string) =>
      this.hasOtherChanged(path) ||
      (find(path)?.isFile() && stored.partsOf(stored.mainOf(path), isChangedPart).length > 0);
    return [...this.before.keys()].reverse().filter((path) => this.isGone(path) && !stays(path));
  }

  /** A folder that another task has filled meanwhile stays. */
  private remove(path: string): void {
    const found = this.stored.find(path);
    if (!found) return;
    try {
      (found.isDirectory() ? fs.rmdirSync : fs.unlinkSync)(this.inStore(path));
      this.stored.folders.delete(path);
    } catch (error) {
      if (codeOf(error) !== 'ENOTEMPTY') throw error;
    }
  }

  private replace(path: string, stats: fs.Stats): void {
    const { stored } = this;
    const isInTheWay = !stats.isDirectory() && stored.find(path)?.isDirectory();
    // All that is left in that folder is another task's work.
    if (isInTheWay && this.storing.isLate) {
      this.putOwnAside(path);
      return;
    }
    const others = stats.isFile() && this.databases.mainOf(path) === path ? this.partsOf(path).slice(1) : [];
    for (const part of others) if (!this.now.has(part) && stored.find(part)?.isFile()) stored.clear(part);
    if (isInTheWay) {
      fs.renameSync(this.inStore(path), this.inStore(this.asideOf(path)));
      for (const folder of stored.folders) if (isWithin(path, folder)) stored.folders.delete(folder);
    }
    this.place(path, stats, path);
  }

  private place(path: string, stats: fs.Stats, to: string): void {
    if (stats.isDirectory()) this.stored.makeFolder(to, stats.mode);
    else fs.renameSync(this.stagedAt(path), this.stored.clear(to, true));
  }
}
