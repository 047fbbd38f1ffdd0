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
  isNameStored: boolean;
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
  protected readonly files = new Map<string, SimFile>();
  private readonly random: Random;
  private isKilled = false;

  constructor(random: Random) {
    this.random = random;
  }

  put(path: string, contents: Buffer): void {
    this.files.set(path, { cached: contents, stored: contents, unsynced: [], isNameStored: true });
  }

  contents(path: string): Buffer {
    return this.files.get(path)?.cached ?? Buffer.alloc(0);
  }

  paths(): string[] {
    return [...this.files.keys()];
  }

  /** A new process starts, on a machine that kept running. */
  restart(): void {
    this.isKilled = false;
  }

  /** Each file keeps its unsynced changes up to some point. The write at that point is cut short, or ends in zeros. */
  cutPower(): void {
    this.restart();
    for (const [path, { stored, unsynced, isNameStored }] of this.files) {
      const kept = unsynced.slice(0, this.random(unsynced.length + 1));
      const torn = unsynced[kept.length];
      if (torn && 'bytes' in torn) {
        const part = torn.bytes.subarray(0, this.random(torn.bytes.length));
        kept.push({ ...torn, bytes: this.random(2) ? part : Buffer.concat([part], torn.bytes.length) });
      }
      if (isNameStored) this.put(path, kept.reduce(applied, stored));
      else this.files.delete(path);
    }
  }

  open(path: string): DiskFile {
    this.begin('open');
    const file = this.files.get(path) ?? {
      cached: Buffer.of(),
      stored: Buffer.of(),
      unsynced: [],
      isNameStored: false,
    };
    this.files.set(path, file);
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
    this.files.delete(path);
  }

  syncFolder(path: string): void {
    this.begin('syncFolder');
    for (const [name, file] of this.files) if (name.slice(0, name.lastIndexOf('/')) === path) file.isNameStored = true;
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
