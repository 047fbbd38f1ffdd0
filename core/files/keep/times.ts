// Build tools such as make take an output that is newer than its sources to be up to date. Files arrive with the times
// that they had, which is right while only one side has worked. Once the owner has written in the folder too, either
// side's outputs were built without the other's sources. So sources are dated now, and outputs before the owner's work.
import * as fs from 'node:fs';
import { resolve } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';
import { ifPresent, using } from '../../system/files.ts';
import { chunkOf, type Location, openAt } from '../content.ts';
import { setFileTimes } from '../copy.ts';
import { type Layout, layoutOf } from '../layout.ts';
import { below, find, inside, modifiedMs, type RawPath } from '../tree.ts';
import { flushAt } from '../unflushed.ts';
import { baseTree, ignoredIn, prefixOf, readView, type View } from '../view/view.ts';
import { identityOf, type Keep, readKeeps } from './record.ts';
import { writtenSince } from './written.ts';

/** As far as git looks for a zero byte. */
const SNIFFED_BYTES = 8000;
/** Keeps files in their order. No file is dated in less time than this, so none ends up in the future. */
const STEP_NS = 1000n;
const NS_PER_MS = 1_000_000n;

/** A file that has arrived, by its path below the top of the task's tree. */
interface Arrival {
  path: RawPath;
  identity: string | undefined;
  timeNs: bigint;
}

/** Undefined for a file that is gone, or that a core without root may not read or date. */
function withFile<T>(at: Location, use: (fd: number) => T): T | undefined {
  try {
    return ifPresent(() => using(openAt(at), use));
  } catch (error) {
    if (['EACCES', 'EPERM'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

const isBinary = (at: Location) => withFile(at, (fd) => chunkOf(fd, 0, SNIFFED_BYTES).includes(0)) === true;

/** Calls `use` on a file that its owner has not changed since it arrived. */
function ifUnchanged<T>(root: string, { path, identity }: Omit<Arrival, 'timeNs'>, use: (fd: number) => T) {
  return withFile({ root, path }, (fd) => (identityOf(fs.fstatSync(fd)) === identity ? use(fd) : undefined));
}

/** Tells outputs from sources. `owners` are the files that the owner wrote, if those are known. */
function outputTest(layout: Layout, view: View, root: string, owners: RawPath[] | undefined) {
  const [ignored, tree] = [ignoredIn(layout, view), baseTree(layout, view)];
  const timeAtStart = (path: RawPath) => {
    const entry = find(tree, path);
    return entry ? modifiedMs(entry) : Number.POSITIVE_INFINITY;
  };
  const hasOwnerEdited = owners?.every((path) => !ignored.has(path, false)) === true;
  const newest = hasOwnerEdited ? Math.max(...owners.map(timeAtStart)) : Number.POSITIVE_INFINITY;
  const isAllText = hasOwnerEdited && !owners.some((path) => isBinary({ root, path }));
  return (path: RawPath): boolean => {
    if (ignored.has(path, false)) return true;
    const isInRepository = view.saved?.repositories.some((one) => inside(one.path, path) !== undefined);
    if (isInRepository && find(tree, path)) return false;
    // Git cannot tell. An output is made after its sources, and is often binary where they are text.
    return (Number.isFinite(newest) && timeAtStart(path) > newest) || (isAllText && isBinary({ root, path }));
  };
}

/** The files keep their order, and those of one time keep one time. */
function dateFrom(root: string, files: Arrival[], startNs: bigint): void {
  let [timeNs, last]: [bigint, bigint?] = [startNs];
  for (const file of files.toSorted((one, other) => Number(one.timeNs - other.timeNs))) {
    if (file.timeNs !== last) timeNs += STEP_NS;
    last = file.timeNs;
    ifUnchanged(root, file, (fd) => setFileTimes(fd, timeNs, timeNs));
  }
}

/** Dates the files of a keep or an undo that is final, and returns once their times are on disk. */
export function dateArrivals(layout: Layout, keep: Keep): void {
  const view = readView(layout);
  const earlier = readKeeps(layout);
  const isUndo = keep.direction === 'reverted';
  if (!view || (isUndo && earlier.length === 0)) return;
  // Version 0.1 noted neither time.
  const began = view.saved?.since ?? Math.floor(fs.statSync(layout.view).mtimeMs);
  const since = (isUndo && earlier[0]?.madeAt) || began;
  const prefix = prefixOf(view);
  // A subfolder is often built from the top of its repository.
  const root = resolve(keep.base, prefix.replace(/[^/]+/g, '..'));
  const placedBy = ({ moves }: Keep) =>
    moves.flatMap(({ path, to }) => (to?.kind === 'file' ? { path: below(prefix, path), identity: to.identity } : []));

  const [beganNs, nowNs] = [BigInt(began) * NS_PER_MS, BigInt(Date.now() + 1) * NS_PER_MS];
  const arrivals = placedBy(keep)
    .flatMap(
      (file) =>
        ifUnchanged(root, file, (fd) => ({ ...file, timeNs: fs.fstatSync(fd, { bigint: true }).mtimeNs })) ?? [],
    )
    // A time outside the task's run was given on purpose, as by `tar` or `touch -d`.
    .filter(({ timeNs }) => timeNs <= nowNs && (isUndo || timeNs >= beganNs));
  if (arrivals.length === 0) return;

  const written = writtenSince(root, since);
  const continued = (view.earlier ?? []).flatMap((id) => readKeeps(layoutOf(layout.tasks, id)));
  for (const { path, identity } of [...continued, ...earlier, keep].flatMap(placedBy)) {
    const stats = written?.get(path);
    if (stats && identityOf(stats) === identity) written?.delete(path);
  }
  if (written?.size === 0) return;

  const isOutput = outputTest(layout, view, root, written && [...written.keys()]);
  const [outputs, sources]: [Arrival[], Arrival[]] = [[], []];
  for (const file of arrivals) (isOutput(file.path) ? outputs : sources).push(file);
  // The outputs that an undo puts back are older than the keep already.
  if (!isUndo) dateFrom(root, outputs, beganNs);
  dateFrom(root, sources, BigInt(Date.now()) * NS_PER_MS);
  flushAt(
    root,
    [prefix],
    arrivals.map(({ path }) => path),
  );
}
