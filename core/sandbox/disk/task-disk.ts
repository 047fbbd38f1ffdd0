import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { codeOf, messageOf, Refusal } from '../../../shared/errors.ts';
import type { Layout } from '../../files/layout.ts';
import { declareAsync } from '../../system/libc.ts';
import { inThread } from '../in-thread.ts';
import type { Reading } from './account.ts';
import { diskThreads, Flusher } from './flusher.ts';
import { INODE_BYTES } from './image.ts';
import type { OpenedDisk } from './open.ts';
import { usageOfDisk } from './use.ts';

const EXT4_IOC_SHUTDOWN = 0x8004587d;
const WITHOUT_FLUSHING = 2;

const ioctl = declareAsync('int ioctl(int fd, ulong request, void *argument)');
const close = promisify(fs.close);

/** Where one run of a task writes: a disk of its own, or plain folders on the box's. */
export class TaskDisk {
  /** Called once if files may have been lost. */
  onLoss = () => {};
  readonly isOwn: boolean;
  readonly layout: Layout;
  readonly opened: OpenedDisk | undefined;
  private readonly flusher: Flusher;
  private readonly tellLoss = () => this.onLoss();
  /** Whether the last flush found the disk as blank as it was at the start, with no other begun since. */
  private isFlushedBlank = false;
  private flushes = 0;
  private hasEnded = false;
  private closed: Promise<void> | undefined;

  constructor(layout: Layout, shared: () => Flusher, opened?: OpenedDisk) {
    [this.layout, this.opened] = [layout, opened];
    this.isOwn = opened?.fd !== undefined;
    this.flusher = opened?.fd === undefined ? shared() : new Flusher(opened.fd);
    this.flusher.onFailure.add(this.tellLoss);
  }

  /** The task's `error`, if a flush has failed. */
  get loss(): string | undefined {
    const failure = this.hasEnded ? undefined : this.flusher.failure;
    const why = failure && (codeOf(failure) ?? messageOf(failure));
    return why && `The task's files could not be flushed to the disk (${why}), so some may be lost.`;
  }

  /** Whether the task has no file at all. Since it began with none, any that it makes or changes takes an inode. */
  private get isBlank(): boolean {
    return (
      !this.closed && this.opened?.isBlank === true && usageOfDisk(this.flusher.fd).files === this.opened.used.files
    );
  }

  /** Whether a flush is sure to have nothing to write. */
  get isFlushedAsIs(): boolean {
    return this.hasEnded || (this.isFlushedBlank && this.isBlank);
  }

  /** Only for a disk of its own. */
  read(): Reading {
    const used = usageOfDisk(this.flusher.fd);
    const needed = used.bytes + used.files * INODE_BYTES;
    const written = (fs.statSync(this.layout.image, { throwIfNoEntry: false })?.blocks ?? 0) * 512;
    return { used, takenBytes: Math.max(needed, written), owedBytes: Math.max(needed - written, 0) };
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
    await diskThreads.run(() => ioctl(this.flusher.fd, EXT4_IOC_SHUTDOWN, Uint32Array.of(WITHOUT_FLUSHING)));
  }

  /** Removes the task's files, and resolves once their space is free. */
  async discard(): Promise<void> {
    await this.close();
    await inThread('discard', this.layout);
  }

  /** Unmounts a disk of its own, unless a job is still reading it. */
  close(): Promise<void> {
    this.flusher.onFailure.delete(this.tellLoss);
    this.closed ??= this.isOwn
      ? this.flusher.idle().then(() => diskThreads.run(() => close(this.flusher.fd)))
      : Promise.resolve();
    return this.closed;
  }
}
