import * as fs from 'node:fs';
import { codeOf, messageOf, Refusal } from '../../../shared/errors.ts';
import { KIB, MIB } from '../../../shared/limits.ts';
import type { Layout } from '../../files/layout.ts';
import { diskSpace } from '../../system/space.ts';
import { inThread } from '../in-thread.ts';
import { report } from '../report.ts';
import type { Reading } from './account.ts';
import { shrink, shutDown } from './ext4.ts';
import { Flusher, unmountBy } from './flusher.ts';
import { INODE_BYTES, MOST_JOURNAL_MIB } from './image.ts';
import type { OpenedDisk } from './open.ts';
import { pace } from './pace.ts';
import { usageOfDisk } from './use.ts';

/** A task that has written this much is paced. */
const HEAVY_BYTES = 16 * MIB;
/** Above this much free space, it is the guard's job to leave room for every flush. */
const ROOMY_BYTES = 32 * MIB;
const JOURNAL_ENTRY_BYTES = MIB;
/** An image that takes this much more than its files is worth shrinking at the end. */
const WASTED_BYTES = MIB;

/** How much of these bytes can still be on their way to the image. What `fallocate` has only promised never is. */
function unwrittenOf(bytes: number): number {
  if (bytes <= MOST_JOURNAL_MIB * MIB) return bytes;
  const lines = fs.readFileSync('/proc/meminfo', 'latin1').matchAll(/^(?:Dirty|Writeback): +(\d+)/gm);
  // The kernel does not count changes that wait for the journal as dirty.
  return Math.min(
    bytes,
    [...lines].reduce((sum, [, kib]) => sum + Number(kib) * KIB, MOST_JOURNAL_MIB * MIB),
  );
}

/** Where one run of a task writes: a disk of its own, or plain folders on the box's. */
export class TaskDisk {
  /** Called once if files may have been lost. */
  onLoss = () => {};
  readonly isOwn: boolean;
  readonly layout: Layout;
  readonly opened: OpenedDisk | undefined;
  private readonly flusher: Flusher;
  private readonly leave: () => Promise<void>;
  /** Whether the last flush found the disk as blank as it was at the start, with no other begun since. */
  private isFlushedBlank = false;
  private flushes = 0;
  private hasEnded = false;
  private isAbandoned = false;
  private paced: Promise<unknown> | undefined;
  private unpace = async () => {};
  private keptMount: number | undefined;
  private closed: Promise<void> | undefined;

  constructor(layout: Layout, shared: () => Flusher, opened?: OpenedDisk) {
    [this.layout, this.opened] = [layout, opened];
    this.isOwn = opened?.isOwn ?? false;
    this.flusher = opened?.fd === undefined ? shared() : new Flusher(opened.fd);
    this.leave = this.flusher.use(() => this.onLoss());
  }

  /**
   * Keeps the mount that shows this folder in being until the disk is closed. An overlay flushes the disk as it is
   * unmounted, which would lose the task's files if the box's disk were full just then.
   */
  keepMounted(folder: string): void {
    if (this.isOwn) this.keptMount = fs.openSync(folder, fs.constants.O_RDONLY | fs.constants.O_DIRECTORY);
  }

  /** The task's `error`, if a flush has failed. */
  get loss(): string | undefined {
    const failure = this.hasEnded ? undefined : this.flusher.failure;
    const why = failure && (codeOf(failure) ?? messageOf(failure));
    return why && `The task's files could not be flushed to the disk (${why}), so some may be lost.`;
  }

  /** Whether the task has no file at all. If it began with none, any that it makes or changes takes a new inode. */
  private get isBlank(): boolean {
    return (
      !this.closed && this.opened?.isBlank === true && usageOfDisk(this.flusher.fd).files === this.opened.used.files
    );
  }

  /** Whether a flush is sure to have nothing to write. */
  private get isFlushedAsIs(): boolean {
    return this.hasEnded || (this.isFlushedBlank && this.isBlank);
  }

  /** For the guard, and only for a disk of its own. */
  read(): Reading {
    const used = usageOfDisk(this.flusher.fd);
    const needed = used.bytes + used.files * INODE_BYTES;
    const written = (fs.statSync(this.layout.image, { throwIfNoEntry: false })?.blocks ?? 0) * 512;
    if (needed > HEAVY_BYTES && !this.closed) {
      this.paced ??= pace(this.flusher.fd).then(
        (undo) => {
          this.unpace = undo;
        },
        report(`The disk of task ${this.layout.id} was not paced`),
      );
    }
    const owedBytes = unwrittenOf(Math.max(needed - written, 0));
    return { used, takenBytes: written + owedBytes, owedBytes };
  }

  /** False if a flush would fail for want of room on the box's disk. Plain folders get their room as they are written. */
  fits(): boolean {
    if (!this.isOwn || this.closed || this.loss || this.isFlushedAsIs) return true;
    const { freeBytes } = diskSpace(this.layout.root);
    return freeBytes > ROOMY_BYTES || freeBytes > this.read().owedBytes + JOURNAL_ENTRY_BYTES;
  }

  /** Resolves once all that the task wrote before this call is on disk. Rejects with a Refusal. */
  async flush(): Promise<void> {
    if (this.loss) throw new Refusal('unavailable', this.loss);
    if (this.isFlushedAsIs) return;
    if (this.closed) throw new Refusal('conflict', "The task's files were thrown away for their size.");
    const wasBlank = this.isBlank;
    this.isFlushedBlank = false;
    const turn = ++this.flushes;
    await this.flusher.flush().catch(() => {
      throw new Refusal('unavailable', this.loss as string);
    });
    this.isFlushedBlank = wasBlank && turn === this.flushes && this.isBlank;
  }

  /** Flushes what a worker left. Nothing that happens to the disk afterwards can cost it a file. */
  async flushLast(): Promise<void> {
    await this.flush();
    this.hasEnded = true;
  }

  /** Keeps what is not yet written from ever reaching the box's disk. The task's files are of no use afterwards. */
  async abandon(): Promise<void> {
    if (!this.isOwn) return;
    this.isAbandoned = true;
    await shutDown(this.flusher.fd);
  }

  /** Removes the task's files, and resolves once their space is free. */
  async discard(): Promise<void> {
    await this.close().finally(() => inThread('discard', this.layout));
  }

  /** Unmounts a disk of its own, unless a job is still reading it. */
  close(): Promise<void> {
    this.closed ??= this.isOwn ? this.unmount() : this.leave();
    return this.closed;
  }

  private async unmount(): Promise<void> {
    try {
      if (this.keptMount !== undefined) await unmountBy(this.keptMount);
      await Promise.all([this.flusher.idle(), this.paced]);
      await this.unpace();
      if (this.isAbandoned || this.loss) return;
      const { used, takenBytes } = this.read();
      if (takenBytes - used.bytes > WASTED_BYTES) await shrink(this.flusher.fd);
    } finally {
      await this.leave();
    }
  }
}
