// The file operations that the log's durability rests on. Tests swap them for ones that fail or forget.
import fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { codeOf } from '../../shared/errors.ts';

export interface DiskFile {
  size(): number;
  /** Reads until `into` is full or the file ends; returns the count. */
  read(into: Buffer, position: number): number;
  /** May write only part, with no error; returns the count. */
  write(bytes: Buffer, position: number): number;
  truncate(size: number): void;
  /** The contents and the size are on disk once this returns, or once the promise that it returns resolves. */
  sync(): void | Promise<void>;
  close(): void;
  /** For a large file that has lost its name: closing it frees its space, which can take seconds. */
  closeInBackground?(): void;
}

export type Readable = Pick<DiskFile, 'read'>;

export interface Disk {
  /** `create` opens for reading and writing, and makes the file (0600) if it is missing. */
  open(path: string, mode: 'read' | 'create'): DiskFile;
  remove(path: string): void;
  /** Replaces any file at `to`, in one step. */
  rename(from: string, to: string): void;
  /** Undefined if there is no such file. */
  sizeOf(path: string): number | undefined;
  /** The names in a folder; none if there is no such folder. */
  list(folder: string): string[];
  /** Makes it if it is missing, and closes it to other users. */
  makeFolder(path: string): void;
  /** The names in the folder are on disk once this returns. */
  syncFolder(path: string): void;
}

/** An fsync quicker than this is done in place, since handing it to a thread and back would cost as much again. */
const QUICK_SYNC_MS = 1.5;

const fdatasync = promisify(fs.fdatasync);

class RealFile implements DiskFile {
  private readonly fd: number;
  private usualSyncMs = 0;

  constructor(fd: number) {
    this.fd = fd;
  }

  size(): number {
    return fs.fstatSync(this.fd).size;
  }

  read(into: Buffer, position: number): number {
    let filled = 0;
    for (let count = -1; count !== 0 && filled < into.length; filled += count) {
      count = fs.readSync(this.fd, into, filled, into.length - filled, position + filled);
    }
    return filled;
  }

  write(bytes: Buffer, position: number): number {
    return fs.writeSync(this.fd, bytes, 0, bytes.length, position);
  }

  truncate(size: number): void {
    fs.ftruncateSync(this.fd, size);
  }

  sync(): void | Promise<void> {
    const start = performance.now();
    const done = (): void => {
      this.usualSyncMs += (performance.now() - start - this.usualSyncMs) / 4;
    };
    if (this.usualSyncMs > QUICK_SYNC_MS) return fdatasync(this.fd).then(done);
    fs.fdatasyncSync(this.fd);
    done();
  }

  close(): void {
    fs.closeSync(this.fd);
  }

  closeInBackground(): void {
    // All that was written to it is flushed, so an error here has no bearing on anything.
    fs.close(this.fd, () => {});
  }
}

export const realDisk: Disk = {
  open: (path, mode) =>
    new RealFile(fs.openSync(path, mode === 'read' ? 'r' : fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600)),
  remove: (path) => fs.rmSync(path, { force: true }),
  rename: (from, to) => fs.renameSync(from, to),
  sizeOf: (path) => fs.statSync(path, { throwIfNoEntry: false })?.size,
  list: (folder) => (fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? fs.readdirSync(folder) : []),
  makeFolder(path) {
    fs.mkdirSync(path, { recursive: true, mode: 0o700 });
    fs.chmodSync(path, 0o700);
  },
  syncFolder(path) {
    const fd = fs.openSync(path, 'r');
    try {
      fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
  },
};

/** Opens a file to read, for as long as `use` runs. */
export function withFile<T>(path: string, use: (file: DiskFile) => T): T {
  const file = realDisk.open(path, 'read');
  try {
    return use(file);
  } finally {
    file.close();
  }
}

/** Writes every byte or throws. After a short write, the next one reports the reason. */
export function writeAll(file: DiskFile, bytes: Buffer, position: number): void {
  for (let done = 0; done < bytes.length; ) {
    const count = file.write(done === 0 ? bytes : bytes.subarray(done), position + done);
    if (count === 0) throw Object.assign(new Error('ENOSPC: the disk took no more bytes'), { code: 'ENOSPC' });
    done += count;
  }
}

export function isOutOfRoom(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '');
}

/** After a crash at any point, `path` holds all of its old contents or all of the new. Its mode is 0600. */
export function replaceDurably(path: string, contents: string | Buffer): void {
  const draft = `${path}.new`;
  try {
    fs.rmSync(draft, { force: true });
    fs.writeFileSync(draft, contents, { mode: 0o600, flag: 'wx', flush: true });
    fs.renameSync(draft, path);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
  realDisk.syncFolder(dirname(path));
}
