import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '../../shared/limits.ts';
import { formatSize } from '../../shared/sizes.ts';
import { roomAt } from '../system/space.ts';
import type { Cgroup } from './cgroups.ts';
import type { DiskGuard } from './disk-guard.ts';
import type { DiskUse } from './disk-use.ts';
import { environmentOf } from './environment.ts';
import { type Holder, startHolder } from './holder.ts';
import { inThread } from './in-thread.ts';
import { INSIDE, TASK_ROOT } from './inside.ts';
import { listenerOf } from './listener.ts';
import type { Start } from './open.ts';
import { exitOf, launcher, type Piped, spawnPiped } from './process.ts';
import type { RootPlan } from './root.ts';
import type { Exit, Worker } from './types.ts';
import { TaskWatch } from './watch/index.ts';

/** Joins the cgroups named before `--`, and runs what follows. */
const JOIN = 'while [ "$1" != -- ]; do echo 0 > "$1" || exit 126; shift; done; shift; exec "$@"';
const TASK_PATHS = { home: INSIDE.home, socket: join(INSIDE.task, 'broker.sock'), bin: INSIDE.bin, dist: INSIDE.dist };

export interface Confinement {
  plan: RootPlan;
  cgroup: Cgroup;
  guard: DiskGuard;
}

/** The programs that lead from the core's rights to the task's. Each one becomes the next, in one process. */
function privilegeDrops(holder: number, { plan, cgroup }: Confinement): string[] {
  // One call to fallocate is faster than any watch on the disk, so no file may be as large as the room there is.
  const { free, reserve } = roomAt(plan.layout.tasks);
  const own = readFileSync('/proc/self/limits', 'utf8').match(/^Max file size +\S+ +(\d+)/m)?.[1];
  const fileBytes = Math.floor(Math.min(Math.max(free - reserve / 2, MIB), Number(own ?? Infinity)));
  const root = `/proc/${holder}/root${TASK_ROOT}`;
  return [
    ...['/bin/sh', '-c', JOIN, 'boxlog', ...cgroup.joinFiles, '--'],
    ...['prlimit', `--fsize=${fileBytes}`, '--core=0'],
    ...['nsenter', `--target=${holder}`, '--mount', '--net', '--ipc', '--uts', `--root=${root}`, `--wd=${root}`],
    ...['setpriv', `--reuid=${plan.uid}`, `--regid=${plan.uid}`, '--clear-groups', '--no-new-privs'],
    ...['--inh-caps=-all', '--bounding-set=-all'],
  ];
}

function supervise(
  { launch, layout }: Start,
  { cgroup, guard }: Confinement,
  holder: Holder,
  { child, streams, finish }: Piped,
  { copiedBytes, usedBytes }: DiskUse,
  watch: TaskWatch,
): Omit<Worker, 'proxy'> {
  const { diskBytes, memoryBytes } = launch.spec.limits;
  const causes = {
    limit: `The task went past its disk limit of ${formatSize(diskBytes)}.`,
    reserve: "The task was stopped before it could fill the log's disk.",
  };
  let overDisk: keyof typeof causes | undefined;
  let killed = false;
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
    cgroup.setFrozen(false);
  };
  const measure = async (pids: number[]) => (await inThread('measure', layout, pids)) - copiedBytes;
  const unwatch = guard.watch(
    {
      limitBytes: diskBytes,
      measure: () => measure(cgroup.pids()),
      hold: (held) => setFrozen('guard', held),
      stop(why) {
        overDisk ??= why;
        kill();
      },
    },
    usedBytes - copiedBytes,
  );

  const exited = child.ended.then(exitOf).then(async (exit): Promise<Exit> => {
    const outOfMemory = exit.code !== 0 && !killed && cgroup.ranOutOfMemory();
    kill();
    await holder.gone;
    watch.close();
    finish();
    await unwatch();
    if (overDisk) {
      await inThread('discard', layout).catch(() => {});
      return { code: exit.code || 1, cause: causes[overDisk], overDisk: true };
    }
    return outOfMemory
      ? { ...exit, cause: `The task ran out of memory: its limit is ${formatSize(memoryBytes)}.` }
      : exit;
  });
  return {
    ...streams,
    exited,
    kill,
    async freeze() {
      setFrozen('pause', true);
      await cgroup.settled();
    },
    thaw: async () => setFrozen('pause', false),
  };
}

/** Starts a worker under its own uid, namespaces and limits. If it rejects, nothing of them is left. */
export async function startConfined(start: Start, confinement: Confinement): Promise<Worker> {
  const { launch, source, lock } = start;
  const { plan, cgroup } = confinement;
  const watch = new TaskWatch(launch);
  const holder = await startHolder(cgroup.folders, lock);
  let proxy: Worker['proxy'] | undefined;
  try {
    cgroup.create(launch.spec.limits);
    const prepared = await inThread('prepareConfined', holder.pid, plan, source);
    proxy = listenerOf(prepared.fd);
    const env = environmentOf(launch, TASK_PATHS, prepared.port);
    const argv = [...privilegeDrops(holder.pid, confinement), ...launcher(plan.cwd, env, launch.command)];
    // The worker is the core's own child, so the core learns exactly how it ended.
    const piped = await spawnPiped(argv, plan.uid, (argv, options) =>
      watch.spawn(argv, options, { holder: holder.pid, uid: plan.uid, env }),
    );
    return { ...supervise(start, confinement, holder, piped, prepared, watch), proxy };
  } catch (error) {
    proxy?.close();
    holder.release();
    await holder.gone;
    watch.close();
    throw error;
  }
}
