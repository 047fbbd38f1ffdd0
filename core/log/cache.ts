import { hash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { type Disk, type DiskFile, realDisk, replaceDurably } from '../system/disk.ts';
import type { DamageRecord, Head } from './chain.ts';
import type { LogFile } from './log-file.ts';
import type { IndexSummary } from './log-index.ts';
import { cutSketches } from './search/sketches.ts';

/** All that replaying the log up to `head` would give. */
export interface Snapshot {
  head: Head;
  damage: DamageRecord;
  index: IndexSummary;
  /** The archives that were missing when the index was built. */
  unindexed: string[];
  /** As the reducer saved it. */
  state: unknown;
}

/** Changes whenever the shape of the index or of the snapshot does. */
const FORMAT = 'cache 2';
const SUM_BYTES = 32;

/** Takes no bytes, as on a full disk, so the index stays in memory. */
const NO_FILE: DiskFile = { size: () => 0, read: () => 0, write: () => 0, truncate() {}, sync() {}, close() {} };

/** The folder of the index, the snapshot and the sketches. Whatever is wrong with it costs only time, so no method throws. */
export class Cache {
  readonly sketchPath: string;
  private readonly folder: string;
  private readonly snapshotPath: string;
  private readonly format: string;

  /** `format` names the shape of the state, so that a snapshot from another version reads as damaged. */
  constructor(folder: string, format: string) {
    this.folder = folder;
    this.sketchPath = join(folder, 'sketches');
    this.snapshotPath = join(folder, 'snapshot');
    this.format = `${FORMAT} ${format}`;
  }

  openIndex(disk: Disk): DiskFile {
    try {
      this.makeFolder();
      return disk.open(join(this.folder, 'index'), 'create');
    } catch {
      return NO_FILE;
    }
  }

  /** Undefined if the snapshot is missing or damaged, if `log` lacks the line that it ends on, or if an archive is back. */
  readSnapshot(log: LogFile): Snapshot | undefined {
    try {
      const bytes = readFileSync(this.snapshotPath);
      const body = bytes.subarray(SUM_BYTES);
      if (!this.sumOf(body).equals(bytes.subarray(0, SUM_BYTES))) return undefined;
      const snapshot: Snapshot = deserialize(body);
      const unindexed = log.archives.filter(({ name }) => snapshot.unindexed.includes(name));
      if (unindexed.filter(({ isMissing }) => isMissing).length < snapshot.unindexed.length) return undefined;
      return log.hashOfLineEndingAt(snapshot.head.bytes) === snapshot.head.hash ? snapshot : undefined;
    } catch {
      return undefined;
    }
  }

  /** Returns whether it was written. */
  writeSnapshot(snapshot: Snapshot): boolean {
    try {
      this.makeFolder();
      const body = serialize(snapshot);
      replaceDurably(this.snapshotPath, Buffer.concat([this.sumOf(body), body]));
      return true;
    } catch {
      return false;
    }
  }

  /** Keeps only the sketches of the lines that the boot's snapshot stood for. Returns false if it could not. */
  cutSketches(salt: number, logBytes: number): boolean {
    try {
      if (logBytes === 0) rmSync(this.sketchPath, { force: true, recursive: true });
      if (!existsSync(this.sketchPath)) return true;
      const file = realDisk.open(this.sketchPath, 'create');
      try {
        cutSketches(file, salt, logBytes);
      } finally {
        file.close();
      }
      return true;
    } catch {
      return false;
    }
  }

  dropSnapshot(): void {
    try {
      rmSync(this.snapshotPath, { force: true, recursive: true });
    } catch {
      // If the snapshot stays and a boot uses it, the audit after that boot still finds any damage.
    }
  }

  private makeFolder(): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
  }

  private sumOf(body: Buffer): Buffer {
    return hash('sha256', `${this.format} ${hash('sha256', body)}`, 'buffer');
  }
}
