import * as fs from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, Refusal } from '../../shared/errors.ts';
import type { Spec } from '../../shared/spec.ts';
import { ifPresent, isWithin } from '../system/files.ts';
import { mountTable } from '../system/mount-table.ts';
import { CORE_SHARE } from '../system/priority.ts';

const NEEDED = ['memory', 'pids', 'freezer'] as const;
type Controller = (typeof NEEDED)[number] | 'cpu';
type Place = { folder: string; unified: boolean };
/** For each controller, the core's own cgroup. With `cpu`, all of a task's processes share one task's turn. */
export type Hierarchies = Record<(typeof NEEDED)[number], Place> & { cpu?: Place };

/** Where the processes of the core's cgroup move, since in v2 a cgroup with processes can give no limits to children. */
const LEAF = 'boxlog-core';
const MAX_PIDS = 4_194_304;
const MOVE_TRIES = 10;
const FREEZE_WAIT_MS = 2000;

/** A cgroup that is removed while one of its files is open answers ENODEV. */
function unlessRemoved<T>(use: () => T): T | undefined {
  try {
    return ifPresent(use);
  } catch (error) {
    if (codeOf(error) === 'ENODEV') return undefined;
    throw error;
  }
}

const read = (folder: string, file: string) => unlessRemoved(() => fs.readFileSync(join(folder, file), 'utf8')) ?? '';
const words = (text: string): string[] => text.match(/\S+/g) ?? [];
const write = (folder: string, file: string, value: string | number) =>
  fs.writeFileSync(join(folder, file), String(value), { flag: 'r+' });

