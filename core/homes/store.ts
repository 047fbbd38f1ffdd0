// On a thread: the stored homes themselves.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { Refusal } from '../../shared/errors.ts';
import type { HomeUse } from '../../shared/everyday.ts';
import type { Layout } from '../files/layout.ts';
import { ifPresent, removeTrees, using } from '../system/files.ts';
import { flushEach } from '../system/flush.ts';
import { declare, flockExclusive } from '../system/libc.ts';
import { list, usageOf } from './tree.ts';
import { forgetHome } from './unstored.ts';

const HOMES_PER_PERSON = 16;
const LOCK_EX = 2;

const flock = declare('int flock(int fd, int operation)');

/** No home has this name, since none begins with a dot. What a crash leaves here goes with the next change. */
export const stagingIn = (homes: string): string => join(homes, '.staging');

const namesIn = (homes: string): string[] =>
  (ifPresent(() => fs.readdirSync(homes)) ?? []).filter((name) => !name.startsWith('.')).sort();

/** Waits until no other job uses this person's homes. */
function locked<T>(homes: string, work: () => T): T {
  fs.mkdirSync(homes, { recursive: true, mode: 0o700 });
  return using(fs.openSync(homes, 'r'), (fd) => {
    flock(fd, LOCK_EX);
    return work();
  });
}

/** Runs `work` with a stored home to itself, making that first if it is new. */
export function withStore<T>(store: string, work: () => T): T {
  const homes = dirname(store);
  return locked(homes, () => {
    if (fs.existsSync(store)) return work();
    if (namesIn(homes).length >= HOMES_PER_PERSON) {
      throw new Refusal('conflict', `A person may have ${HOMES_PER_PERSON} homes. Remove one with: boxlog homes rm`);
    }
    fs.mkdirSync(store, 0o700);
    flushEach(homes, dirname(homes), dirname(dirname(homes)));
    return work();
  });
}

/** As `withStore`, but does nothing where that would wait or make a home. A job that waits takes up a thread. */
export function withStoreIfFree(store: string, work: () => void): void {
  using(fs.openSync(dirname(store), 'r'), (fd) => flockExclusive(fd) && fs.existsSync(store) && work());
}

export function listHomes(homes: string): HomeUse[] {
  if (!fs.existsSync(homes)) return [];
  return locked(homes, () => namesIn(homes).map((name) => ({ name, ...usageOf(list(join(homes, name))) })));
}

/** The changes of the `waiting` tasks go with it, or they would bring it back. */
export function removeHome(homes: string, name: string, waiting: Layout[]): void {
  if (!namesIn(homes).includes(name)) throw new Refusal('not_found', 'You have no such home. See: boxlog homes list');
  locked(homes, () => {
    for (const layout of waiting) forgetHome(layout);
    const staging = stagingIn(homes);
    removeTrees(staging);
    // Renamed first, so that a crash leaves no half of a home.
    fs.renameSync(join(homes, name), staging);
    flushEach(homes);
    removeTrees(staging);
  });
}
