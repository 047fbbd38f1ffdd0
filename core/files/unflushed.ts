import * as fs from 'node:fs';
import { ifPresent, using } from '../system/files.ts';
import { syncfsBlocking } from '../system/libc.ts';
import { openAt } from './content.ts';
import type { RawPath } from './tree.ts';

/** Past this many files, one flush of the whole file system is far quicker than one for each. */
const SINGLY_FLUSHED_FILES = 200;

/** What has been written below one folder. It holds names only while they are few enough to be flushed singly. */
export class Unflushed {
  private readonly root: string;
  private readonly folders: RawPath[] = [''];
  private readonly files: RawPath[] = [];

  constructor(root: string) {
    this.root = root;
  }

  get isMany(): boolean {
    return this.folders.length + this.files.length > SINGLY_FLUSHED_FILES;
  }

  addFolder(path: RawPath): void {
    if (!this.isMany && !this.folders.includes(path)) this.folders.push(path);
  }

  addFile(path: RawPath): void {
    if (!this.isMany) this.files.push(path);
  }

  flush(): void {
    flushAt(this.root, this.folders, this.files);
  }
}

/** Returns once these folders, and these files in them, are on disk. It follows no link, and passes over what is gone. */
export function flushAt(root: string, folders: RawPath[], files: RawPath[] = []): void {
  const distinct = [...new Set(folders)];
  const isWhole = distinct.length + files.length > SINGLY_FLUSHED_FILES;
  const devices = new Set<number>();
  const flushDevice = (fd: number) => {
    const { dev } = fs.fstatSync(fd);
    if (!devices.has(dev)) syncfsBlocking(fd);
    devices.add(dev);
  };
  for (const path of isWhole ? distinct : [...files, ...distinct]) {
    ifPresent(() => using(openAt({ root, path }), isWhole ? flushDevice : fs.fsyncSync));
  }
}
