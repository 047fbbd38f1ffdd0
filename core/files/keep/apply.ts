// Changes a real folder and its repositories, all or nothing. The `keep` event that follows makes it final.
import * as fs from 'node:fs';
import { codeOf, Refusal } from '../../../shared/errors.ts';
import { ifPresent, removeTrees } from '../../system/files.ts';
import { flushEach } from '../../system/flush.ts';
import { statAt } from '../content.ts';
import { addBranches, removeBranches } from '../git/branches.ts';
import type { Layout } from '../layout.ts';
import { load, save } from '../stored.ts';
import { isAtOrBelow, parentOf, type RawPath, toText } from '../tree.ts';
import { flushAt } from '../unflushed.ts';
import type { Item } from '../work.ts';
import { plan } from './plan.ts';
import { asideTag, type Keep, keepFolder, recordOf, rehome, withRights } from './record.ts';
import { isFile, saveDisplaced, stage } from './stage.ts';
import { checkDisplaced, clearAsides, Raced, swapBack, swapIn } from './swap.ts';
import type { History } from './task-history.ts';
import { dateArrivals } from './times.ts';
import { folderTimes, planDating } from './times-plan.ts';

/** A file that was only touched meanwhile is no conflict, so the plan is made again. */
const TRIES = 3;

export interface Applying extends Omit<Keep, 'moves'> {
  items: Item[];
  merge?: boolean;
  /** Leaves out the paths in conflict, and applies the rest. */
  isLenient?: boolean;
  history?: History;
  /** The paths that a file with several had. */
  namesOf?(inode: number): RawPath[];
}

function flushFolders({ base, moves }: Keep): void {
  flushAt(
    base,
    moves.flatMap(({ path, aside, to }) => [parentOf(path), parentOf(aside), ...(to?.kind === 'folder' ? [path] : [])]),
  );
}

function changeBranches(layout: Layout, { added, owner }: Keep, adds: boolean): void {
  for (const one of added) (adds ? addBranches : removeBranches)({ parent: layout.root, owner }, one);
}

function carryOut(layout: Layout, keep: Keep, { namesOf = () => [], history }: Applying): void {
  const { base, moves, direction } = keep;
  const folder = keepFolder(layout, keep.number);
  const journal = () => save(layout.keeping, { ...keep, tasks: layout.tasks });
  const before = folderTimes(keep);
  journal();
  stage(keep, layout.root);
  const staged = moves.filter(({ to }) => isFile(to)).map(({ aside }) => aside);
  flushAt(base, staged.map(parentOf), staged);
  journal();
  keep.madeAt = Date.now();
  withRights(keep, swapIn);
  if (direction === 'kept') {
    const copies = saveDisplaced(keep, folder, namesOf).map((name) => `${keep.number}/${name}`);
    flushAt(layout.keeps, [`${keep.number}`, ''], copies);
  }
  checkDisplaced(keep);
  flushFolders(keep);
  changeBranches(layout, keep, direction === 'kept');
  keep.dating = planDating(layout, keep, before, history);
  journal();
}

/** Only root can change the names in a folder that its owner may not write. */
function readOnlyFolderIn({ base: root, moves }: Keep): Refusal | undefined {
  const folders = new Set(moves.map(({ path }) => parentOf(path)));
  const isReadOnly = (stats: fs.Stats | undefined) => stats && !(stats.mode & fs.constants.S_IWUSR);
  const path = [...folders].find((path) => isReadOnly(statAt({ root, path })));
  if (path === undefined) return undefined;
  const name = JSON.stringify(toText(path || '.'));
  return new Refusal('conflict', `The folder ${name} is read-only. Make it writable with chmod u+w, and try again.`);
}

/**
 * Returns once the change is on disk, or changes nothing and returns the paths in conflict. After a change, and after
 * a throw, `settle` must follow.
 */
export function apply(layout: Layout, applying: Applying): { conflicts: RawPath[] } | Keep {
  const { items, merge, isLenient, namesOf: _namesOf, history: _history, ...rest } = applying;
  const { base, owner, number } = rest;
  const folder = keepFolder(layout, number);
  const top = statAt({ root: base, path: '' });
  if (items.length > 0 && !(top?.isDirectory() && top.uid === owner.uid)) return { conflicts: ['.'] };
  for (let tries = 1; ; tries++) {
    fs.mkdirSync(folder, { recursive: true });
    const { moves, conflicts } = plan(items, {
      base,
      owner,
      tag: asideTag(layout),
      merged: merge ? folder : undefined,
    });
    if (conflicts.length > 0 && !isLenient) return { conflicts };
    const left = new Set(conflicts);
    const keep = { ...rest, moves: moves.filter(({ path }) => !isAtOrBelow(left, path)) };
    try {
      carryOut(layout, keep, applying);
      return keep;
    } catch (error) {
      if (!(error instanceof Raced)) throw (codeOf(error) === 'EACCES' && readOnlyFolderIn(keep)) || error;
      takeBack(layout);
      if (tries === TRIES) return { conflicts: [error.path] };
    }
  }
}

function readJournal(layout: Layout): Keep | undefined {
  const keep = load<Keep>(layout.keeping);
  return keep && rehome(layout, keep);
}

function takeBack(layout: Layout, keep = readJournal(layout) as Keep): void {
  const hasBegun = keep.moves.every(({ to }) => !isFile(to) || to.identity !== undefined);
  if (hasBegun) withRights(keep, swapBack);
  withRights(keep, () => clearAsides(keep, layout.id));
  flushFolders(keep);
  changeBranches(layout, keep, keep.direction !== 'kept');
  const folder = keepFolder(layout, keep.number);
  for (const name of ifPresent(() => fs.readdirSync(folder)) ?? [])
    if (name.startsWith('old-')) fs.rmSync(`${folder}/${name}`);
  fs.rmSync(layout.keeping);
  flushEach(layout.root);
}

/** What the log says of a task's keeps. */
export interface Logged {
  keep?: string;
  keepEvents: number;
}

/** Ends an `apply`, at once or after a crash: it stands if it was logged, and is taken back otherwise. */
export function settle(layout: Layout, logged: Logged): void {
  const keep = readJournal(layout);
  if (!keep) return;
  if (logged.keepEvents <= keep.eventsBefore || logged.keep !== keep.direction) {
    takeBack(layout, keep);
    return;
  }
  withRights(keep, () => clearAsides(keep, layout.id));
  // First, since a file that an undo has put back may have a second name among the records.
  if (keep.direction === 'reverted') removeTrees(layout.keeps);
  dateArrivals(keep);
  flushFolders(keep);
  if (keep.direction === 'kept') {
    fs.renameSync(layout.keeping, recordOf(layout, keep.number));
    flushEach(keepFolder(layout, keep.number));
  } else {
    fs.rmSync(layout.keeping);
  }
  flushEach(layout.root);
}
