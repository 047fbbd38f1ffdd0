import { existsSync, readFileSync, rmSync } from 'node:fs';
import { hashLine } from '../log/line.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { type DiskFile, realDisk, writeAll } from '../system/disk.ts';

/** Always this long, so that saving overwrites one block in place and needs no room on the disk. */
const CURSOR_BYTES = 128;

/**
 * A log reader's position: the last line that it was given, and that line's hash. It is not fsynced, since a position
 * that a power cut sets back only repeats events.
 */
export class Cursor {
  line = 0;
  /** Why a saved position was not used. */
  readonly problem: string | undefined;
  private readonly path: string;
  private file: DiskFile | undefined;

  constructor(path: string, log: StoredLog) {
    this.path = path;
    if (!existsSync(path)) return;
    try {
      const { line, hash } = JSON.parse(readFileSync(path, 'utf8'));
      if (!Number.isSafeInteger(line) || line < 1) throw new Error('no line');
      if (line <= log.lines && hashLine(log.line(line)) === hash) this.line = line;
      else this.problem = 'does not match the log';
    } catch {
      this.problem = 'cannot be read';
    }
    if (this.problem) rmSync(path, { recursive: true, force: true });
  }

  advance(line: number, bytes: Buffer): void {
    this.line = line;
    try {
      this.file ??= realDisk.open(this.path, 'create');
      writeAll(
        this.file,
        Buffer.from(`${JSON.stringify({ line, hash: hashLine(bytes) }).padEnd(CURSOR_BYTES - 1)}\n`),
        0,
      );
    } catch {
      // On a full disk the reader goes on, and repeats these events if the core restarts first.
    }
  }

  close(): void {
    this.file?.close();
  }
}
