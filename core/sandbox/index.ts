import { chmodSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { hasGitConfig, systemConfig } from '../files/git/config.ts';
import { layoutIn } from '../files/layout.ts';
import { ifPresent } from '../system/files.ts';
import { JobDied } from '../system/job.ts';
import { flockExclusive } from '../system/libc.ts';
import type { Home } from '../system/paths.ts';
import { Cgroup, openHierarchies } from './cgroups.ts';
import { startConfined } from './confined.ts';
import { Disks } from './disk/index.ts';
import { HeadStarts } from './head-start.ts';
import { networkSpecOf } from './network/index.ts';
import { startOpen } from './open.ts';
import { withholdDescriptors } from './process.ts';
import { resolvePaths, resolveToolchains } from './resolve.ts';
import type { Launch, Sandbox, Worker } from './types.ts';

/** How long the processes of an earlier run may take to die. */
const SWEEP_WAIT_MS = 30_000;

function sentenceOf(error: unknown): Error {
  if (error instanceof JobDied)
    return new Error(`The task could not be started: ${error.message}. The machine may be out of memory.`);
  if (error instanceof Refusal || codeOf(error) === undefined) return new Error(messageOf(error));
  if (codeOf(error) === 'ENOSPC') return new Error('The task could not be started: the disk is full.');
  if (codeOf(error) === 'E2BIG') return new Error("The task's command and variables are too long for the kernel.");
  return new Error(`The task could not be started (${messageOf(error)}).`);
}

export function createSandbox(options: { home: Home; isolated: boolean; vaultFile: string }): Sandbox {
  const { home, isolated, vaultFile } = options;
  withholdDescriptors();
  const disks = new Disks(home);
  const headStarts = new HeadStarts(home, vaultFile);

  function cgroupOf(id: string): Cgroup {
    // A restored copy of a home has the same task ids.
    return new Cgroup(openHierarchies(), `boxlog-${sha256(home.root).slice(0, 8)}-${id}`);
  }

  /** Takes the lock on the task's folder, which each run holds until its last process is gone. */
  async function takeOver(id: string, lock: number, cgroup: Cgroup | undefined): Promise<void> {
    // In cgroup v1 a frozen process cannot die.
    cgroup?.setFrozen(false);
    for (const end = Date.now() + SWEEP_WAIT_MS; !flockExclusive(lock); await sleep(10)) {
      if (Date.now() > end) throw new Error(`The processes of an earlier run of task ${id} will not end.`);
    }
    cgroup?.remove();
  }

  async function start(launch: Launch, lock: number): Promise<Worker> {
    const { id, spec, layers, uid, launcherUid, homeFiles } = launch;
    const cgroup = isolated ? cgroupOf(id) : undefined;
    await takeOver(id, lock, cgroup);
    await disks.release(id);
    const { base, ...paths } = await resolvePaths(spec, home, vaultFile);
    const layout = layoutIn(home, id);
    if (hasGitConfig(spec)) {
      writeFileSync(layout.gitConfig, systemConfig(spec), 'latin1');
      chmodSync(layout.gitConfig, 0o644);
    }
    const source = base === undefined ? undefined : { layers };
    if (!cgroup) return startOpen({ launch, layout, source, lock, disks }, home.brokerSocket(id));
    if (!uid) throw new Error('A confined task needs a uid other than root.');
    const toolchains = await resolveToolchains(spec, paths.closed);
    const [cgroups, network] = [cgroup.folders, networkSpecOf(spec)];
    const plan = { ...paths, toolchains, layout, uid, launcherUid, homeFiles, cgroups, network };
    return startConfined({ launch, layout, source, lock, disks }, { plan, cgroup, headStart: headStarts.of(id) });
  }

  return {
    async check(spec) {
      await resolvePaths(spec, home, vaultFile);
      if (isolated && spec.worker !== 'external') openHierarchies();
    },

    getReady(task) {
      if (isolated && task.spec.worker !== 'external') headStarts.begin(task);
    },

    async start(launch) {
      const lock = openSync(home.task(launch.id), 'r');
      try {
        return await start(launch, lock);
      } catch (error) {
        throw sentenceOf(error);
      } finally {
        closeSync(lock);
        void headStarts.drop(launch.id);
      }
    },

    flush: (id) => disks.flush(id),

    async release(id) {
      await Promise.all([headStarts.drop(id), disks.release(id)]);
    },

    async sweep(id) {
      const lock = ifPresent(() => openSync(home.task(id), 'r'));
      if (lock === undefined) return;
      let cgroup: Cgroup | undefined;
      try {
        cgroup = isolated ? cgroupOf(id) : undefined;
      } catch (error) {
        // Where no cgroup can be made, none was left.
        if (!(error instanceof Refusal)) throw error;
      }
      await takeOver(id, lock, cgroup).finally(() => closeSync(lock));
    },
  };
}
