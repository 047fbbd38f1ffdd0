import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import { COMMIT_BYTES } from '../../shared/limits.ts';
import { envelopeBytes, lineHead, lineTail } from '../../shared/line.ts';
import { type DiskFile, isOutOfRoom, writeAll } from '../system/disk.ts';
import type { Head } from './chain.ts';
import { Lanes } from './lanes.ts';
import { hashLine, Line } from './line.ts';

/** An event that has no place in the log yet. `fields` are its own JSON members, scrubbed, on one line. */
export interface Draft {
  type: string;
  task: string | undefined;
  fields: Buffer;
  /** For a large event: a JSON object with its fields, less the large values. It becomes the line's `outline`. */
  outline?: Buffer;
}

interface Append {
  drafts: Draft[];
  bytes: number;
  resolve(lines: Line[]): void;
  reject(refusal: Refusal): void;
}

export interface AppenderHooks {
  /** These lines are on disk. Called in order, before any of their appends resolves. */
  committed(lines: Line[], seconds: number): void;
  /** What is on disk is no longer known. No append settles after this; the process must exit. */
  broken(error: Error): void;
}

/** The most bytes that the line can take, even with a very long `seq` or a task id that needs escapes. */
const roomFor = ({ type, task = '', fields }: Draft): number =>
  envelopeBytes(type, task) + fields.length + 8 + task.length * 5;

/** The log's single writer. What arrives during one fsync shares the next. */
export class Appender {
  head: Head;
  private readonly file: DiskFile;
  private readonly hooks: AppenderHooks;
  private readonly lanes = new Lanes<Append>();
  /** From when a commit is scheduled until no append is left. Stays set once the appender is broken. */
  private busy = false;
  /** What runs after the commit under way, and before the next. */
  private interlude: (() => Promise<void>) | undefined;

  constructor(file: DiskFile, head: Head, hooks: AppenderHooks) {
    this.file = file;
    this.head = head;
    this.hooks = hooks;
  }

  /**
   * Writes the drafts as adjacent lines, after all that came before in the same lane. Resolving means that they are
   * on disk; rejecting, that none of them is or ever will be.
   */
  append(lane: string, drafts: Draft[]): Promise<Line[]> {
    return new Promise((resolve, reject) => {
      let bytes = 0;
      for (const draft of drafts) bytes += roomFor(draft);
      this.lanes.push(lane, { drafts, bytes, resolve, reject });
      this.wake();
    });
  }

  /**
   * Runs `work` while no commit is under way; appends wait meanwhile. One at a time. If it can no longer tell what is
   * on disk, it calls `halt`, which never settles.
   */
  between(work: (halt: (error: Error) => Promise<never>) => Promise<void>): Promise<void> {
    const halt = (error: Error): Promise<never> => new Promise(() => this.hooks.broken(error));
    return new Promise((resolve, reject) => {
      this.interlude = () => work(halt).then(resolve, reject);
      this.wake();
    });
  }

  /** Resolves once every append made so far has settled. */
  async settled(): Promise<void> {
    await Promise.allSettled(['', ...this.lanes.names()].map((lane) => this.append(lane, [])));
  }

  private wake(): void {
    if (this.busy) return;
    this.busy = true;
    // Not a timer: just the end of this turn, by when every socket that was ready has been read.
    setImmediate(this.drain);
  }

  private readonly drain = async (): Promise<void> => {
    const { interlude } = this;
    this.interlude = undefined;
    if (interlude) await interlude();
    try {
      await this.commit(this.lanes.take(COMMIT_BYTES));
    } catch (error) {
      return this.hooks.broken(error as Error);
    }
    if (this.lanes.isEmpty && !this.interlude) this.busy = false;
    else setImmediate(this.drain);
  };

  private async commit(batch: Append[]): Promise<void> {
    const started = performance.now();
    const { bytes, lines, head } = this.chain(batch);
    if (lines.length > 0) {
      try {
        writeAll(this.file, bytes, this.head.bytes);
      } catch (error) {
        return this.refuse(batch, error);
      }
      try {
        await this.file.sync();
      } catch (error) {
        // The fsync is not tried again: the kernel may have dropped the pages, and would then report success.
        try {
          this.file.truncate(this.head.bytes);
        } catch {}
        throw new Error(`fsync of the log failed (${messageOf(error)}); nothing in that batch was acknowledged`);
      }
      this.head = head;
      this.hooks.committed(lines, (performance.now() - started) / 1000);
    }
    let next = 0;
    for (const { drafts, resolve } of batch) {
      resolve(lines.slice(next, next + drafts.length));
      next += drafts.length;
    }
  }

  /** Takes back a write that failed part of the way. */
  private async refuse(batch: Append[], cause: unknown): Promise<void> {
    try {
      this.file.truncate(this.head.bytes);
      // Without this fsync, a power cut could bring back whole lines that were refused.
      await this.file.sync();
    } catch (error) {
      throw new Error(`a failed write to the log could not be cut off (${messageOf(error)})`);
    }
    // Nothing makes a disk writable again while the log is open, so whoever waited for that would wait for ever.
    if (codeOf(cause) === 'EROFS') throw new Error("the log's disk has become read-only");
    if (batch.length > 1) {
      // One large append must not take with it the small ones that still fit.
      for (const append of batch) await this.commit([append]);
    } else if (isOutOfRoom(cause)) {
      batch[0]?.reject(new Refusal('disk_full', "The log's disk is full; nothing was written. Free some space."));
    } else {
      batch[0]?.reject(new Refusal('unavailable', `The log could not be written (${messageOf(cause)}); retry.`));
    }
  }

  /** Gives each draft its `seq`, `at` and `prev`. Changes nothing: the new head counts only once it is on disk. */
  private chain(batch: Append[]): { bytes: Buffer; lines: Line[]; head: Head } {
    const buffer = Buffer.allocUnsafe(batch.reduce((sum, append) => sum + append.bytes, 0));
    const at = new Date().toISOString();
    const lines: Line[] = [];
    let { lines: number, seq, hash } = this.head;
    let end = 0;
    for (const { drafts } of batch) {
      for (const { type, task, fields, outline } of drafts) {
        const start = end;
        end += buffer.write(lineHead(++seq, at, type, task), end);
        buffer.set(fields, end);
        end += fields.length;
        end += buffer.write(lineTail(hash), end, 'latin1');
        const bytes = buffer.subarray(start, end);
        buffer[end++] = 0x0a;
        const line = new Line(++number, seq, at, type, task, bytes, hash);
        if (outline) line.outline = outline;
        lines.push(line);
        hash = hashLine(bytes);
      }
    }
    const head = { lines: number, bytes: this.head.bytes + end, seq, hash, chained: true };
    return { bytes: buffer.subarray(0, end), lines, head };
  }
}
