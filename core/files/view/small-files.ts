// Small files are written in batches, since making them is most of a first start, and two threads can share that.
import * as fs from 'node:fs';
import { KIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { O_CLOEXEC, O_PATH, openIn, setTimes } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';
import { nameOf, parentOf, pathIn, type RawPath } from '../tree.ts';

export const SMALL_BYTES = 256 * KIB;
/** The smallest batch takes about a millisecond to write, which makes it worth handing to the helper thread. */
const BATCH_FILES = { least: 24, most: 256 };
const BATCH_BYTES = 512 * KIB;
/** A file's two times, as `futimens` takes them. */
export const TIMES_BYTES = 32;
const { O_WRONLY, O_CREAT, O_EXCL } = fs.constants;

const setMode = declare('int fchmod(int fd, uint mode)');

const name = Buffer.alloc(KIB);

/** The files of each folder. In the batch's bytes, each has its times and then its content. */
type Folders = [folder: RawPath, files: [name: string, size: number, mode: number][]][];

export class Batch {
  /** What has to wait until these files are written. */
  readonly afterwards: (() => void)[] = [];
  readonly folders: Folders = [];
  /** Shared between threads, so that handing it over copies nothing. */
  readonly bytes: Uint8Array;
  private length = 0;
  private count = 0;

  /** `spare` is the bytes of a batch that has been written. */
  constructor(spare?: Uint8Array) {
    this.bytes = spare ?? new Uint8Array(new SharedArrayBuffer(BATCH_BYTES + SMALL_BYTES + TIMES_BYTES));
  }

  get isFull(): boolean {
    return this.count >= BATCH_FILES.most || this.length >= BATCH_BYTES;
  }

  /** Asked at a folder's end. Batches end there, since two threads that make files in one folder wait for each other. */
  get isWorthWriting(): boolean {
    return this.count + this.afterwards.length >= BATCH_FILES.least;
  }

  add(path: RawPath, mode: number, timesAndContent: Uint8Array): void {
    this.bytes.set(timesAndContent, this.length);
    this.length += timesAndContent.length;
    this.count++;
    if (this.folders.at(-1)?.[0] !== parentOf(path)) this.folders.push([parentOf(path), []]);
    this.folders.at(-1)?.[1].push([nameOf(path), timesAndContent.length - TIMES_BYTES, mode]);
  }
}

/** Makes a batch's files below `root`, in folders that are there. */
export function writeFiles(root: string, folders: Folders, bytes: Uint8Array): void {
  let at = 0;
  for (const [folder, files] of folders) {
    using(fs.openSync(pathIn(root, folder), O_PATH), (parent) => {
      for (const [own, size, mode] of files) {
        name[name.write(own, 'latin1')] = 0;
        const times = bytes.subarray(at, at + TIMES_BYTES);
        const end = at + TIMES_BYTES + size;
        using(openIn(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600), (fd) => {
          for (at += TIMES_BYTES; at < end; ) at += fs.writeSync(fd, bytes, at, end - at);
          setTimes(fd, times);
          setMode(fd, mode);
        });
      }
    });
  }
}
