// What one entry of the caller's PATH opens.
import { dirname, join } from 'node:path';
import { isCredentialName } from '../../../sandbox/toolchains/credentials.ts';
import { isBinFolder, namesIn } from '../../../sandbox/toolchains/kinds.ts';
import { isExecutable, isPersonal, needsOf, pythonOf, realOf, startOf, toolchainIn } from './installation.ts';

/** A folder with more entries is not looked through. */
const MOST_IN_BIN = 1000;
const MOST_ELSEWHERE = 100;

/** The mode alone does not say: on some file systems, every file is executable. */
function isProgram(path: string, name: string): boolean {
  if (name.startsWith('.') || isCredentialName(name) || !isExecutable(path)) return false;
  const start = startOf(path);
  return start.startsWith('#!') || start.startsWith('\x7fELF');
}

/** A folder that belongs to no toolchain, such as ~/bin, may hold anything, so only its programs are opened. */
function programsIn(entry: string, real: string): string[] {
  const names = namesIn(entry);
  if (names.length > (isBinFolder(real) ? MOST_IN_BIN : MOST_ELSEWHERE)) return [];
  const programs = names.filter((name) => isProgram(join(entry, name), name)).map((name) => join(entry, name));
  const isAll = isBinFolder(real) && programs.length > 0 && programs.length === names.length;
  return [...(isAll ? [entry, real] : []), ...programs.flatMap(needsOf)];
}

export const pythonBehind = (bin: string): string[] =>
  ['python', 'python3'].flatMap((name) => pythonOf(join(bin, name)));

/** `entry` is absolute, and lies outside the system's folders and the task's own. */
export function openedBy(entry: string): string[] {
  const real = realOf(entry);
  if (real === undefined || isPersonal(real)) return [];
  const prefixes = isBinFolder(real) ? [...new Set([dirname(entry), dirname(real)])] : [];
  const toolchain = prefixes.flatMap(toolchainIn);
  if (!toolchain.includes(real)) return [...toolchain, ...programsIn(entry, real)];
  // A shim may be a link to its manager's program, and an environment's Python is a link to the real one.
  const shim = (real.endsWith('/shims') ? namesIn(real) : []).map((name) => join(real, name)).find(isExecutable);
  return [entry, ...toolchain, ...pythonBehind(entry), ...(shim ? needsOf(shim) : [])];
}