/** The core's cgroup for a controller of v1, or with none for v2. */
function ownFolder(controller: string, membership: string, mounts: ReturnType<typeof mountTable>): string | undefined {
  const lines = [...membership.matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const path = lines.find(([, names]) => names?.split(',').includes(controller))?.[2];
  const mount = mounts.findLast(
    ({ type, options, root }) =>
      (controller ? type === 'cgroup' && options?.split(',').includes(controller) : type === 'cgroup2') &&
      isWithin(path ?? '', root),
  );
  return path && mount && join(mount.point, relative(mount.root, path));
}

/**
 * A move into a v2 cgroup first waits for an RCU grace period, of 10 to 20 ms, unless another move has just done so. So
 * while a worker's files are mounted, the core moves to where it already is. Never rejects, since it only saves time.
 */
export async function easeNextMove(): Promise<void> {
  try {
    const folder = ownFolder('', read('/proc/self', 'cgroup'), mountTable());
    if (folder) await writeFile(join(folder, 'cgroup.procs'), '0', { flag: 'r+' });
  } catch {
    // The worker's own move then does the waiting.
  }
}

/** Finds the controllers from /proc/self/cgroup and the mount table. Refuses if a needed one is missing. */
export function findHierarchies(membership = read('/proc/self', 'cgroup'), mounts = mountTable()): Hierarchies {
  const own = (controller: string) => ownFolder(controller, membership, mounts);
  const v2 = own('');
  const unified = v2 && basename(v2) === LEAF ? dirname(v2) : v2;
  const locate = (controller: Controller): Place | undefined => {
    // v2 freezes without a controller, and unlike v1 lets a frozen process be killed.
    if (unified && (controller === 'freezer' || words(read(unified, 'cgroup.controllers')).includes(controller))) {
      return { folder: unified, unified: true };
    }
    const folder = own(controller);
    return folder ? { folder, unified: false } : undefined;
  };
  const need = (controller: Controller): Place => {
    const place = locate(controller);
    if (place) return place;
    throw new Refusal(
      'bad_request',
      `A task's limits cannot be enforced: the core's cgroup has no ${controller} controller.`,
    );
  };
  return { memory: need('memory'), pids: need('pids'), freezer: need('freezer'), cpu: locate('cpu') };
}

/** Lets the children of a v2 cgroup have a controller. Its processes stay below it, so its own limits still hold. */
function delegate(folder: string, controller: Controller): void {
  for (let tries = 1; !words(read(folder, 'cgroup.subtree_control')).includes(controller); tries++) {
    try {
      write(folder, 'cgroup.subtree_control', `+${controller}`);
      return;
    } catch (error) {
      if (codeOf(error) !== 'EBUSY' || tries === MOVE_TRIES) throw error;
    }
    fs.mkdirSync(join(folder, LEAF), { recursive: true, mode: 0o755 });
    for (const pid of words(read(folder, 'cgroup.procs'))) {
      try {
        write(join(folder, LEAF), 'cgroup.procs', pid);
      } catch (error) {
        if (codeOf(error) !== 'ESRCH') throw error;
      }
    }
  }
}

/** The hierarchies, ready to take tasks. Refuses with the reason if they cannot. */
export function openHierarchies(): Hierarchies {
  const hierarchies = findHierarchies();
  for (const controller of [...NEEDED, 'cpu'] as const) {
    const place = hierarchies[controller];
    if (!place) continue;
    const { folder, unified } = place;
    try {
      fs.accessSync(folder, fs.constants.W_OK);
      // Memory first: it is the one that says EBUSY, where `pids` would turn the cgroup into a threaded one.
      if (unified && controller !== 'freezer') delegate(folder, controller);
      if (unified && controller === 'cpu')
        ifPresent(() => write(join(folder, LEAF), 'cpu.weight', CORE_SHARE.cgroupWeight));
    } catch (error) {
      // No limit depends on it, and `doctor` warns of it.
      if (controller === 'cpu') return { ...hierarchies, cpu: undefined };
      const reason = `the core cannot make cgroups in ${folder} (${codeOf(error)})`;
      throw new Refusal('bad_request', `A task's limits cannot be enforced: ${reason}.`);
    }
  }
  return hierarchies;
}

/** One task's cgroups: one folder in v2, one for each controller in v1. */
export class Cgroup {
  private readonly at: Hierarchies;
  readonly folders: string[];
  /** A process with one thread joins by writing 0 to each of these. */
  readonly joinFiles: string[];

  constructor(hierarchies: Hierarchies, name: string) {
    const child = ({ folder, unified }: Place) => ({ folder: join(folder, name), unified });
    this.at = {
      memory: child(hierarchies.memory),
      pids: child(hierarchies.pids),
      freezer: child(hierarchies.freezer),
      ...(hierarchies.cpu && { cpu: child(hierarchies.cpu) }),
    };
    const distinct = new Map(Object.values(this.at).map(({ folder, unified }) => [folder, unified]));
    this.folders = [...distinct.keys()];
    this.joinFiles = [...distinct].map(([folder, unified]) => join(folder, unified ? 'cgroup.procs' : 'tasks'));
  }

  create({ memoryBytes, processes }: Spec['limits']): void {
    for (const folder of this.folders) fs.mkdirSync(folder);
    const { memory, pids } = this.at;
    write(pids.folder, 'pids.max', Math.min(processes, MAX_PIDS));
    write(memory.folder, memory.unified ? 'memory.max' : 'memory.limit_in_bytes', memoryBytes);
    // Swap must not stretch the limit. The files exist only where the kernel counts swap.
    if (memory.unified) ifPresent(() => write(memory.folder, 'memory.swap.max', 0));
    else ifPresent(() => write(memory.folder, 'memory.memsw.limit_in_bytes', memoryBytes));
  }

  /** Only for cgroups with no process left. */
  remove(): void {
    for (const folder of this.folders) ifPresent(() => fs.rmdirSync(folder));
  }

  pids(): number[] {
    return words(read(this.at.pids.folder, 'cgroup.procs')).map(Number);
  }

  ranOutOfMemory(): boolean {
    const { folder, unified } = this.at.memory;
    return /^oom_kill [1-9]/m.test(read(folder, unified ? 'memory.events' : 'memory.oom_control'));
  }

  setFrozen(frozen: boolean): void {
    const { folder, unified } = this.at.freezer;
    const [file, value] = unified ? ['cgroup.freeze', Number(frozen)] : ['freezer.state', frozen ? 'FROZEN' : 'THAWED'];
    unlessRemoved(() => write(folder, file, value));
  }

  /** Waits for a freeze to take hold. A process deep in the kernel may take longer, but runs none of its code again. */
  async settled(): Promise<void> {
    const { folder, unified } = this.at.freezer;
    const freezing = () =>
      unified
        ? read(folder, 'cgroup.freeze').startsWith('1') && read(folder, 'cgroup.events').includes('frozen 0')
        : read(folder, 'freezer.state').startsWith('FREEZING');
    for (const end = Date.now() + FREEZE_WAIT_MS; freezing() && Date.now() < end; ) await sleep(1);
  }
}
