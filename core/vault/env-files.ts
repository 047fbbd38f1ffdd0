// Runs on a thread. The folder is someone else's and the core is root, so nothing is read that the task could not
// reach, and nothing can block.
import { constants, opendirSync, openSync, readlinkSync, readSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import { KIB, MIB } from '../../shared/limits.ts';
import { linesOf } from '../../shared/scrub/forms.ts';
import { type EnvFolders, isEnvFileName } from '../../shared/scrub/names.ts';
import { ifPresent, isWithin, using } from '../system/files.ts';
import { O_PATH } from '../system/kernel.ts';
import { credentialsIn } from './env-file.ts';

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

export interface EnvPlaces {
  /** The task's folder or workspace. */
  base?: string;
  envFolders?: EnvFolders;
  /** The folders of earlier tasks' changes that it sees, newest first. */
  layers?: string[];
  /** What it can read. A link is followed to these, and to files that every user can read. */
  shown?: string[];
}

export interface EnvValues {
  credentials: string[];
  /** The first thing that a bound or a fault kept from being read. */
  missed?: string;
}

/** Gives `use` a name for exactly that path, and so never for what a link on the way to it leads to. */
function withExactly(path: string, use: (name: string) => void): void {
  using(openSync(path, O_PATH | constants.O_NOFOLLOW), (fd) => {
    if (readlinkSync(`/proc/self/fd/${fd}`) === path) use(`/proc/self/fd/${fd}`);
  });
}

function isOpenToAll(path: string, right = constants.S_IROTH): boolean {
  return (statSync(path).mode & right) !== 0 && (path === '/' || isOpenToAll(dirname(path), constants.S_IXOTH));
}

const realPaths = (paths: string[]): string[] => paths.flatMap((path) => ifPresent(() => realpathSync(path)) ?? []);

class Search {
  readonly credentials = new Set<string>();
  missed: string | undefined;
  private readonly left = { entries: MOST_ENTRIES, files: MOST_FILES, chars: MOST_CHARS, parts: MOST_PARTS };
  private readonly shown: string[];

  constructor(shown: string[]) {
    this.shown = shown;
  }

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

  /** First the folders that are known to hold such a file, then level by level: a bound leaves out what lies deepest. */
  walk(root: string, known: EnvFolders = { with: [], without: [] }): void {
    const first = known.with.filter((path) => !path.split('/').some((name) => SKIPPED.has(name)));
    const depthOf = (path: string) => path.split('/').length;
    const inRoot = (paths: string[]) => paths.map((path) => join(root, path));
    const queue = [...new Set([root, ...inRoot(first.sort((one, other) => depthOf(one) - depthOf(other)))])];
    const passed = new Set([...queue, ...inRoot(known.without)]);
    for (const path of queue) {
      this.attempt(path, root, () =>
        withExactly(path, (folder) => {
          const { files, folders } = this.list(folder);
          for (const name of files.sort()) this.read(join(path, name), root);
          for (const name of folders) {
            if (passed.has(join(path, name))) continue;
            if (queue.length < MOST_FOLDERS) queue.push(join(path, name));
            else
              this.missed ??= `the folder has more than ${MOST_FOLDERS} folders to search, with those that git ignores`;
          }
        }),
      );
    }
  }

  private list(path: string): { files: string[]; folders: string[] } {
    const [files, folders]: [string[], string[]] = [[], []];
    const folder = opendirSync(path, { bufferSize: 256 });
    try {
      for (let entry = folder.readSync(); entry && this.left.entries-- > 0; entry = folder.readSync()) {
        if ((entry.isFile() || entry.isSymbolicLink()) && isEnvFileName(entry.name)) files.push(entry.name);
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
    this.attempt(path, root, () => {
      const real = realpathSync(path);
      if ([root, ...this.shown].some((folder) => isWithin(real, folder)) || isOpenToAll(real))
        withExactly(real, (file) => this.take(file, relative(root, path)));
    });
  }

  private take(file: string, source: string): void {
    const stats = statSync(file);
    if (!stats.isFile()) return;
    const bytes = Buffer.alloc(Math.min(stats.size, FILE_BYTES));
    const length = using(openSync(file, constants.O_RDONLY | constants.O_NONBLOCK), (fd) => readSync(fd, bytes));
    this.add(credentialsIn(bytes.subarray(0, length)), source);
    if (stats.size > FILE_BYTES) this.missed ??= `${source} is over 1 MiB`;
  }

  private attempt(path: string, root: string, look: () => void): void {
    try {
      look();
    } catch (error) {
      const code = codeOf(error);
      if (code === undefined) throw error;
      if (!NOT_THERE.includes(code)) this.missed ??= `${relative(root, path) || '.'} cannot be read (${code})`;
    }
  }
}

/** The credentials in the `.env*` and `*.env` files of these places, after those `known` from before, as far as they fit. */
export function readEnvValues({ base, envFolders, layers = [], shown = [] }: EnvPlaces, known: string[]): EnvValues {
  const search = new Search(realPaths(shown));
  search.add(known, 'an earlier run');
  for (const folder of realPaths(base === undefined ? [] : [base])) search.walk(folder, envFolders);
  for (const folder of realPaths(layers)) search.walk(folder);
  return { credentials: [...search.credentials], missed: search.missed };
}
