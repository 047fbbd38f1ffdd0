// A task sees no home folders, so `boxlog run` shares what the caller's programs need, and no more.
import { basename, join, relative, resolve } from 'node:path';
import { TOOLCHAIN_PATHS } from '../../../../shared/limits.ts';
import type { Spec } from '../../../../shared/spec.ts';
import { isWithin } from '../../../system/files.ts';
import { isSystems } from '../toolchains/caller.ts';
import {
  callerToolchains,
  displayVariables,
  fewest,
  namedToolchain,
  onPath,
  pathWith,
  placeInFolder,
} from '../toolchains/index.ts';
import { isFile, needsOf, pythonOf, realOf } from '../toolchains/installation.ts';

const INTERPRETER = /^(sh|bash|dash|zsh|node|perl|ruby|python[\d.]*)$/;

/** What the caller has shared with the task. */
interface Shared {
  folder?: string;
  workspace?: string;
  mounts: string[];
}

export interface ToolchainOptions {
  toolchain?: string[];
  /** False leaves out the caller's PATH and the toolchains on it. */
  toolchains?: boolean;
}

/** How a task can run the program that the caller's shell would: its path there, and the paths that it needs. */
function locateProgram(name: string, { folder, workspace }: Shared): { path: string; needs: string[] } {
  const isRelative = name.includes('/') && !name.startsWith('/');
  if (name === 'boxlog' || (isRelative && workspace)) return { path: name, needs: [] };
  const local = isRelative && folder && isFile(join(folder, name)) ? join(folder, name) : undefined;
  const found = local ?? (name.includes('/') ? resolve(name) : onPath(name));
  if (!found || !isFile(found)) return { path: name, needs: [] };
  // The path is not resolved, since a program may look at the one it was started by, as a Python environment's does.
  const inFolder = placeInFolder(found, folder);
  if (!folder || !inFolder) return { path: found, needs: needsOf(found) };
  return { path: `./${relative(realOf(folder) ?? folder, inFolder)}`, needs: pythonOf(found) };
}

/** For `sh agent.sh` and the like, in a task with no files of its own: the script's path. */
function locateScript([program = '', script = '']: string[], { folder, workspace }: Shared): string | undefined {
  return !folder && !workspace && INTERPRETER.test(basename(program)) && isFile(script) ? resolve(script) : undefined;
}

/** The fields of a spec under which a command, which may be empty, runs as it would for the caller. */
export function placeCommand(
  argv: string[],
  shared: Shared,
  options: ToolchainOptions,
  earlierToolchains: string[] = [],
): Pick<Spec, 'mounts' | 'toolchains' | 'callerEnv'> & { command: string[] } {
  const { folder, mounts } = shared;
  const [name, ...args] = argv;
  const program = name === undefined ? undefined : locateProgram(name, shared);
  const script = locateScript(argv, shared);
  const isScriptSeen = !script || isSystems(script) || mounts.some((mount) => isWithin(script, mount));
  const callers = options.toolchains === false ? undefined : callerToolchains(folder);
  const named = (options.toolchain ?? []).flatMap(namedToolchain);
  const paths = [...(program?.needs ?? []), ...named, ...(callers?.paths ?? []), ...(callers ? earlierToolchains : [])];
  const PATH = pathWith(options.toolchain ?? [], callers?.env.PATH);
  return {
    command: program ? [program.path, ...(script ? [script, ...args.slice(1)] : args)] : [],
    mounts: isScriptSeen ? mounts : [...mounts, script],
    // If there are too many, the last are dropped, so the command's own come first. A task that then fails for lack of
    // one gets a hint that names it.
    toolchains: fewest(paths, folder ? [...mounts, folder, realOf(folder) ?? folder] : mounts).slice(
      0,
      TOOLCHAIN_PATHS,
    ),
    callerEnv: { ...displayVariables(), ...callers?.env, ...(PATH && { PATH }) },
  };
}
