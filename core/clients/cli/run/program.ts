// A task sees no home folders, so `boxlog run` mounts what a program that lies in one needs, and no more.
import * as fs from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { SYSTEM_FOLDERS } from '../../../sandbox/inside.ts';
import { isWithin, using } from '../../../system/files.ts';

/** Every task has these on its PATH. */
const GIVEN = ['boxlog', 'node', 'npm', 'npx'];
const INTERPRETER = /^(sh|bash|dash|zsh|node|perl|ruby|python[\d.]*)$/;
/** The kernel reads no more of a script's first line. */
const FIRST_LINE_BYTES = 256;

/** What the caller has shared with the task. */
interface Shared {
  folder?: string;
  workspace?: string;
  mounts: string[];
}

/** Undefined where the caller may not look: the core may, and says what is wrong. */
function attempt<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

const isFile = (path: string): boolean => attempt(() => fs.statSync(path).isFile()) ?? false;
const prefixOf = (program: string): string => dirname(dirname(program));

function onPath(name: string): string | undefined {
  const candidates = (process.env.PATH ?? '').split(':').map((folder) => resolve(folder, name));
  return candidates.find((path) => isFile(path) && fs.statSync(path).mode & 0o111);
}

/** An existing path, each link that it leads through, and the file at the end. */
function linksFrom(path: string): string[] {
  const target = attempt(() => fs.readlinkSync(path));
  return target ? [path, ...linksFrom(resolve(fs.realpathSync(dirname(path)), target))] : [path];
}

function interpreterOf(script: string): string | undefined {
  const start = Buffer.alloc(FIRST_LINE_BYTES);
  attempt(() => using(fs.openSync(script, 'r'), (fd) => fs.readSync(fd, start)));
  const interpreter = /^#! *(\/[^\s\0]+)/.exec(start.toString())?.[1];
  return interpreter && isFile(interpreter) ? interpreter : undefined;
}

function isInPython(program: string): boolean {
  const lib = join(prefixOf(program), 'lib');
  const names = basename(dirname(program)) === 'bin' ? attempt(() => fs.readdirSync(lib)) : undefined;
  return names?.some((name) => name.startsWith('python') && isFile(join(lib, name, 'os.py'))) ?? false;
}

/** The paths that were installed with a program, or else the program alone. */
function installationOf(program: string): string[] {
  const prefix = prefixOf(program);
  const isShim = basename(dirname(program)) === 'shims' && fs.existsSync(join(prefix, 'versions'));
  if (isShim || isFile(join(prefix, 'pyvenv.cfg'))) return [prefix];
  // Not the whole prefix, which may be ~/.local.
  if (isInPython(program)) return [join(prefix, 'bin'), join(prefix, 'lib')];
  return [/^.*?\/node_modules(?=\/)/.exec(program)?.[0] ?? program];
}

/** How a task can run the program that the caller's shell would: its path there, and the mounts that it needs. */
export function locateProgram(name: string, { folder, workspace, mounts }: Shared): { path: string; mounts: string[] } {
  const isRelative = name.includes('/') && !name.startsWith('/');
  if (GIVEN.includes(name) || (isRelative && workspace)) return { path: name, mounts: [] };
  const local = isRelative && folder && isFile(join(folder, name)) ? join(folder, name) : undefined;
  const found = local ?? (name.includes('/') ? resolve(name) : onPath(name));
  if (!found || !isFile(found)) return { path: name, mounts: [] };

  const inFolder = folder !== undefined && isWithin(found, folder);
  const needed = [found, interpreterOf(found) ?? []]
    .flat()
    // A task may have written the folder's links and scripts, so they can ask for a Python and for nothing else.
    .filter((program) => !inFolder || isInPython(fs.realpathSync(program)))
    .flatMap(linksFrom)
    .flatMap(installationOf);
  const seen = [...SYSTEM_FOLDERS, ...mounts, ...(folder ? [folder] : [])];
  const added = [...new Set(needed)].filter((path) => !seen.some((other) => isWithin(path, other)));
  // The path is not resolved, since a program may look at the one it was started by, as a Python environment's does.
  return { path: inFolder ? `./${relative(folder, found)}` : found, mounts: added };
}

/** For `sh agent.sh` and the like, in a task with no files of its own: the script's path there, and its mount. */
export function locateScript(
  [program = '', script = '']: string[],
  { folder, workspace, mounts }: Shared,
): { path: string; mounts: string[] } | undefined {
  if (folder || workspace || !INTERPRETER.test(basename(program)) || !isFile(script)) return undefined;
  const path = resolve(script);
  const isSeen = [...SYSTEM_FOLDERS, ...mounts].some((seen) => isWithin(path, seen));
  return { path, mounts: isSeen ? [] : [path] };
}
