// What one program needs in order to run: the links on the way to it, its interpreter, and what was installed with it.
import * as fs from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { holdsPython, ifVisible, isBinFolder, namesIn, partsOf } from '../../../sandbox/toolchains/kinds.ts';
import { isWithin, using } from '../../../system/files.ts';
import { findCaller, isSystems, ownHome } from './caller.ts';

/** The kernel reads no more of a script's first line. */
const FIRST_LINE_BYTES = 256;

/** A cache, since the paths on one PATH share most of their folders. */
const reals = new Map<string, string | undefined>();

export function realOf(path: string): string | undefined {
  const real = reals.get(path) ?? ifVisible(() => fs.realpathSync.native(path));
  reals.set(path, real);
  return real;
}

/** Most names that are looked for are not there, and an error takes long to make. */
const statOf = (path: string) => ifVisible(() => fs.statSync(path, { throwIfNoEntry: false }));

export const isFile = (path: string): boolean => statOf(path)?.isFile() ?? false;

export function isExecutable(path: string): boolean {
  const stats = statOf(path);
  return stats?.isFile() === true && (stats.mode & 0o111) !== 0;
}

let homes: string[] | undefined;

/** A home, a folder that holds one, or one in which all kinds of programs keep a user's data. */
export function isPersonal(path: string): boolean {
  const real = realOf(path) ?? path;
  homes ??= [findCaller().home, ownHome() ?? '/', '/root', '/home'].map((home) => realOf(home) ?? home);
  const isShared = /\/\.(local(\/(share|state))?|config|cache)$/.test(real);
  return isShared || dirname(real) === '/home' || homes.some((home) => isWithin(home, real));
}

export function startOf(file: string): string {
  const start = Buffer.alloc(FIRST_LINE_BYTES);
  ifVisible(() => using(fs.openSync(file, 'r'), (fd) => fs.readSync(fd, start)));
  return start.toString();
}

function interpreterOf(script: string): string[] {
  const interpreter = /^#! *(\/[^\s\0]+)/.exec(startOf(script))?.[1];
  return interpreter && isExecutable(interpreter) ? [interpreter] : [];
}

/** A `..` after a link leads above that link's target. Shortened as text, the path would name another file. */
const withoutDots = (path: string): string =>
  resolve(path.replace(/^.*\/\.\.(?=\/)/s, (way) => fs.realpathSync.native(way)));

/** An existing path, each link that it leads through, and the file at the end. */
function linksFrom(given: string): string[] {
  const path = withoutDots(given);
  const folder = realOf(dirname(path)) ?? dirname(path);
  const target = fs.lstatSync(path).isSymbolicLink() ? fs.readlinkSync(path) : undefined;
  const rest = target === undefined ? [] : linksFrom(isAbsolute(target) ? target : `${folder}/${target}`);
  return [path, join(folder, basename(path)), ...rest];
}

/** A cache, since each program in a `bin` folder leads to the same toolchain. */
const toolchains = new Map<string, string[]>();

/** The parts of the toolchain in a folder. Where that folder is personal, such as ~/.local, only its libraries. */
export function toolchainIn(prefix: string): string[] {
  const parts = toolchains.get(prefix) ?? findToolchain(prefix);
  toolchains.set(prefix, parts);
  return parts;
}

function findToolchain(prefix: string): string[] {
  const real = realOf(prefix);
  if (real === undefined) return [];
  const parts = partsOf(prefix).filter((part) => isWithin(realOf(part) ?? '', real));
  if (!isPersonal(prefix)) return parts;
  const lib = join(prefix, 'lib');
  const pythons = parts.includes(lib) ? namesIn(lib).filter((name) => /^(lib)?python/.test(name)) : [];
  return [...pythons.map((name) => join(lib, name)), ...parts.filter((part) => /\/(node_modules|node)$/.test(part))];
}

function installationOf(program: string): string[] {
  if (isSystems(program)) return [];
  const toolchain = isBinFolder(dirname(program)) ? toolchainIn(dirname(dirname(program))) : [];
  return [...toolchain, /^.*?\/node_modules(?=\/)/.exec(program)?.[0] ?? program];
}

export function needsOf(program: string): string[] {
  return [...new Set([program, ...interpreterOf(program)].flatMap(linksFrom))].flatMap(installationOf);
}

/**
 * A task or a clone may have written the links and scripts in a folder, so they can ask for a Python and for nothing
 * else. Another environment that they lead through stays closed.
 */
export function pythonOf(program: string): string[] {
  if (!isFile(program)) return [];
  const isPython = (path: string) => /\/bin\/(python|pypy)[\d.]*t?$/.test(path) && holdsPython(dirname(dirname(path)));
  return [program, ...interpreterOf(program)]
    .filter((path) => isPython(realOf(path) ?? ''))
    .flatMap(linksFrom)
    .flatMap((path) => [path, ...(isPython(path) ? toolchainIn(dirname(dirname(path))) : [])]);
}
