// Builds what a task sees of a toolchain: copies of its scripts and settings without their keys, empty credential
// files, and mounts of all else. It runs with the task's rights, so it copies nothing that the task could not read.
import * as fs from 'node:fs';
import { basename } from 'node:path';
import { KIB, MIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { O_PATH } from '../../system/kernel.ts';
import { bind } from '../mounts.ts';
import { isCredentialName } from './credentials.ts';
import { ifVisible } from './kinds.ts';
import { scriptToShow } from './script-keys.ts';
import { entryIn, type FixedFolder, survey, TooLarge, withEntry } from './survey.ts';

/** How much one start may read and copy, since a launcher chooses the folders. */
const MOST_BYTES = 128 * MIB;
/** What the kernel needs for a file or a mount, however small. */
const ENTRY_BYTES = 4 * KIB;
/** Outside a folder of programs or settings, a larger file that is no program is data or a document. */
const SETTINGS_BYTES = 128 * KIB;
const { O_DIRECTORY, O_RDONLY, O_NONBLOCK } = fs.constants;

const raw = (path: string): Buffer => Buffer.from(path, 'latin1');
/** The kernel mounts nothing that has been removed meanwhile. */
const bindIfThere = (fd: number, to: string) => ifVisible(() => bind(fd, raw(to)));

/** For one task's start. */
export class FixedCopies {
  private bytesLeft = MOST_BYTES;
  private largest = { real: '', bytes: 0 };

  /** Copies the entry `name` of an open folder, which is the part `real` of a toolchain. */
  make(from: number, name: string, real: string, to: string): void {
    const before = this.bytesLeft;
    const weigh = () => {
      if (before - this.bytesLeft > this.largest.bytes) this.largest = { real, bytes: before - this.bytesLeft };
    };
    try {
      withEntry(from, name, O_PATH, (fd) => {
        if (fs.fstatSync(fd).isDirectory()) this.folder(fd, survey(fd, real), to);
        else this.file(from, name, to, basename(real), true);
      });
      weigh();
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
      weigh();
      const blamed = this.bytesLeft < 0 ? this.largest.real : real;
      throw new Error(
        `The toolchain ${blamed} is too large to search for keys. Take it off your PATH, or share it with its keys: --mount ${blamed}`,
      );
    }
  }

  private take(bytes: number): void {
    this.bytesLeft -= bytes;
    if (this.bytesLeft < 0) throw new TooLarge();
  }

  private folder(fd: number, fixed: FixedFolder | undefined, to: string): void {
    if (!fixed) {
      bindIfThere(fd, to);
      return;
    }
    this.take(fixed.entries.length * ENTRY_BYTES);
    fs.mkdirSync(raw(to));
    for (const { name, type } of fixed.entries) {
      const at = `${to}/${name}`;
      if (type.isSymbolicLink()) {
        const target = ifVisible(() => fs.readlinkSync(entryIn(fd, name), 'buffer'));
        if (target) fs.symlinkSync(target, raw(at));
      } else if (isCredentialName(name)) {
        // An empty file reads as no settings, where a closed one would stop npm or pip.
        if (type.isDirectory()) fs.mkdirSync(raw(at));
        else fs.writeFileSync(raw(at), '');
      } else if (name === '__pycache__' && fixed.isHandWritten) {
        // It holds the scripts beside it once more, with their keys. Python does without it.
      } else if (type.isDirectory()) {
        withEntry(fd, name, O_PATH | O_DIRECTORY, (own) => this.folder(own, fixed.fixedBelow.get(name), at));
      } else if (type.isFile()) {
        this.file(fd, name, at, name, fixed.isHandWritten);
      } else {
        withEntry(fd, name, O_PATH, (own) => bindIfThere(own, at));
      }
    }
  }

  private file(from: number, name: string, to: string, ownName: string, isAnySize: boolean): void {
    const isCopied = withEntry(from, name, O_RDONLY | O_NONBLOCK, (fd) => {
      const stats = fs.fstatSync(fd);
      const mayHoldKeys = isAnySize || stats.size <= SETTINGS_BYTES || (stats.mode & 0o111) !== 0;
      const bytes =
        stats.isFile() && mayHoldKeys ? scriptToShow(fd, stats, ownName, (read) => this.take(read)) : undefined;
      if (bytes === undefined) return false;
      using(fs.openSync(raw(to), 'wx', (stats.mode & 0o777) | 0o400), (copy) => {
        fs.writeFileSync(copy, bytes);
        // make and compiler caches go by a program's time.
        fs.futimesSync(copy, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      });
      return true;
    });
    if (!isCopied) withEntry(from, name, O_PATH, (fd) => bindIfThere(fd, to));
  }
}
