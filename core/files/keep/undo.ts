// Takes a task's keeps back.
import * as fs from 'node:fs';
import { Refusal } from '../../../shared/errors.ts';
import type { UndoRequest } from '../../../shared/events.ts';
import { inUse } from '../git/branches.ts';
import type { Layout } from '../layout.ts';
import { byPath, isGit, type RawPath, toText } from '../tree.ts';
import type { Item } from '../work.ts';
import { apply } from './apply.ts';
import { type KeepFields, keptFields } from './event.ts';
import { ignoredAmong, leaving, savedFolder } from './left-files.ts';
import { addedToRepositories } from './own-repositories.ts';
import { type Keep, readKeeps } from './record.ts';

const NAMED_PATHS = 10;

/** The changes that take the keeps back. Only a folder can be in several keeps, and it gets its oldest state. */
export function reversed(keeps: Keep[]): Item[] {
  const items = new Map<RawPath, Item>();
  for (const { path, from, to } of keeps.flatMap(({ moves }) => moves)) {
    items.set(path, {
      path,
      before: to && { ...to, store: '' },
      after: items.has(path)
        ? items.get(path)?.after
        : from && Object.assign({ ...from, store: '' }, { isOriginal: true }),
    });
  }
  return [...items.values()].sort(byPath);
}

function refusal(changed: string[], advice = ''): Refusal {
  const more = changed.length > NAMED_PATHS ? [`${changed.length - NAMED_PATHS} more`] : [];
  const named = [...changed.slice(0, NAMED_PATHS), ...more].join(', ');
  return new Refusal('conflict', `Undo would destroy what was changed after the keep, in ${named}.${advice}`);
}

const quoted = (path: RawPath): string => JSON.stringify(toText(path));

/** Undefined if the task has no keep; otherwise as `keep`. */
export function undo(layout: Layout, eventsBefore: number, { leaveIgnored }: UndoRequest = {}): KeepFields | undefined {
  const keeps = readKeeps(layout);
  const last = keeps.at(-1);
  if (!last) return undefined;
  const { base, owner, number, isLimited } = last;
  const added = keeps
    .flatMap((one) => one.added)
    .filter(({ repository }) => fs.existsSync(repository.commonDir))
    .map((one) => ({ ...one, packs: [], largeFiles: [] }));
  const items = reversed(keeps);
  const used = [
    ...added.flatMap((one) => inUse({ parent: layout.root, owner }, one)).map((name) => `the branch ${quoted(name)}`),
    ...addedToRepositories(base, items).map(quoted),
  ];
  if (used.length > 0) throw refusal(used);

  const left = new Set<RawPath>();
  const applying = {
    paths: [],
    inBranch: [],
    commits: [],
    added,
    direction: 'reverted' as const,
    number: number + 1,
    eventsBefore,
    base,
    owner,
    isLimited,
  };
  let result = apply(layout, { ...applying, items });
  // A file that stays can in turn keep its folder from going.
  while ('conflicts' in result) {
    const { conflicts } = result;
    const isIgnored = ignoredAmong(layout, items);
    const mayLeave = conflicts.every((path) => isIgnored(path) && !left.has(path));
    if (!mayLeave || !leaveIgnored) {
      const advice = ` Git ignores that. To leave it and undo the rest: boxlog undo ${layout.id} --leave-ignored`;
      throw refusal(conflicts.map(quoted), mayLeave ? advice : '');
    }
    for (const path of conflicts) left.add(path);
    const rest = leaving(layout, applying.number, items, left);
    result = apply(layout, { ...applying, items: rest, isPart: true });
  }
  const moved = new Set(result.moves.map(({ path }) => path));
  const shown = items
    .filter(({ path }) => !isGit(path) && (moved.has(path) || left.size === 0))
    .map(({ path, before, after }) => ({ path, before: after, after: before }));
  return {
    ...keptFields(shown, { moves: [] }, added),
    result: 'reverted',
    left: left.size || undefined,
    saved: moved.has(savedFolder(layout)) ? savedFolder(layout) : undefined,
    rebuild: result.dating?.isUnsure || undefined,
  };
}
