// The fields of `keep` events, which are bounded whatever a task names its files.
import type { Change, EventFields } from '../../../shared/events.ts';
import { KIB, MIB } from '../../../shared/limits.ts';
import { type RawPath, toText } from '../tree.ts';
import { type Item, listed } from '../work.ts';
import type { Keep } from './record.ts';

export type KeepFields = EventFields['keep'];

/** One whole event, with its envelope. */
const KEEP_EVENT_BYTES = MIB;
const ENVELOPE_BYTES = KIB;
const LOGGED_BRANCHES = 100;

const sizeOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value)) + 1;

/** Counts all of the values, and takes the first ones that fit an event. */
function firstOf<T>(values: Iterable<T>): { count: number; first: T[] } {
  const first: T[] = [];
  let [count, bytes] = [0, 0];
  for (const value of values) {
    count++;
    if (bytes <= KEEP_EVENT_BYTES) bytes += sizeOf(value);
    if (bytes <= KEEP_EVENT_BYTES) first.push(value);
  }
  return { count, first };
}

export function changeFields(
  items: Item[],
  hashes = new Map<RawPath, string | undefined>(),
): Pick<KeepFields, 'count' | 'changes'> {
  function* changes(): Iterable<Change> {
    for (const { path, change, item } of listed(items)) {
      const sha256 = hashes.get(item.path) ?? item.after?.sha256;
      yield sha256 ? { path, change, sha256 } : { path, change };
    }
  }
  const { count, first } = firstOf(changes());
  return { count, changes: first };
}

export interface NamedBranch {
  name: string;
  commit: string;
  placedAt?: RawPath;
}

export function branchFields(branches: NamedBranch[]): Pick<KeepFields, 'branches'> {
  const named = branches.slice(0, LOGGED_BRANCHES).map(({ name, commit, placedAt }) => ({
    name: toText(name),
    commit,
    ...(placedAt && { repository: toText(placedAt) }),
  }));
  return named.length > 0 ? { branches: named } : {};
}

export function keptFields(
  items: Item[],
  { moves }: Pick<Keep, 'moves'>,
  added: { branches: NamedBranch[] }[],
): KeepFields {
  const hashes = new Map(moves.map(({ path, to }) => [path, to?.sha256]));
  return { result: 'kept', ...changeFields(items, hashes), ...branchFields(added.flatMap(({ branches }) => branches)) };
}

export function conflictFields(paths: RawPath[]): KeepFields {
  const { count, first } = firstOf(paths.map(toText));
  return { result: 'conflict', count, conflicts: first };
}

/** Shortens the event's lists until it takes at most `bytes` in the log. `storedBytes` measures fields as they are stored. */
export function fitted(fields: KeepFields, bytes: number, storedBytes: (fields: KeepFields) => number): KeepFields {
  const room = Math.min(bytes, KEEP_EVENT_BYTES) - ENVELOPE_BYTES;
  const fit = { ...fields };
  for (const name of ['changes', 'conflicts', 'branches'] as const) {
    for (let size = storedBytes(fit); size > room && fit[name]?.length; size = storedBytes(fit)) {
      const list = fit[name] ?? [];
      Object.assign(fit, { [name]: list.slice(0, Math.floor((list.length * Math.max(room, 0)) / size)) });
    }
  }
  return fit;
}
