// The owner may rewrite their history while a task builds on it, and git then deletes the old objects. So a view pins
// them: it has a second name for each of their files, which git never changes, or a copy where that cannot be.
import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { allNames, ifPresent, removeTrees, using } from '../../system/files.ts';
import { reportProgress } from '../../system/job.ts';
import { openAt } from '../content.ts';
import type { Owner } from '../owner.ts';
import { byPath } from '../tree.ts';
import type { LayerWriter } from './layer-writer.ts';
import { quickLook } from './quick.ts';
import { unsettledMs } from './settled.ts';

const FOLDER = /^([0-9a-f]{2}|pack)$/;

/** Pinning so many folders takes some milliseconds, which makes it worth handing them to the helper thread. */
const PIECE_FOLDERS = 24;

interface ObjectFolder {
  root: string;
  path: string;
  stamp: string;
  changedMs: number;
}

interface PinParts {
  stores: string[];
  owner: Owner;
  writer: LayerWriter;
  /** The pin of the folder's last view. */
  earlier: string | undefined;
}

/** The folders of some stores of objects. Packs come last, since git moves the other objects into them. */
export function objectFolders(stores: string[], reader: Owner): ObjectFolder[] {
  const folders = stores.flatMap((root) => {
    const list = (fd: number) =>
      allNames(`/proc/self/fd/${fd}`).flatMap((path) => {
        const seen = FOLDER.test(path) ? quickLook(fd, path) : undefined;
        return seen?.isFolder ? { root, path, stamp: seen.stamp, changedMs: seen.changedMs } : [];
      });
    return ifPresent(() => using(openAt({ root, path: '', reader }), list)) ?? [];
  });
  return folders.sort(byPath);
}

/** One pin of the stores as they are now. Its folders are dealt out in pieces. */
class Pin {
  readonly name: string;
  readonly isSettled: boolean;
  private readonly parts: PinParts;
  private readonly pieces: ObjectFolder[][] = [];
  private given = 0;
  private made: string | undefined;

  constructor(parts: PinParts) {
    const folders = objectFolders(parts.stores, parts.owner);
    this.parts = parts;
    this.name = `objects-${hash('sha256', JSON.stringify(folders)).slice(0, 16)}`;
    this.isSettled = folders.every(({ changedMs }) => unsettledMs(changedMs) === 0);
    for (const folder of this.isEarlier ? [] : folders) {
      const last = this.pieces.at(-1);
      // Two stores may have the same object, so their folders of one name go together.
      const joins =
        last?.at(-1)?.path === folder.path || (folder.path !== 'pack' && last && last.length < PIECE_FOLDERS);
      if (joins) last?.push(folder);
      else this.pieces.push([folder]);
    }
  }

  private get isEarlier(): boolean {
    return this.parts.earlier?.endsWith(this.name) ?? false;
  }

  /** Gives the helper what it can take now, and waits for none of it. */
  begin(): void {
    const folder = `${this.parts.writer.folder}/${this.name}`;
    // Another worktree of the repository has made this pin and needs it, so `abandon` must not remove it.
    if (existsSync(folder)) return;
    this.made = folder;
    while (this.parts.writer.helper.isFree && this.given < this.pieces.length - 1) this.next();
  }

  /** Takes back what `begin` has pinned. */
  abandon(): void {
    const { made } = this;
    if (made) this.parts.writer.helper.afterAll(() => removeTrees(made));
  }

  finish(): string {
    const { writer, earlier } = this.parts;
    if (this.isEarlier) return earlier as string;
    writer.recordFolder(this.name);
    while (this.given < this.pieces.length) this.next();
    return `${writer.store}/${this.name}`;
  }

  private next(): void {
    const { writer, earlier, owner } = this.parts;
    reportProgress("Saving the repository's objects", this.given, this.pieces.length);
    const piece = this.pieces[this.given++] as ObjectFolder[];
    const to = writer.recordFolder(this.name);
    for (const { path } of piece) writer.unflushed.addFolder(`${this.name}/${path}`);
    const how = piece[0]?.path === 'pack' ? 'doAfterAll' : 'do';
    writer.helper[how]('pinFolders', [piece, owner, to, earlier && `${writer.views}/${earlier}`], (copies) => {
      for (const copy of copies) writer.unflushed.addFile(`${this.name}/${copy}`);
    });
  }
}

/**
 * Begins to pin the objects, and gives what finishes that. The result is a store, below the saved views, with the objects
 * that the stores have by then. It is the `earlier` one if they are the same, and never holds others: what the owner
 * has purged is not for a later task.
 */
export function beginPinning(parts: PinParts): () => string {
  const early = parts.writer.helper.isFree ? new Pin(parts) : undefined;
  if (early?.isSettled) early.begin();
  return () => {
    const now = new Pin(parts);
    if (now.name === early?.name) return early.finish();
    early?.abandon();
    return now.finish();
  };
}
