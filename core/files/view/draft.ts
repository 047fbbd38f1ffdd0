import * as fs from 'node:fs';
import { ifPresent, using } from '../../system/files.ts';
import { type Location, openAt, statAt, targetAt } from '../content.ts';
import { below, type Children, type Entry, entryOf, nameOf, parentOf, type RawPath } from '../tree.ts';
import { type LayerWriter, madeUpFolder } from './layer-writer.ts';

/** A folder of a saved view that the box puts together from many places. It replaces whatever was there. */
export class Draft {
  private readonly writer: LayerWriter;
  private readonly top: RawPath;
  private readonly folders = new Map<RawPath, Children>([['', new Map()]]);

  constructor(writer: LayerWriter, top: RawPath) {
    this.writer = writer;
    this.top = top;
  }

  folder(path: RawPath): Children {
    if (!this.folders.has(path)) {
      this.folder(parentOf(path));
      this.folders.set(path, new Map());
    }
    return this.folders.get(path) as Children;
  }

  /** `text` has a character for each byte. */
  text(path: RawPath, text: string): void {
    this.put(path, (at) => this.writer.text(at, Buffer.from(text, 'latin1')));
  }

  /** Passes over a source that is gone, and over a path that is a file or a folder already. */
  copy(path: RawPath, source: Location): void {
    const found = statAt(source);
    const copyFile = (at: RawPath) => (fd: number) => {
      const stats = fs.fstatSync(fd);
      return stats.isFile() ? this.writer.file(entryOf(stats, '', at) as Entry, fd, stats) : undefined;
    };
    if (!found) return;
    this.put(path, (at) =>
      ifPresent(() =>
        found.isSymbolicLink()
          ? this.writer.link(entryOf(found, '', at) as Entry, targetAt(source), found)
          : using(openAt(source), copyFile(at)),
      ),
    );
  }

  finish(): Entry {
    const close = (path: RawPath) =>
      this.writer.close(madeUpFolder(below(this.top, path)), this.folder(path), undefined);
    for (const path of [...this.folders.keys()].reverse()) {
      if (path !== '') this.folder(parentOf(path)).set(nameOf(path), close(path));
    }
    return close('');
  }

  private put(path: RawPath, write: (at: RawPath) => Entry | undefined): void {
    const siblings = this.folder(parentOf(path));
    const entry = !siblings.has(nameOf(path)) && !this.folders.has(path) && write(below(this.top, path));
    if (entry) siblings.set(nameOf(path), entry);
  }
}
