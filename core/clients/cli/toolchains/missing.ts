// Names the flag that would give a failed task what its error says that it missed.

import { statSync } from 'node:fs';
import type { Task } from '../../../../shared/events.ts';
import { endsLikeSecret } from '../../../../shared/scrub/names.ts';
import { CREDENTIAL_MASK, MASK } from '../../../../shared/scrub/spans.ts';
import { INSIDE, KERNEL_FOLDERS } from '../../../sandbox/inside.ts';
import { isCredentialName } from '../../../sandbox/toolchains/credentials.ts';
import { isPublicToolchain } from '../../../sandbox/toolchains/public.ts';
import { isWithin } from '../../../system/files.ts';
import { findCaller, isSystems } from './caller.ts';
import { onPath, placeInFolder } from './index.ts';
import { isExecutable, isPersonal, realOf } from './installation.ts';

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

/** A task could name any path in the hope of being given it, so none is offered where credentials are usually kept. */
function hintFor(path: string, task: Task): string | undefined {
  const real = realOf(path);
  if (!real || isSystems(real) || isPersonal(real) || placeInFolder(path, task.folder)) return undefined;
  if (!/^[\w.@+/-]+$/.test(path) || real.split('/').some(isCredentialName) || /^\/(var|tmp|var\/tmp)$/.test(real))
    return undefined;
  if ([...TASKS_OWN, ...task.mounts].some((seen) => isWithin(path, seen))) return undefined;
  const unseen = `The task does not see ${path}`;
  const part = task.toolchains.find((toolchain) => isWithin(path, toolchain));
  if (part)
    return isWithheld(part)
      ? `${unseen}: a launcher gets only their own toolchains, and root's public ones.`
      : undefined;
  if (isExecutable(path)) return `${unseen}. To let it run that, add: --toolchain ${path}`;
  return /\/\.(?!cache\/)/.test(real) ? undefined : `${unseen}. To let it read that, add: --mount ${path}`;
}

function isWithheld(part: string): boolean {
  const [real, uid] = [realOf(part), process.getuid?.()];
  if (!real || uid === 0) return false;
  const stats = statSync(real);
  return stats.uid !== uid && !isPublicToolchain(real, stats);
}

export function missingHints(task: Task): string[] {
  if (task.state !== 'failed' || task.worker !== 'command') return [];
  // The start of a path with a mask in it would name a folder above the one that is meant.
  const words = (task.error ?? '').replaceAll(MASK, '\0').replaceAll(CREDENTIAL_MASK, '\0').split(/(\s+)/);
  const text = `${words.filter((word) => !word.includes('\0')).join('')}\n${lastOutput}`;
  const paths = new Set([...wordsIn(text, PROGRAM).flatMap((name) => onPath(name) ?? []), ...wordsIn(text, PATH)]);
  const given = { ...task.env, ...task.callerEnv };
  const variables = wordsIn(text, VARIABLE).filter(
    (name) => findCaller().env[name] && !(name in given) && !endsLikeSecret(name) && !/^BOX_|_PROXY$/.test(name),
  );
  return [
    ...[...paths].flatMap((path) => hintFor(path, task) ?? []),
    ...variables.map((name) => `The task does not get your ${name}. To pass it on, and log it, add: --env ${name}`),
  ].slice(0, MOST_HINTS);
}
