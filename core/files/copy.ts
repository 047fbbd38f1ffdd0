import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { using } from '../system/files.ts';
import { writeOut } from '../system/flush.ts';
import { ioctlValue, setTimes } from '../system/kernel.ts';
import { declare } from '../system/libc.ts';
import { CHUNK_BYTES, chunkOf, type Location, openAt, reach, targetAt } from './content.ts';
import type { Entry } from './tree.ts';

const [SEEK_DATA, SEEK_HOLE] = [3, 4];
const FICLONE = 0x40049409;
/** A longer backlog of unwritten data would hold up the log. */
const BACKLOG_BYTES = 8 * MIB;
const NANOSECONDS = 1_000_000_000n;

const seek = declare('int64_t lseek(int fd, int64_t offset, int from)');

/** The space that a copy of the file would take, which for one with holes is less than its size. */
export const spaceFor = ({ size, blocks }: fs.Stats): number => Math.min(size, blocks * 512);

/** Where the disk can, the two files share their blocks until one changes. */
function cloned(from: number, to: number): boolean {
  try {
    ioctlValue(to, FICLONE, from);
    return true;
  } catch {
    return false;
  }
}

/** The stretches of a file that are not holes. */
function* dataIn(fd: number, size: number): Iterable<[number, number]> {
  try {
    for (let start = seek(fd, 0, SEEK_DATA); start < size; ) {
      const end = Math.min(seek(fd, start, SEEK_HOLE), size);
      yield [start, end];
      start = seek(fd, end, SEEK_DATA);
    }
  } catch (error) {
    if (codeOf(error) !== 'ENXIO') throw error;
  }
}

function writeAt(fd: number, bytes: Buffer, at: number): void {
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(fd, bytes, done, bytes.length - done, at + done);
}

/** Node's own call would round the times. */
export function setFileTimes(fd: number, accessedNs: bigint, modifiedNs: bigint): void {
  const split = (time: bigint) => {
    const rest = ((time % NANOSECONDS) + NANOSECONDS) % NANOSECONDS;
    return [(time - rest) / NANOSECONDS, rest];
  };
  setTimes(fd, BigInt64Array.from([...split(accessedNs), ...split(modifiedNs)]));
}

/** Fills a new file with another's content, holes and times. */
export function copyContent(from: number, to: number): void {
  const { size: length, blocks, atimeNs, mtimeNs } = fs.fstatSync(from, { bigint: true });
  const size = Number(length);
  if (size <= CHUNK_BYTES && blocks * 512n >= length) {
    writeAt(to, chunkOf(from, 0, size), 0);
  } else if (!cloned(from, to)) {
    let backlog = 0;
    for (const [start, end] of dataIn(from, size)) {
      for (let at = start; at < end; at += CHUNK_BYTES) {
        writeAt(to, chunkOf(from, at, end), at);
        backlog = (backlog + CHUNK_BYTES) % BACKLOG_BYTES;
        if (backlog === 0) writeOut(to);
      }
    }
    fs.ftruncateSync(to, size);
  }
  setFileTimes(to, atimeNs, mtimeNs);
}

function copyLink(source: Location, to: Buffer): void {
  fs.symlinkSync(targetAt(source), to);
  const { atimeMs, mtimeMs } = reach(source, (name) => fs.lstatSync(name));
  fs.lutimesSync(to, new Date(atimeMs), new Date(mtimeMs));
}

/** Makes a new file or link with the source's content and times. `finish` gets a file before it is closed. */
export function copy(kind: Entry['kind'], source: Location, to: Buffer, finish?: (fd: number) => void): void {
  if (kind === 'link') {
    copyLink(source, to);
    return;
  }
  using(openAt(source), (from) =>
    using(fs.openSync(to, 'wx', 0o600), (fd) => {
      copyContent(from, fd);
      finish?.(fd);
    }),
  );
}

/** Whether a hard link failed because the two names are on different disks, or the disk or the file allows no more. */
export const cannotLink = (error: unknown): boolean =>
  ['EXDEV', 'EPERM', 'EMLINK', 'ENOTSUP'].includes(codeOf(error) ?? '');

/** A key that all hard links of one file share. Undefined for a file that has only one name. */
export const inodeOf = (stats: fs.Stats): string | undefined =>
  stats.isFile() && stats.nlink > 1 ? `${stats.dev} ${stats.ino}` : undefined;
