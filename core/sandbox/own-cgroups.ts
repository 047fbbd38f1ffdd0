// Runtimes size their heaps by the files under /sys/fs/cgroup, so a task finds its own cgroups there, as in a container.
import { chmodSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isWithin } from '../system/files.ts';
import { mountTable } from '../system/mount-table.ts';
import { attach, mount, NO_DEVICES, READ_ONLY, type Trees } from './mounts.ts';
import type { Step } from './root.ts';

const TOP = '/sys/fs/cgroup';
/**
 * Under cgroup v1, a JVM reads no limit unless these controllers are mounted too. Where the task has no cgroup of its
 * own, the core's would show it its neighbours, so one file stands in.
 */
const ALSO_FOR_JAVA = ['cpu', 'cpuacct', 'cpuset'];
const STAND_IN = 'cgroup.clone_children';

/** `folders` are the task's cgroups on the host. */
export function cgroupSteps(trees: Trees, folders: string[]): Step[] {
  const table = mountTable().filter(({ type }) => type === 'cgroup' || type === 'cgroup2');
  const place = (path: string, at: string): Step => {
    const tree = trees.copy(path, READ_ONLY, 0);
    return () => attach(tree, at);
  };
  // The core's umask has made these folders unreadable to the task.
  for (const folder of folders) chmodSync(folder, 0o755);
  const [only] = folders;
  if (only && folders.length === 1) return [place(only, TOP)];
  const steps = table.flatMap(({ point, options = '' }) => {
    const at = join(TOP, basename(point));
    const own = folders.find((folder) => isWithin(folder, point));
    if (own) return [place(own, at)];
    const isWanted = options.split(',').some((name) => ALSO_FOR_JAVA.includes(name));
    return isWanted ? [place(join(point, STAND_IN), join(at, STAND_IN))] : [];
  });
  return [() => mount('tmpfs', TOP, NO_DEVICES, 'mode=755'), ...steps];
}
