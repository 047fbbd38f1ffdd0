import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GIB, MIB } from '../../shared/limits.ts';
import { formatSize } from '../../shared/sizes.ts';
import { roomAt } from '../system/space.ts';
import { announcePid, awaitedPid } from './awaited-pid.ts';
import { type Cgroup, easeNextMove } from './cgroups.ts';
import type { TaskDisk } from './disk/task-disk.ts';
import { environmentOf } from './environment.ts';
import type { HeadStart } from './head-start.ts';
import { type Holder, startHolder } from './holder.ts';
import { inThread } from './in-thread.ts';
import { INSIDE, TASK_ROOT } from './inside.ts';
import { networkOf } from './network/index.ts';
import type { Start } from './open.ts';
import { exitOf, launcher, type Piped, type Spawner, spawnPiped } from './process.ts';
import { report } from './report.ts';
import type { RootPlan } from './root.ts';
import { spawnOnTerminal } from './terminal/index.ts';
import type { Exit, Worker } from './types.ts';
import { TaskWatch } from './watch/index.ts';

/** Joins the cgroups named before `--`, and runs what follows. */
const JOIN = 'while [ "$1" != -- ]; do echo 0 > "$1" || exit 126; shift; done; shift; exec "$@"';
/** A file of holes costs a task nothing, so without a bound it could be as large as ext4 allows. */
const MAX_FILE_BYTES = 1024 * GIB;
const TASK_PATHS = {
  home: INSIDE.home,
  socket: join(INSIDE.task, 'broker.sock'),
  bin: INSIDE.bin,
  dist: INSIDE.dist,
  gitConfig: join(INSIDE.task, 'gitconfig'),
};

export interface Confinement {
  plan: RootPlan;
  cgroup: Cgroup;
  headStart: Promise<HeadStart>;
}

/** The size of the largest file that the task may make, holes included. */
function largestFile({ layout, isOwn }: TaskDisk): number {
  const { free, reserve } = roomAt(layout.tasks);
  const own = readFileSync('/proc/self/limits', 'utf8').match(/^Max file size +\S+ +(\d+)/m)?.[1];
  // In plain folders, no one file may be as large as the room there is.
  const most = isOwn ? MAX_FILE_BYTES : Math.max(free - reserve / 2, MIB);
  return Math.floor(Math.min(most, Number(own ?? Infinity)));
}

/** The programs that lead from the core's rights to the task's. Each one becomes the next, in one process. */
function privilegeDrops(holder: number, { plan, cgroup }: Confinement, fileBytes: number): string[] {
  const root = `/proc/${holder}/root${TASK_ROOT}`;
  return [
    ...['/bin/sh', '-c', JOIN, 'boxlog', ...cgroup.joinFiles, '--'],
    ...['unshare', '--cgroup'],
    ...['prlimit', `--fsize=${fileBytes}`, '--core=0'],
    ...['nsenter', `--target=${holder}`, '--mount', '--net', '--ipc', '--uts', `--root=${root}`, `--wd=${root}`],
    ...['setpriv', `--reuid=${plan.uid}`, `--regid=${plan.uid}`, '--clear-groups', '--no-new-privs'],
    ...['--inh-caps=-all', '--bounding-set=-all'],
  ];
}

function supervise(
  { launch, disks }: Start,
  { cgroup }: Confinement,
  holder: Holder,
  { child, streams, finish }: Piped,
  disk: TaskDisk,
  watch: TaskWatch,
): Omit<Worker, 'proxy'> {
  const { diskBytes, memoryBytes } = launch.spec.limits;
  let killed = false;
  let isDismissed = false;
  /** The kill switch and the disk guard each freeze the task for reasons of their own. */
  const frozenBy = new Set<'pause' | 'guard'>();
  const setFrozen = (by: 'pause' | 'guard', frozen: boolean) => {
    if (frozen) frozenBy.add(by);
    else frozenBy.delete(by);
    if (!killed) cgroup.setFrozen(frozenBy.size > 0);
  };
  const kill = () => {
    if (killed) return;
    killed = true;
    holder.release();
    child.kill('SIGKILL');
    try {
      cgroup.setFrozen(false);
    } catch (error) {
      report(`Task ${launch.id} was killed, but not thawed`)(error);
    }
  };
  const hold = (held: boolean) => setFrozen('guard', held);
  const settle = disks.watch(disk, { kill, limits: { diskBytes, pids: () => cgroup.pids(), hold } });

  const exited = child.ended.then(exitOf).then(async (exit): Promise<Exit> => {
    let outOfMemory = false;
    try {
      outOfMemory = exit.code !== 0 && !killed && cgroup.ranOutOfMemory();
    } catch (error) {
      report(`The memory of task ${launch.id} could not be read`)(error);
    }
    kill();
    await holder.gone;
    watch.close();
    finish();
    const cause = `The task ran out of memory: its limit is ${formatSize(memoryBytes)}.`;
    return settle(outOfMemory ? { ...exit, cause } : exit, () => isDismissed);
  });
  return {
    ...streams,
    exited,
    kill() {
      isDismissed = true;
      kill();
    },
    async freeze() {
      setFrozen('pause', true);
      await cgroup.settled();
    },
    thaw: async () => setFrozen('pause', false),
  };
}

/** Starts a worker under its own uid, namespaces and limits. If it rejects, nothing of them is left. */
export async function startConfined(start: Start, confinement: Confinement): Promise<Worker> {
  const { launch, source, lock, disks } = start;
  const { plan, cgroup, headStart } = confinement;
  const watch = new TaskWatch(launch);
  const { limits } = launch.spec;
  const holderPid = awaitedPid();
  const prepared = headStart.then((made) =>
    inThread('prepareConfined', holderPid, { ...plan, ...made, home: launch.home }, limits.diskBytes, source),
  );
  const threadIsDone = prepared.catch(() => {});
  let holder: Holder | undefined;
  let proxy: Worker['proxy'] | undefined;
  try {
    holder = await startHolder(cgroup.folders, lock);
    cgroup.create(limits);
    const { pid } = holder;
    announcePid(holderPid, pid);
    void easeNextMove();
    const opened = await prepared;
    if (opened.isOwn) opened.fd ??= await inThread('holdDisk', plan.layout);
    const disk = disks.add(plan.layout, opened);
    const network = await inThread('openNetwork', plan.network, pid);
    proxy = networkOf(network, launch);
    disk.keepMounted(`/proc/${pid}/root${TASK_ROOT}${plan.cwd}`);
    const env = environmentOf(launch, TASK_PATHS, network.port);
    const argv = [...privilegeDrops(pid, confinement, largestFile(disk)), ...launcher(plan.cwd, env, launch.command)];
    // The worker is the core's own child, so the core learns exactly how it ended.
    const spawn: Spawner = (argv, options) =>
      watch.spawn(argv, options, {
        holder: pid,
        uid: plan.uid,
        env,
        noPreallocation: !disk.isOwn,
        steered: network.steered,
      });
    await launch.brokerReady;
    const ptmx = `/proc/${pid}/root${TASK_ROOT}/dev/pts/ptmx`;
    const piped = await (launch.terminal
      ? spawnOnTerminal(argv, { ptmx, size: launch.terminal, uid: plan.uid }, spawn)
      : spawnPiped(argv, plan.uid, spawn));
    return { ...supervise(start, confinement, holder, piped, disk, watch), proxy };
  } catch (error) {
    announcePid(holderPid);
    await threadIsDone;
    proxy?.close();
    holder?.release();
    await holder?.gone;
    watch.close();
    await disks.release(launch.id);
    throw error;
  }
}
