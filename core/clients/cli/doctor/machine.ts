// What confining a task needs of the machine, as far as reading shows it.
import { accessSync, constants, readFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { whyUnmapped } from '../../../boot/id-maps.ts';
import { findHierarchies } from '../../../sandbox/cgroups.ts';
import { SYSTEM_PATH } from '../../../sandbox/inside.ts';
import { hasSystemd } from '../../../system/systemd.ts';
import { isExecutable } from '../toolchains/installation.ts';
import { attempt, type Finding, failed, type Outcome, ok, warning } from './finding.ts';

const PROGRAMS = ['unshare', 'nsenter', 'setpriv', 'prlimit', 'env', 'cat', 'rmdir', 'timeout'];

const isInstalled = (name: string, path: string): boolean =>
  path.split(':').some((folder) => isExecutable(join(folder, name)));

export function judgeKernel(version: string): Outcome {
  const isBefore = (other: string) => version.localeCompare(other, 'en', { numeric: true }) < 0;
  const fix = 'Install Linux 5.19 or later.';
  if (isBefore('5.12')) return failed(`Linux ${version} cannot confine tasks.`, fix);
  if (isBefore('5.19')) return warning(`On Linux ${version}, a task gets a copy of its folder, which is slower.`, fix);
  return ok(`Linux ${version}.`);
}

function programs(): Outcome {
  const missing = PROGRAMS.filter((name) => !isInstalled(name, SYSTEM_PATH));
  if (missing.length === 0) return ok('util-linux and coreutils are installed.');
  return failed(`Tasks cannot start without ${missing.join(', ')}.`, 'Install util-linux and GNU coreutils.');
}

function uids(): Outcome {
  const cause = whyUnmapped();
  if (!cause) return ok('The uids that tasks get are mapped.');
  return failed(cause, 'Run the box on the host, in a virtual machine, or in a container that does not remap users.');
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function cgroups(): Outcome {
  const own = readFileSync('/proc/self/cgroup', 'utf8');
  // systemd gives a core a cgroup of its own, with the controllers that the top has.
  const found = findHierarchies(hasSystemd() ? own.replace(/:\/.*$/gm, ':/') : own);
  const { cpu, ...needed } = found;
  if (process.getuid?.() === 0) for (const { folder } of Object.values(needed)) accessSync(folder, constants.W_OK);
  if (!cpu || (process.getuid?.() === 0 && !isWritable(cpu.folder))) {
    return warning(
      'The cpu controller is missing or read-only, so a task with many busy processes slows the others.',
      'Boot without cgroup_disable=cpu, or delegate that controller to the container.',
    );
  }
  return ok(`Version ${found.memory.unified ? 2 : 1} limits memory and processes, and can freeze a task.`);
}

export function git(): Finding {
  const outcome = isInstalled('git', process.env.PATH ?? '')
    ? ok('Git is installed.')
    : warning("Without git, a task's commits can be neither shown nor kept.", 'Install git.');
  return { check: 'git', ...outcome };
}

export async function checkMachine(): Promise<Finding[]> {
  const fix =
    'Boot without cgroup_disable (on a Raspberry Pi, with cgroup_enable=memory). A container needs --privileged.';
  return [
    { check: 'kernel', ...judgeKernel(release()) },
    { check: 'programs', ...programs() },
    { check: 'uids', ...uids() },
    await attempt('cgroups', cgroups, (cause) => failed(cause, fix)),
  ];
}
