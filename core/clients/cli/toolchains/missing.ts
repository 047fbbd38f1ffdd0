// Names the flag that would give a failed task what its error says that it missed.
import type { Task } from '../../../../shared/events.ts';
import { endsLikeSecret } from '../../../../shared/scrub/names.ts';
import { INSIDE, KERNEL_FOLDERS } from '../../../sandbox/inside.ts';
import { isCredentialName } from '../../../sandbox/toolchains/credentials.ts';
import { isWithin } from '../../../system/files.ts';
import { findCaller, isSystems } from './caller.ts';
import { onPath, placeInFolder } from './index.ts';
import { isPersonal, realOf } from './installation.ts';

const MOST_HINTS = 3;
const MOST_WORDS = 50;
const OUTPUT_BYTES = 4096;
// The task wrote the error, and a person may paste a hint into a shell, so these match only plain words.
const PATH = /(?<![\w./-])\/[\w.@+/-]*\w/g;
const PROGRAM = /([\w.+-]+)(?:: (?:command )?not found|: No such file| was not found| ENOENT)/g;
const VARIABLE = /\b[A-Z][A-Z\d]*_[A-Z\d_]+\b/g;
const TASKS_OWN = [...KERNEL_FOLDERS, INSIDE.root, '/run'];

let lastOutput = Buffer.alloc(0);

/** A task's `error` is only its last line, and a build names what it missed before that. */
export function rememberOutput(chunk: Buffer): void {
  lastOutput = Buffer.concat([lastOutput, chunk.subarray(-OUTPUT_BYTES)]).subarray(-OUTPUT_BYTES);
}

const wordsIn = (text: string, pattern: RegExp): string[] =>
  [...new Set([...text.matchAll(pattern)].map((match) => match.at(-1) as string))].slice(0, MOST_WORDS);

/** A task could name any path in the hope of being given it, so none that is known to hold credentials is offered. */
function isWorthSharing(path: string, task: Task): boolean {
  const real = realOf(path);
  if (!real || isSystems(real) || isPersonal(real) || ['/tmp', '/var', '/var/tmp'].includes(real)) return false;
  if (!/^[\w.@+/-]+$/.test(path) || real.split('/').some(isCredentialName) || placeInFolder(path, task.folder))
    return false;
  return ![...TASKS_OWN, ...task.mounts, ...task.toolchains].some((seen) => isWithin(path, seen));
}

export function missingHints(task: Task): string[] {
  const { state, worker, env, callerEnv } = task;
  if (state !== 'failed' || worker !== 'command') return [];
  const error = `${task.error ?? ''}\n${lastOutput}`;
  const programs = wordsIn(error, PROGRAM).flatMap((name) => onPath(name) ?? []);
  const paths = [...new Set([...programs, ...wordsIn(error, PATH)])].filter((path) => isWorthSharing(path, task));
  const variables = wordsIn(error, VARIABLE).filter(
    (name) =>
      findCaller().env[name] &&
      !endsLikeSecret(name) &&
      !/^BOX_|_PROXY$/.test(name) &&
      !(name in { ...env, ...callerEnv }),
  );
  return [
    ...paths.map((path) =>
      programs.includes(path)
        ? `The task does not see ${path}, which is on your PATH. To share it, add: --toolchain ${path}`
        : `The task does not see ${path}. To let it read that, add: --mount ${path}`,
    ),
    ...variables.map((name) => `The task does not get your ${name}. To pass it on, and log it, add: --env ${name}`),
  ].slice(0, MOST_HINTS);
}
