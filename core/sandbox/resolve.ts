import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { codeOf, Refusal } from '../../shared/errors.ts';
import type { Spec } from '../../shared/spec.ts';
import { isWithin } from '../system/files.ts';
import type { Home } from '../system/paths.ts';
import { SYSTEM_FOLDERS } from '../system/paths.ts';
import { INSIDE, KERNEL_FOLDERS } from './inside.ts';
import type { RootPlan } from './root.ts';

/** A spec's host paths, as real paths that have been checked. */
export interface Resolved extends Pick<RootPlan, 'mounts' | 'closed' | 'cwd'> {
  /** The workspace or folder. */
  base: string | undefined;
}

const refuse = (message: string) => new Refusal('bad_request', message);
/** A folder is mounted before what it holds. */
const outerFirst = (one: { real: string }, other: { real: string }) => one.real.length - other.real.length;
const overlap = (one: string, other: string) => isWithin(one, other) || isWithin(other, one);
const isKernels = (path: string) => !isWithin(path, '/dev/shm') && KERNEL_FOLDERS.some((own) => overlap(path, own));
const coversOwn = (real: string) => isKernels(real) || overlap(real, INSIDE.root) || real === '/tmp';

async function existing(path: string, what: string): Promise<string> {
  return realpath(path).catch((error) => {
    throw refuse(`${what} ${codeOf(error) === 'ENOENT' ? 'does not exist' : `cannot be opened (${codeOf(error)})`}.`);
  });
}

/** The real path of a file that need not exist yet. */
async function eventual(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await eventual(dirname(path)), basename(path)));
}

async function baseOf({ workspace, folder }: Spec, home: Home, realHome: string): Promise<string | undefined> {
  const path = workspace === undefined ? folder : join(home.workspaces, workspace);
  if (path === undefined) return undefined;
  const what = workspace === undefined ? `The folder ${path}` : `The workspace ${workspace} (${path})`;
  const base = await existing(path, what);
  if (!(await stat(base)).isDirectory()) throw refuse(`${what} is not a folder.`);
  if (isKernels(base)) throw refuse(`${what} holds the kernel's own files.`);
  const isWorkspace = workspace !== undefined && base.startsWith(join(realHome, basename(home.workspaces), '/'));
  if (isWithin(base, realHome) && !isWorkspace) throw refuse(`${what} is part of the box's own home.`);
  return base;
}

/** A toolchain that a task cannot be given is left out, and not refused. */
export async function resolveToolchains({ toolchains }: Spec, closed: string[]): Promise<RootPlan['toolchains']> {
  const found: RootPlan['toolchains'] = [];
  const reals = await Promise.all(toolchains.map((path) => realpath(resolve(path)).catch(() => undefined)));
  for (const [index, path] of toolchains.entries()) {
    const real = reals[index];
    if (!real || coversOwn(real) || coversOwn(resolve(path)) || closed.some((own) => overlap(real, own))) continue;
    found.push({ path: resolve(path), real });
  }
  return found.sort(outerFirst);
}

/** Refuses paths that are missing, or that would show a task the box's own files. */
export async function resolvePaths(spec: Spec, home: Home, vaultFile: string): Promise<Resolved> {
  const [realHome, realVault] = await Promise.all([realpath(home.root), eventual(resolve(vaultFile))]);
  const closed = [realHome, realVault];
  const base = await baseOf(spec, home, realHome);
  // A folder stands at its own path, which its scripts may name, unless that would hide what the task needs:
  // programs that still run as root must not come from files that the task can change.
  const needed = [...SYSTEM_FOLDERS.filter((path) => path !== '/opt'), INSIDE.root];
  const inPlace = spec.folder !== undefined && base !== undefined && !needed.some((path) => overlap(base, path));
  const cwd = inPlace ? base : INSIDE.work;

  const mounts: Resolved['mounts'] = [];
  for (const path of spec.mounts) {
    const real = await existing(resolve(path), `The mount ${path}`);
    if (closed.some((own) => overlap(real, own)))
      throw refuse(`The mount ${path} would expose the box's home or vault.`);
    if (coversOwn(real)) {
      throw refuse(`The mount ${path} would cover what the box gives a task of its own.`);
    }
    mounts.push({ path: resolve(path), real });
  }
  return { base, closed, cwd, mounts: mounts.sort(outerFirst) };
}
