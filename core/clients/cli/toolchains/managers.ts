// A version manager finds its toolchains below HOME, which is another folder in a task. So it is told where they are.
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ifVisible, namesIn } from '../../../sandbox/toolchains/kinds.ts';
import { findCaller } from './caller.ts';
import { isFile, toolchainIn } from './installation.ts';

export interface Opening {
  paths: string[];
  env: Record<string, string>;
}

/** A variable, and the paths that it needs. Where there are none, it is left unset. */
const opening = (name: string, value: string, paths: string[]): Opening => ({
  paths,
  env: paths.length > 0 ? { [name]: value } : {},
});

const installedAt = (name: string, place: string | undefined): Opening[] =>
  place?.startsWith('/') ? [opening(name, place, toolchainIn(place))] : [];

/** mise's settings may also hold variables, and those are often keys. */
function namesOnlyTools(file: string): boolean {
  const lines = isFile(file) ? ifVisible(() => fs.readFileSync(file, 'utf8').split('\n')) : undefined;
  const [first, ...rest] = lines?.map((line) => line.trim()).filter((line) => line && !line.startsWith('#')) ?? [];
  return first === '[tools]' && rest.every((line) => /^[\w"':@/.-]+ *= *["'[][\w"'.,\] -]+$/.test(line));
}

/** `has` says whether a program is on the caller's PATH. */
export function managerOpenings(has: (program: string) => boolean, folder: string | undefined): Opening[] {
  const { env, home, path } = findCaller();
  const data = env.XDG_DATA_HOME || join(home, '.local/share');
  const openings = ['JAVA_HOME', 'GOROOT', 'VOLTA_HOME'].flatMap((name) => installedAt(name, env[name]));
  if (has('rustup')) openings.push(...installedAt('RUSTUP_HOME', env.RUSTUP_HOME || join(home, '.rustup')));
  if (has('uv')) {
    const pythons = env.UV_PYTHON_INSTALL_DIR || join(data, 'uv/python');
    const parts = namesIn(pythons).flatMap((name) => toolchainIn(join(pythons, name)));
    openings.push(opening('UV_PYTHON_INSTALL_DIR', pythons, parts));
  }
  for (const root of path.filter((entry) => entry.startsWith('/') && basename(entry) === 'shims').map(dirname)) {
    const manager = /^\.?(pyenv|rbenv|nodenv|goenv|asdf|mise)$/.exec(basename(root))?.[1]?.toUpperCase();
    if (manager) openings.push(...installedAt(`${manager}_${manager.endsWith('ENV') ? 'ROOT' : 'DATA_DIR'}`, root));
    if (manager !== 'MISE') continue;
    const file = env.MISE_GLOBAL_CONFIG_FILE || join(env.XDG_CONFIG_HOME || join(home, '.config'), 'mise/config.toml');
    openings.push(opening('MISE_GLOBAL_CONFIG_FILE', file, namesOnlyTools(file) ? [file] : []));
    // What the folder's own settings run is confined like the rest of the task.
    if (folder) openings.push({ paths: [], env: { MISE_TRUSTED_CONFIG_PATHS: folder } });
  }
  return openings;
}
