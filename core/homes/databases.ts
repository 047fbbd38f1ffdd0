// Tells which of a home's files are one SQLite database, which would be corrupt with some from each of two tasks.

import { isBinary, openName } from '../files/content.ts';
import { using } from '../system/files.ts';
import { type Listing, pathIn } from './tree.ts';

export const PART_ENDS = ['', '-wal', '-shm', '-journal'];
const PART_END = /-(wal|shm|journal)$/;

export class Databases {
  private readonly root: string;
  private readonly find: Listing['get'];

  constructor(root: string, find: Listing['get']) {
    this.root = root;
    this.find = find;
  }

  /** The database to which a file belongs, or else its own path. */
  mainOf(path: string): string {
    const main = path.replace(PART_END, '');
    if (main === path || PART_END.test(main) || !this.find(main)?.isFile() || !this.find(path)?.isFile()) return path;
    return this.isPart(main, path) ? main : path;
  }

  /** Those of a file's own path and the paths of its logs that are `wanted`. */
  partsOf(main: string, wanted: (part: string) => unknown): string[] {
    return PART_ENDS.map((end) => main + end).filter((part) => wanted(part) && this.isPart(main, part));
  }

  /** People have notes named `work` and `work-journal`. No header is asked for, since an encrypted database has none. */
  private isPart(main: string, part: string): boolean {
    const stats = part === `${main}-journal` ? this.find(main) : undefined;
    return !stats?.isFile() || stats.size === 0 || using(openName(pathIn(this.root, main)), isBinary);
  }
}
