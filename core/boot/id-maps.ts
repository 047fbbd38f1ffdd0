// A user namespace, as of a rootless container, has only the ids that its maps list: see user_namespaces(7).
import { readFileSync } from 'node:fs';
import { TASK_UIDS } from '../state/identity.ts';
import { ifPresent } from '../system/files.ts';

/** The ranges of a map never overlap, so their parts can be added up. */
export function mapsTaskIds(map: string): boolean {
  const { first, last } = TASK_UIDS;
  let mapped = 0;
  for (const [, start, count] of map.matchAll(/^ *(\d+) +\d+ +(\d+)$/gm)) {
    mapped += Math.max(Math.min(Number(start) + Number(count), last + 1) - Math.max(Number(start), first), 0);
  }
  return mapped === last - first + 1;
}

/** Why tasks and brokers cannot be given users of their own here, if they cannot. */
export function whyUnmapped(): string | undefined {
  const missing = ['uid', 'gid'].find((kind) => {
    // A kernel without user namespaces has no such file, and every id.
    const map = ifPresent(() => readFileSync(`/proc/self/${kind}_map`, 'utf8'));
    return map !== undefined && !mapsTaskIds(map);
  });
  if (!missing) return undefined;
  return (
    `Tasks get ${missing}s from ${TASK_UIDS.first} to ${TASK_UIDS.last}, which this user namespace does not map, ` +
    'as in a rootless container.'
  );
}
