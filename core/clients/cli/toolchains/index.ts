// Gives a task the caller's PATH, language and toolchains, so that programs run as they do outside.
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { endsLikeSecret } from '../../../../shared/scrub/names.ts';
import { INSIDE } from '../../../sandbox/inside.ts';
import { isWithin } from '../../../system/files.ts';
import { findCaller, isSystems } from './caller.ts';
import { isExecutable, isPersonal, needsOf, realOf, toolchainIn } from './installation.ts';
import { managerOpenings } from './managers.ts';
import { openedBy, pythonBehind } from './path-entry.ts';

const DISPLAY = /^(LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLORTERM|NO_COLOR)$/;
/** These choose among the toolchains, or name one that the PATH opens. */
const CHOICES =
  /^((PY|RB|NOD|GO)ENV_VERSION|RUSTUP_TOOLCHAIN|GOTOOLCHAIN|VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|UV_PYTHON)$/;
/** A Makefile or `uv run` uses these without their being on the PATH. */
const USUAL_VENVS = ['.venv', 'venv'];

function callerVariables(names: RegExp): Record<string, string> {
  const pairs = Object.entries(findCaller().env);
  return Object.fromEntries(
    pairs.flatMap(([name, value]) => (value && names.test(name) && !endsLikeSecret(name) ? [[name, value]] : [])),
  );
}

export const displayVariables = (): Record<string, string> => callerVariables(DISPLAY);

/** Where the caller's shell finds a program. */
export function onPath(name: string): string | undefined {
  return findCaller()
    .path.map((entry) => resolve(entry, name))
    .find(isExecutable);
}

/** Where a path that lies in the folder stands in the task, which sees the folder at its real path. */
export function placeInFolder(path: string, folder: string | undefined): string | undefined {
  if (folder === undefined) return undefined;
  const real = realOf(folder) ?? folder;
  if (isWithin(path, folder)) return join(real, relative(folder, path));
  // Each step is tried, since a link into the folder may be followed by one that leads out again.
  for (let above = path; above !== dirname(above); above = dirname(above)) {
    const reached = realOf(above);
    if (reached && isWithin(reached, real)) return join(reached, relative(above, path));
  }
  return undefined;
}

/** Leaves out what the task sees anyway, what another of the paths holds, and whatever would open a home. */
export function fewest(paths: string[], seen: string[]): string[] {
  const all = [...new Set(paths)].filter((path) => !isSystems(path) && !isPersonal(path));
  const holders = new Set([...all, ...seen]);
  const isHeld = (path: string): boolean => path !== '/' && (holders.has(dirname(path)) || isHeld(dirname(path)));
  return all.filter((path) => !seen.includes(path) && !isHeld(path));
}

/** What `--toolchain` opens: the parts of a known kind, and else the whole folder. */
export function namedToolchain(path: string): string[] {
  if (isPersonal(path)) throw new Error(`${path} holds more than a toolchain. To share all of it, use --mount.`);
  if (realOf(path) === undefined) throw new Error(`The toolchain ${path} does not exist.`);
  const parts = isExecutable(path) ? needsOf(path) : toolchainIn(path);
  return parts.length > 0 ? parts : [path];
}

/** Puts the programs of named toolchains first, unless the PATH has a place for them already. */
export function pathWith(named: string[], path: string | undefined): string {
  const entries = path?.split(':') ?? [];
  const bins = named.map((one) =>
    isExecutable(one) ? dirname(one) : realOf(join(one, 'bin')) ? join(one, 'bin') : one,
  );
  return [...bins.filter((bin) => !entries.includes(bin)), ...entries].join(':');
}

/** The toolchains on the caller's PATH, and the variables that lead to them. */
export function callerToolchains(folder: string | undefined): { paths: string[]; env: Record<string, string> } {
  const paths = folder ? USUAL_VENVS.flatMap((name) => pythonBehind(join(folder, name, 'bin'))) : [];
  const entries = findCaller().path.map((entry) => {
    // A relative entry names a place in the task's own working folder.
    if (!isAbsolute(entry)) return entry;
    const inFolder = placeInFolder(resolve(entry), folder);
    if (inFolder) paths.push(...pythonBehind(inFolder));
    else if (!isSystems(resolve(entry))) paths.push(...openedBy(resolve(entry)));
    return inFolder && !isSystems(inFolder) ? inFolder : entry;
  });
  // Another boxlog may be of another version, or need files that the task does not see.
  const other = entries.findIndex((entry) => isAbsolute(entry) && isExecutable(join(entry, 'boxlog')));
  if (other >= 0) entries.splice(other, 0, INSIDE.ownBin);
  const env = { ...callerVariables(CHOICES), PATH: entries.join(':') };
  for (const opening of managerOpenings((name) => onPath(name) !== undefined, folder && realOf(folder))) {
    paths.push(...opening.paths);
    Object.assign(env, opening.env);
  }
  return { paths: paths.filter((path) => !placeInFolder(path, folder)), env };
}
