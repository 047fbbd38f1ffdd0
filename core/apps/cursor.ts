import { readFileSync, rmSync } from 'node:fs';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { hashLine } from '../log/line.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { type DiskFile, realDisk, writeAll } from '../system/disk.ts';

/** Always this long, so that saving overwrites one block in place and needs no room on the disk. */
const CURSOR_BYTES = 128;

/**
 * Whether this line of the log has this hash. Of an archive that was taken away only the last line's hash is known, so
 * its other lines are taken on trust.
 */
function isLineOf(log: StoredLog, line: number, hash: unknown): boolean {
  const gap = log.gapAt(line);
  return gap ? line < gap.last || gap.lastHash === hash : hashLine(log.line(line)) === hash;
}

/**
 * A log reader's position: the last line that it was given, and that line's hash. It is not fsynced, since a position
 * that a power cut sets back only repeats events.
 */
export class Cursor {
  line = 0;
  /** Why a saved position was not used. */
  readonly problem: string | undefined;
  /** Why the latest position is not saved, if it is not. */
  unsaved: string | undefined;
  private readonly path: string;
  private file: DiskFile | undefined;

  constructor(path: string, log: StoredLog) {
    this.path = path;
    try {
      const { line, hash } = JSON.parse(readFileSync(path, 'utf8'));
      if (!Number.isSafeInteger(line) || line < 1) throw new Error('no line');
      if (line <= log.lines && isLineOf(log, line, hash)) this.line = line;
      else this.problem = 'does not match the log';
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') this.problem = 'cannot be read';
    }
  }

  advance(line: number, bytes: Buffer): void {
    this.moveTo(line, hashLine(bytes));
  }

  moveTo(line: number, hash: string): void {
    this.line = line;
    try {
      if (!this.file && this.problem) rmSync(this.path, { recursive: true, force: true });
      this.file ??= realDisk.open(this.path, 'create');
      writeAll(this.file, Buffer.from(`${JSON.stringify({ line, hash }).padEnd(CURSOR_BYTES - 1)}\n`), 0);
      this.unsaved = undefined;
    } catch (error) {
      // The reader goes on, since that loses nothing.
      this.unsaved = `Its position cannot be saved (${codeOf(error) ?? messageOf(error)}), so a restart would repeat events.`;
    }
  }

  close(): void {
    this.file?.close();
  }
}
