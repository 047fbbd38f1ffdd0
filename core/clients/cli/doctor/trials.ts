// Checks that need trying. Each trial does one thing that a task's start does, and touches none of the box's files.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MIB } from '../../../../shared/limits.ts';
import { whyUnmapped } from '../../../boot/id-maps.ts';
import { onNewDisk } from '../../../sandbox/disk/image.ts';
import { startHolder } from '../../../sandbox/holder.ts';
import { Trees } from '../../../sandbox/mounts.ts';
import { SAME_IDS } from '../../../sandbox/namespaces.ts';
import { openNetwork } from '../../../sandbox/network/open.ts';
import { takeFilter } from '../../../sandbox/seccomp.ts';
import { Memory } from '../../../sandbox/watch/memory.ts';
import { TASK_UIDS } from '../../../state/identity.ts';
import { declare } from '../../../system/libc.ts';
import { DIST } from '../../../system/paths.ts';
import { attempt, type Finding, failed, type Outcome, ok, skipped, warning } from './finding.ts';

const FSOPEN = 430;
const TRIALS_WAIT_MS = 120_000;
const IN_A_CONTAINER = 'A container needs --privileged.';

const fsopen = declare('long syscall(long number, const char *type, long flags)', 'fsopen');

async function inNamespaces(use: (holder: number) => Outcome): Promise<Outcome> {
  const holder = await startHolder([], openSync('/dev/null', 'r'));
  try {
    return use(holder.pid);
  } finally {
    holder.release();
    await holder.gone;
  }
}

/** The sockets lie in the holder's network namespace, and nothing is sent. */
function directConnections(holder: number): Outcome {
  const { trouble } = openNetwork({ hosts: [], askHosts: true, publish: [] }, holder);
  if (trouble) throw new Error(trouble);
  return ok('A program that knows no proxy can reach a listed host.');
}

function overlay(folder: string): Outcome {
  closeSync(fsopen(FSOPEN, 'overlay', 0));
  const trees = new Trees();
  try {
    trees.mapped(folder, { uids: SAME_IDS, gids: SAME_IDS });
  } finally {
    trees.close();
  }
  return ok("The kernel has overlayfs, and the box's disk has id-mapped mounts.");
}

function ownDisk(): Outcome {
  const folder = mkdtempSync('/var/tmp/boxlog-doctor-');
  try {
    const place = { image: join(folder, 'disk.img'), disk: join(folder, 'disk') };
    return onNewDisk(place, { bytes: MIB, files: 1 }, () => ok('Loop devices and mke2fs give each task its own disk.'));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function ptrace(): Promise<Outcome> {
  if (whyUnmapped()) return skipped("No process can have a task's uid.");
  const child = spawn('/bin/sh', ['-c', 'read line'], { uid: TASK_UIDS.first, cwd: '/', env: {} });
  await once(child, 'spawn');
  try {
    return Memory.of(child.pid as number, () => ok('The box can read which programs a task starts.'));
  } finally {
    child.stdin.destroy();
    await once(child, 'close');
  }
}

function seccomp(): Outcome {
  takeFilter({ watchPrograms: false, noPreallocation: false });
  return ok("The box can filter and watch a task's system calls.");
}

/** Leaves this process unable to make a connection. `folder` lies on the box's disk. */
export async function runTrials(folder: string): Promise<Finding[]> {
  return [
    await attempt(
      'namespaces',
      () => inNamespaces(() => ok('A task can have namespaces of its own.')),
      (cause) => failed(cause, `Raise any user.max_*_namespaces of 0 with sysctl. ${IN_A_CONTAINER}`),
    ),
    await attempt(
      'network',
      () => inNamespaces(directConnections),
      (cause) =>
        warning(
          `Tasks reach their hosts only by way of their proxy variables (${cause}).`,
          `Use a kernel with CONFIG_BPF_SYSCALL. ${IN_A_CONTAINER}`,
        ),
    ),
    await attempt(
      'overlay',
      () => overlay(folder),
      (cause) =>
        warning(
          `A task gets a copy of its folder, which is slower (${cause}).`,
          'Put BOX_HOME on ext4, XFS or Btrfs, and run: sudo modprobe overlay',
        ),
    ),
    await attempt('disks', ownDisk, (cause) =>
      warning(
        `Tasks get plain folders, and wait for each other's writes (${cause}).`,
        'Install e2fsprogs, and run: sudo modprobe loop',
      ),
    ),
    await attempt('ptrace', ptrace, (cause) =>
      failed(
        `The box cannot read a task's processes (${cause}).`,
        'Give the core CAP_SYS_PTRACE, and boot with kernel.yama.ptrace_scope below 3.',
      ),
    ),
    await attempt('seccomp', seccomp, (cause) =>
      failed(cause, 'Use a kernel with CONFIG_SECCOMP_FILTER, outside any container that intercepts system calls.'),
    ),
  ];
}

/** In a process of their own, since the filter cannot be taken off again. */
export async function checkByTrial(folder: string): Promise<Finding[]> {
  const args = [join(DIST, 'boxlog.cjs'), 'doctor', '--trials', folder];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: TRIALS_WAIT_MS });
  return JSON.parse(stdout);
}
