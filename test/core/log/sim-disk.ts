// A disk in memory that fails on request, and forgets at a power cut what was not synced.

import type { Disk, DiskFile } from '../../../core/system/disk.ts';
import type { Random } from '../../../scripts/torture/random.ts';

/** `short` takes half of a write and reports no error. `kill` ends the process just before the operation. */
export const FAULT_KINDS = ['EIO', 'ENOSPC', 'short', 'kill'] as const;

export interface Fault {
  /** The number of the operation that fails, from 1. */
  at: number;
  kind: (typeof FAULT_KINDS)[number];
  /** Whether every later operation of the same name fails too. */
  forGood: boolean;
}

type Change = { size: number } | { position: number; bytes: Buffer };

interface SimFile {
  /** What a process reads. */
  cached: Buffer;
  stored: Buffer;
  unsynced: Change[];
}

/** A change to a folder: these names now stand for these files, or for none. It reaches the disk whole or not at all. */
type Naming = [path: string, file: SimFile | undefined][];

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf('/'));

function rename(names: Map<string, SimFile>, naming: Naming): void {
  for (const [path, file] of naming) file ? names.set(path, file) : names.delete(path);
}

function applied(contents: Buffer, change: Change): Buffer {
  if ('size' in change) return Buffer.concat([contents], change.size);
  const result = Buffer.concat([contents], Math.max(contents.length, change.position + change.bytes.length));
  change.bytes.copy(result, change.position);
  return result;
}

export class SimDisk implements Disk {
  fault: Fault | undefined;
  operations = 0;
  /** The names of the operations that the fault has hit. */
  readonly hit = new Set<string>();
  /** The names that a process sees, those that are on the disk, and the changes that lie between the two. */
  protected files = new Map<string, SimFile>();
  private readonly storedNames = new Map<string, SimFile>();
  private namings: Naming[] = [];
  private readonly random: Random;
  private isKilled = false;

  constructor(random: Random) {
    this.random = random;
  }

  put(path: string, contents: Buffer): void {
    const file = { cached: contents, stored: contents, unsynced: [] };
    for (const names of [this.files, this.storedNames]) names.set(path, file);
  }

  contents(path: string): Buffer {
    return this.files.get(path)?.cached ?? Buffer.alloc(0);
  }

  paths(): string[] {
    return [...this.files.keys()];
  }

  kill(): void {
    this.isKilled = true;
  }

  /** A new process starts, on a machine that kept running. */
  restart(): void {
    this.isKilled = false;
  }

  /**
   * Each file keeps its unsynced changes up to some point. The write at that point is cut short, or ends in zeros.
   * Each folder keeps its own up to some point too, whatever the others do.
   */
  cutPower(): void {
    this.restart();
    const stopped = new Set<string>();
    for (const naming of this.namings.splice(0)) {
      const folder = folderOf(naming[0][0]);
      if (this.random(2)) stopped.add(folder);
      if (!stopped.has(folder)) rename(this.storedNames, naming);
    }
    this.files = new Map();
    for (const [path, { stored, unsynced }] of this.storedNames) {
      const kept = unsynced.slice(0, this.random(unsynced.length + 1));
      const torn = unsynced[kept.length];
      if (torn && 'bytes' in torn) {
        const part = torn.bytes.subarray(0, this.random(torn.bytes.length));
        kept.push({ ...torn, bytes: this.random(2) ? part : Buffer.concat([part], torn.bytes.length) });
      }
      this.put(path, kept.reduce(applied, stored));
    }
  }

  open(path: string, mode = 'create'): DiskFile {
    this.begin('open');
    if (!this.files.has(path)) {
      if (mode === 'read') throw Object.assign(new Error(`ENOENT: ${path}`), { code: 'ENOENT' });
      this.name([[path, { cached: Buffer.of(), stored: Buffer.of(), unsynced: [] }]]);
    }
    const file = this.files.get(path);
    const change = (made: Change): void => {
      file.cached = applied(file.cached, made);
      file.unsynced.push(made);
    };
    return {
      size: () => this.begin('size') && file.cached.length,
      read: (into, position) => this.begin('read') && file.cached.subarray(position).copy(into),
      write: (bytes, position) => {
        const count = Math.floor(bytes.length * this.begin('write'));
        if (count > 0) change({ position, bytes: Buffer.from(bytes.subarray(0, count)) });
        return count;
      },
      truncate: (size) => void (this.begin('truncate') && change({ size })),
      sync: () => (this.random(2) ? this.sync(file) : new Promise(setImmediate).then(() => this.sync(file))),
      close() {},
    };
  }

  remove(path: string): void {
    this.begin('remove');
    this.name([[path, undefined]]);
  }

  rename(from: string, to: string): void {
    this.begin('rename');
    this.name([
      [to, this.files.get(from)],
      [from, undefined],
    ]);
  }

  sizeOf(path: string): number | undefined {
    this.begin('sizeOf');
    return this.files.get(path)?.cached.length;
  }

  list(folder: string): string[] {
    this.begin('list');
    return this.paths().flatMap((path) => (folderOf(path) === folder ? [path.slice(folder.length + 1)] : []));
  }

  makeFolder(): void {
    this.begin('makeFolder');
  }

  syncFolder(path: string): void {
    this.begin('syncFolder');
    const isHere = (naming: Naming) => folderOf(naming[0][0]) === path;
    for (const naming of this.namings.filter(isHere)) rename(this.storedNames, naming);
    this.namings = this.namings.filter((naming) => !isHere(naming));
  }

  private name(naming: Naming): void {
    rename(this.files, naming);
    this.namings.push(naming);
  }

  protected sync(file: SimFile): void {
    try {
      this.begin('sync');
    } catch (error) {
      // As on Linux: the pages count as clean from now on, so a second fsync would succeed without writing them.
      if (!this.isKilled) file.unsynced = file.unsynced.filter((change) => 'size' in change);
      throw error;
    }
    file.stored = file.unsynced.splice(0).reduce(applied, file.stored);
  }

  /** Throws if the operation fails. Else returns the share of it that is done, which is 1 but for a short write. */
  private begin(name: string): number {
    const { fault } = this;
    if (this.isKilled) throw new Error('the process is dead');
    if (++this.operations !== fault?.at && !(fault?.forGood && this.hit.has(name))) return 1;
    if (fault.kind === 'short' && name !== 'write') return 1;
    this.hit.add(name);
    if (fault.kind === 'short') return 0.5;
    this.isKilled = fault.kind === 'kill';
    throw Object.assign(new Error(`${fault.kind}: ${name}`), { code: fault.kind });
  }
}
