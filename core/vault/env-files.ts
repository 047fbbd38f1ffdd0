// Runs on a thread. The folder is someone else's and the core is root, so no link is followed and nothing can block.
import { closeSync, constants, fstatSync, opendirSync, openSync, readlinkSync, readSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import { KIB, MIB } from '../../shared/limits.ts';
import { linesOf } from '../../shared/scrub/forms.ts';
import { credentialsIn } from './env-file.ts';

const DEPTH_FOLDERS = 4;
const MOST_FOLDERS = 10_000;
const MOST_ENTRIES = 500_000;
const MOST_FILES = 200;
const FILE_BYTES = MIB;
/** These two bound the time and memory that a task's scrubber takes. Each line of a value is a part. */
const MOST_CHARS = 64 * KIB;
const MOST_PARTS = 2000;

/** They hold other people's code, and most of a project's folders. */
const SKIPPED = new Set(['.git', 'node_modules', '.venv', 'venv', 'site-packages', '__pycache__']);
/** It is gone, has become a link, or is as closed to the task as to the core. */
const NOT_THERE = ['ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES'];

export interface EnvValues {
  credentials: string[];
  /** The first thing that a bound or a fault kept from being read. */
  missed?: string;
}

/** Opens exactly that path, and so not what a link on the way to it leads to. */
function withOpen(path: string, flags: number, use: (fd: number) => void): void {
  const fd = openSync(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    if (readlinkSync(`/proc/self/fd/${fd}`) === path) use(fd);
  } finally {
    closeSync(fd);
  }
}

class Search {
  readonly credentials = new Set<string>();
  missed: string | undefined;
  private readonly left = { entries: MOST_ENTRIES, files: MOST_FILES, chars: MOST_CHARS, parts: MOST_PARTS };

  add(values: string[], source: string): void {
    const { left, credentials } = this;
    for (const value of values) {
      if (credentials.has(value)) continue;
      const parts = value.length > left.chars ? Number.POSITIVE_INFINITY : 1 + linesOf(value).length;
      if (parts > left.parts) {
        this.missed ??= `${source} has more or longer values than the box hides for one task`;
        continue;
      }
      left.chars -= value.length;
      left.parts -= parts;
      credentials.add(value);
    }
  }

  /** Level by level, so that what lies nearest the top is read before any bound is met. */
  walk(root: string): void {
    const queue = [{ path: root, depth: 0 }];
    for (const { path, depth } of queue) {
      this.attempt(path, root, constants.O_DIRECTORY, (fd) => {
        const { files, folders } = this.list(fd);
        for (const name of files.sort()) this.read(join(path, name), root);
        for (const name of depth < DEPTH_FOLDERS ? folders : []) {
          if (queue.length < MOST_FOLDERS) queue.push({ path: join(path, name), depth: depth + 1 });
          else this.missed ??= `the folder has more than ${MOST_FOLDERS} folders`;
        }
      });
    }
  }

  private list(fd: number): { files: string[]; folders: string[] } {
    const [files, folders]: [string[], string[]] = [[], []];
    const folder = opendirSync(`/proc/self/fd/${fd}`, { bufferSize: 256 });
    try {
      for (let entry = folder.readSync(); entry && this.left.entries-- > 0; entry = folder.readSync()) {
        if (entry.isFile() && entry.name.startsWith('.env')) files.push(entry.name);
        else if (entry.isDirectory() && !SKIPPED.has(entry.name)) folders.push(entry.name);
      }
    } finally {
      folder.closeSync();
    }
    if (this.left.entries < 0) this.missed ??= `the folder has more than ${MOST_ENTRIES} files`;
    return { files, folders };
  }

  private read(path: string, root: string): void {
    if (this.left.files-- <= 0) {
      this.missed ??= `the folder has more than ${MOST_FILES} .env files`;
      return;
    }
    this.attempt(path, root, constants.O_RDONLY, (fd) => {
      const stats = fstatSync(fd);
      if (!stats.isFile()) return;
      const bytes = Buffer.alloc(Math.min(stats.size, FILE_BYTES));
      this.add(credentialsIn(bytes.subarray(0, readSync(fd, bytes))), relative(root, path));
      if (stats.size > FILE_BYTES) this.missed ??= `${relative(root, path)} is over 1 MiB`;
    });
  }

  private attempt(path: string, root: string, flags: number, use: (fd: number) => void): void {
    try {
      withOpen(path, flags, use);
    } catch (error) {
      const code = codeOf(error);
      if (code === undefined) throw error;
      if (!NOT_THERE.includes(code)) this.missed ??= `${relative(root, path) || '.'} cannot be read (${code})`;
    }
  }
}

/** The credentials in the `.env*` files of these folders, and then those `known` from before, as far as they fit. */
export function readEnvValues(folders: string[], known: string[]): EnvValues {
  const search = new Search();
  for (const folder of folders) {
    try {
      search.walk(realpathSync(folder));
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  search.add(known, 'an earlier run');
  return { credentials: [...search.credentials], missed: search.missed };
}
