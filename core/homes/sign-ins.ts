// On a thread, also while the task runs. Renewing a sign-in makes every other copy of it worthless, so these files
// cannot wait for a task's end: they go both ways between its home and the stored one. Claude Code and Codex both read
// the file again before they renew a sign-in.
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { isDeepStrictEqual as isSame } from 'node:util';
import { KIB } from '../../shared/limits.ts';
import { type Location, openAt, reach, statAt, textAt } from '../files/content.ts';
import type { Layout } from '../files/layout.ts';
import { parentOf, toText } from '../files/tree.ts';
import { flushAt } from '../files/unflushed.ts';
import { replaceDurably } from '../system/disk.ts';
import { ifPresent, using } from '../system/files.ts';
import { flushEach } from '../system/flush.ts';
import { onDisk } from '../system/own-disk.ts';
import { startFile } from './load.ts';
import { mergeJson } from './merge-json.ts';
import { startOf } from './start-files.ts';
import { withStoreIfFree } from './store.ts';

/** Claude Code's file holds several sign-ins, and all of Codex's is one. */
const [CLAUDE_FILE, CODEX_FILE] = ['.claude/.credentials.json', '.codex/auth.json'];
const SIGN_IN_BYTES = 256 * KIB;
const SIGN_IN_DEPTH = 32;
/** A file that is half written, or is something else. */
const UNREADABLE = Symbol('unreadable');

const isDeeper = (value: unknown, depth: number): boolean =>
  typeof value === 'object' && Object.values(value ?? {}).some((one) => depth === 0 || isDeeper(one, depth - 1));

function read(at: Location): unknown {
  if (!statAt(at)) return undefined;
  try {
    const value = JSON.parse(toText(textAt(at, SIGN_IN_BYTES) ?? ''));
    return isDeeper(value, SIGN_IN_DEPTH) ? UNREADABLE : value;
  } catch (error) {
    if (error instanceof SyntaxError) return UNREADABLE;
    throw error;
  }
}

/** Follows no link, whatever the task does meanwhile. False if the file's folder is not a real one. */
function write({ root, path }: Location, value: unknown): boolean {
  // A task could put something in the way of a draft whose name it knew.
  const [folder, draft] = [parentOf(path), `${path}.${randomUUID()}`];
  const { uid, gid } = fs.statSync(root);
  if (!statAt({ root, path: folder })) {
    reach({ root, path: folder }, (name) => {
      fs.mkdirSync(name, 0o700);
      fs.lchownSync(name, uid, gid);
    });
    flushEach(root);
  }
  const replace = (from: Buffer, to: Buffer) => {
    if (value === undefined) return fs.unlinkSync(to);
    try {
      using(fs.openSync(from, 'wx', 0o600), (fd) => {
        fs.writeFileSync(fd, JSON.stringify(value));
        fs.fchownSync(fd, uid, gid);
        fs.fsyncSync(fd);
      });
      fs.renameSync(from, to);
    } finally {
      ifPresent(() => fs.unlinkSync(from));
    }
  };
  const written = ifPresent(() => {
    reach({ root, path: draft }, (from) => reach({ root, path }, (to) => replace(from, to)));
    using(openAt({ root, path: folder }), fs.fsyncSync);
    return true;
  });
  return written === true;
}

/** A task that ended some time ago must not take back a later sign-in or sign-out. */
const mergeLate = (path: string, start: unknown, stored: unknown, own: unknown): unknown =>
  path === CODEX_FILE && !isSame(start, stored) ? stored : mergeJson(start, own, stored, true);

/** On the task's disk, with the store locked. Returns the paths that it has dealt with. */
export function exchangeSignIns(layout: Layout, store: string, isLate = false): string[] {
  return [CLAUDE_FILE, CODEX_FILE].filter((path) => {
    const file = startOf(layout, path);
    const [stored, own] = [store, layout.home].map((root) => ({ root, path })) as [Location, Location];
    const [start, theirs, ours] = [{ root: dirname(file), path: basename(file) }, stored, own].map(read);
    if (theirs === UNREADABLE || ours === UNREADABLE) return false;
    const merged = isLate ? mergeLate(path, start, theirs, ours) : mergeJson(start, theirs, ours);
    if (!isSame(merged, theirs) && !write(stored, merged)) return false;
    // The task may have renewed it while the store was written. Then the next exchange has a change of both to merge.
    const isGiven = isSame(merged, ours) || (isSame(read(own), ours) && write(own, merged));
    if (!isGiven || isSame(merged, start)) return true;
    // Otherwise a power cut could bring back the task's older file, which would then pass for its latest change.
    flushAt(layout.home, ['', parentOf(path)], [path]);
    if (merged === undefined) fs.rmSync(file);
    else replaceDurably(file, JSON.stringify(merged));
    return true;
  });
}

export function shareSignIns(layout: Layout, store: string): void {
  if (fs.existsSync(layout.discarded)) return;
  withStoreIfFree(store, () =>
    onDisk(layout, () => fs.existsSync(startFile(layout)) && exchangeSignIns(layout, store)),
  );
}
