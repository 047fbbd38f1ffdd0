import * as fs from 'node:fs';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Layout } from '../files/layout.ts';
import type { Source } from '../files/view/working.ts';
import { DIST } from '../system/paths.ts';
import type { Disks } from './disk/index.ts';
import { environmentOf } from './environment.ts';
import { inThread } from './in-thread.ts';
import { networkOf, networkSpecOf } from './network/index.ts';
import { endOf, exitOf, launcher, spawnClean, spawnPiped } from './process.ts';
import { spawnOnTerminal } from './terminal/index.ts';
import { Jobs, KILL_JOBS } from './terminal/session.ts';
import type { Launch, Worker } from './types.ts';

/** Kills a process group when its input closes, which the kernel does for a core that dies. */
const WATCH = 'read -r leader || exit; read -r _; kill -s KILL -- "-$leader"';

export interface Start {
  launch: Launch;
  layout: Layout;
  source: Source | undefined;
  /** The task's lock, for a process to inherit that outlasts all of the task's. */
  lock: number;
  disks: Disks;
}

/** Starts a worker as the core's own user, in a process group and a working folder of its own. */
export async function startOpen({ launch, layout, source, lock, disks }: Start, socket: string): Promise<Worker> {
  const cwd = await inThread('prepareOpen', layout, source, launch.home);
  await launch.brokerReady;
  const network = await inThread('openNetwork', networkSpecOf(launch.spec));
  const proxy = networkOf(network, launch);
  // PATH cannot hold a folder with a colon in its name.
  const binFd = layout.scratch.includes(':') ? fs.openSync(layout.scratch, 'r') : undefined;
  const bin = binFd === undefined ? layout.scratch : `/proc/${process.pid}/fd/${binFd}`;
  const watcher = spawnClean(
    ['/bin/sh', '-c', launch.terminal ? `${WATCH}; ${KILL_JOBS}` : WATCH],
    ['pipe', 'ignore', 'ignore', lock],
  );
  const watched = endOf(watcher);
  const kill = () => void watcher.stdin?.end();
  let isDismissed = false;
  const dismiss = () => {
    isDismissed = true;
    kill();
  };
  watcher.stdin?.on('error', () => {});
  const released = watched.then(() => binFd !== undefined && fs.closeSync(binFd));
  try {
    const env = environmentOf(
      launch,
      { home: layout.home, socket, bin, dist: DIST, gitConfig: layout.gitConfig },
      network.port,
    );
    const settle = disks.watch(disks.add(layout), { kill });
    const argv = launcher(cwd, env, launch.command);
    const { child, streams, finish } = await (launch.terminal
      ? spawnOnTerminal(argv, { ptmx: '/dev/ptmx', size: launch.terminal })
      : spawnPiped(argv));
    watcher.stdin?.write(`${child.pid}\n`);
    const [jobs, inTurn] = [launch.terminal && new Jobs(child.pid), new Semaphore(1)];
    // A shell is stopped before its jobs and continued after them, so it never sees that they stopped.
    const freeze = () =>
      inTurn.run(async () => {
        child.kill('SIGSTOP', true);
        await jobs?.stop();
      });
    const thaw = () =>
      inTurn.run(async () => {
        await jobs?.continue();
        child.kill('SIGCONT', true);
      });
    const exited = child.ended.then(exitOf).then(async (exit) => {
      kill();
      await released;
      finish();
      return settle(exit, () => isDismissed);
    });
    return { ...streams, proxy, exited, kill: dismiss, freeze, thaw };
  } catch (error) {
    kill();
    proxy.close();
    await disks.release(layout.id);
    throw error;
  }
}
