import { randomUUID } from 'node:crypto';
import { renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { MIB } from '../../shared/limits.ts';
import { type Readable, realDisk, writeAll } from '../system/disk.ts';
import type { Progress } from './replay.ts';
import { readBytes } from './scan.ts';

const CHUNK_BYTES = 4 * MIB;
/** Flushed this often, a copy shows its true progress, and does not end in one long wait for the disk. */
const SYNC_EVERY_BYTES = 32 * CHUNK_BYTES;

/** A new name in the log's folder, for bytes that are set aside. */
export function besideLog(logPath: string, why: string): string {
  return join(dirname(logPath), `log.${why}-${new Date().toISOString().replaceAll(':', '')}`);
}

/** Whether `copy` begins with the `length` bytes that `log` has from its byte `from`. */
export function isSameRun(copy: Readable, log: Readable, from: number, length: number, progress?: Progress): boolean {
  for (let at = 0; at < length; at += CHUNK_BYTES) {
    const count = Math.min(CHUNK_BYTES, length - at);
    if (!readBytes(copy, at, count).equals(readBytes(log, from + at, count))) return false;
    progress?.(at + count, length);
  }
  return true;
}

/** Copies a run of bytes, durably. The copy appears whole or not at all, and replaces any file at `path`. */
export async function copyRun(
  log: Readable,
  from: number,
  end: number,
  path: string,
  progress?: Progress,
): Promise<void> {
  const draft = `${path}.${randomUUID()}.part`;
  const copy = realDisk.open(draft, 'create');
  try {
    for (let at = from; at < end; at += CHUNK_BYTES) {
      const length = Math.min(CHUNK_BYTES, end - at);
      writeAll(copy, readBytes(log, at, length), at - from);
      if ((at + length - from) % SYNC_EVERY_BYTES === 0) await copy.sync();
      progress?.(at + length - from, end - from);
    }
    await copy.sync();
    renameSync(draft, path);
  } finally {
    copy.close();
    realDisk.remove(draft);
  }
  realDisk.syncFolder(dirname(path));
}
