// What the log says of a task, and of those that it continues, that bears on the times of its files.
import { basename, normalize } from 'node:path';
import type { Spec } from '../../../shared/spec.ts';
import { isWithin } from '../../system/files.ts';
import { SYSTEM_FOLDERS } from '../../system/paths.ts';
import { isBuildTool } from '../outputs.ts';
import type { FilesLog, FilesRecord } from '../types.ts';

export interface History extends Pick<Spec, 'mounts' | 'toolchains'> {
  /** The paths in its mounts, its toolchains and the system's folders that it ran, or named to a program. */
  used: string[];
  /** It ran a build tool, or its programs are not on record. */
  mayHaveBuilt: boolean;
}

export async function historyOf(log: FilesLog, { id, spec }: FilesRecord): Promise<History> {
  const earlier = spec.continues === undefined ? undefined : log.task(spec.continues);
  const theirs = earlier && (await historyOf(log, earlier));
  const run = spec.record.programs ? await log.programsRun(id) : undefined;
  const shown = [...spec.mounts, ...spec.toolchains, ...SYSTEM_FOLDERS];
  const used = [...(run?.programs ?? []), ...(run?.named ?? [])]
    .map((path) => normalize(path))
    .filter((path) => shown.some((folder) => isWithin(path, folder)));
  const both = (own: string[], more: string[] = []) => [...new Set([...own, ...more])];
  return {
    mounts: both(spec.mounts, theirs?.mounts),
    toolchains: both(spec.toolchains, theirs?.toolchains),
    used: both(used, theirs?.used),
    mayHaveBuilt: theirs?.mayHaveBuilt || !run || [...run.programs].some((path) => isBuildTool(basename(path))),
  };
}
