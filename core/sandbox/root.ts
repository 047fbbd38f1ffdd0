// The file system that a confined task sees. Whatever is not named here is not there.

import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import type { Layout } from '../files/layout.ts';
import { mayBeGiven } from '../files/way.ts';
import { ifPresent, isWithin } from '../system/files.ts';
import { mknod } from '../system/kernel.ts';
import { DIST, SYSTEM_FOLDERS } from '../system/paths.ts';
import { INSIDE, TASK_ROOT } from './inside.ts';
import { makeLink, pinned } from './mount-point.ts';
import { attach, chroot, makeFolder, mount, NO_DEVICES, pivotTo, READ_ONLY, share, type Trees } from './mounts.ts';
import { SAME_IDS, swapping } from './namespaces.ts';
import { placeNameFiles } from './network/names.ts';
import type { NetworkSpec } from './network/types.ts';
import { cgroupSteps } from './own-cgroups.ts';
import { writePrograms } from './programs.ts';
import { type Toolchains, toolchainStep } from './toolchains/share.ts';
import type { Launch } from './types.ts';

const DEVICES = { null: 0x103, zero: 0x105, full: 0x107, random: 0x108, urandom: 0x109, tty: 0x500 };
const DEVICE_LINKS = {
  fd: '/proc/self/fd',
  stdin: '/proc/self/fd/0',
  stdout: '/proc/self/fd/1',
  stderr: '/proc/self/fd/2',
  ptmx: 'pts/ptmx',
};
const MAX_TERMINALS = 64;

export interface RootPlan extends Pick<Launch, 'launcherUid' | 'homeFiles'> {
  layout: Layout;
  uid: number;
  /** Each host path that the spec lets the task read, and the real path behind it. */
  mounts: { path: string; real: string }[];
  toolchains: { path: string; real: string }[];
  /** The toolchains, if they were copied beforehand. */
  copied?: Toolchains;
  /** The task's own cgroups, on the host. */
  cgroups: string[];
  /** The real paths of the box's home and vault. */
  closed: string[];
  network: NetworkSpec;
  /** Where the working folder appears. */
  cwd: string;
}

/** What was gathered from the host: each step puts one thing in its place. */
export type Step = () => void;

function systemFolder(trees: Trees, path: string): Step[] {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return [];
  if (stats.isSymbolicLink()) {
    const target = fs.readlinkSync(path);
    return [() => fs.symlinkSync(target, path)];
  }
  const { tree } = share(trees, path, SAME_IDS);
  return [() => attach(tree, path)];
}

/** Shows a part of the box's own program, even one that only its owner may read. */
function program(trees: Trees, path: string, at: string, uid: number): Step {
  const stats = fs.statSync(path);
  const { tree, mapped } = share(trees, path, swapping(stats.uid, uid));
  if (mapped || (stats.mode & 0o005) === 0o005) return () => attach(tree, at);
  return () => {
    attach(tree, `${at}.closed`);
    fs.cpSync(`${at}.closed`, at, { recursive: true });
    const names = stats.isDirectory() ? fs.readdirSync(at, { recursive: true, encoding: 'utf8' }) : [];
    for (const name of ['', ...names]) {
      if (!fs.lstatSync(join(at, name)).isSymbolicLink()) fs.chmodSync(join(at, name), 0o755);
    }
  };
}

/** `boxlog`, the Node that runs the core, and the npm that came with it. */
function programs(trees: Trees, { uid, closed }: RootPlan): Step[] {
  const node = join(INSIDE.node, 'bin/node');
  const steps = [
    program(trees, DIST, INSIDE.dist, uid),
    program(trees, process.execPath, node, uid),
    () => writePrograms(INSIDE.bin, node, INSIDE.dist),
    () => makeLink(join(INSIDE.bin, 'boxlog'), join(INSIDE.ownBin, 'boxlog')),
  ];
  const lib = join(process.execPath, '../../lib');
  if (!fs.existsSync(join(lib, 'node_modules/npm')) || closed.some((path) => isWithin(path, lib))) return steps;
  const libInside = join(INSIDE.node, 'lib');
  const inSystem = SYSTEM_FOLDERS.some((folder) => isWithin(lib, folder));
  const open = inSystem && (fs.statSync(lib).mode & fs.statSync(dirname(lib)).mode & 0o001) !== 0;
  return [
    ...steps,
    open ? () => fs.symlinkSync(lib, libInside) : program(trees, lib, libInside, uid),
    ...['npm', 'npx'].map(
      (name) => () => fs.symlinkSync(join(libInside, `node_modules/npm/bin/${name}-cli.js`), join(INSIDE.bin, name)),
    ),
  ];
}

/** The host's lists of users and groups with the task's own added, for `whoami`, git and ssh. */
function accounts(trees: Trees, { layout, uid }: RootPlan): void {
  const user = `box-${layout.id}`;
  const lines = { passwd: `${user}:x:${uid}:${uid}:${user}:${INSIDE.home}:/bin/sh`, group: `${user}:x:${uid}:` };
  for (const [name, line] of Object.entries(lines)) {
    const known = ifPresent(() => fs.readFileSync(`/etc/${name}`, 'utf8'));
    if (known === undefined) continue;
    const file = join(INSIDE.root, name);
    fs.writeFileSync(file, `${known.trimEnd()}\n${line}\n`);
    attach(trees.copy(file, READ_ONLY), fs.realpathSync(`/etc/${name}`));
  }
}

function devices(): void {
  makeFolder('/dev');
  for (const [name, device] of Object.entries(DEVICES)) {
    mknod(`/dev/${name}`, fs.constants.S_IFCHR, device);
    fs.chmodSync(`/dev/${name}`, 0o666);
  }
  for (const [name, target] of Object.entries(DEVICE_LINKS)) fs.symlinkSync(target, `/dev/${name}`);
  mount('devpts', '/dev/pts', 0, `newinstance,ptmxmode=0666,mode=0600,max=${MAX_TERMINALS}`);
  mount('tmpfs', '/dev/shm', NO_DEVICES, 'mode=1777');
}

/** On the host: takes hold of all that the task is to see but its working folder. */
export function gather(trees: Trees, plan: RootPlan): Step[] {
  const { layout, uid } = plan;
  const place = (path: string, at: string, flags = 0): Step => {
    const tree = trees.copy(path, flags, 0);
    return () => attach(tree, at);
  };
  const hide = (path: string) => () => {
    if (ifPresent(() => fs.statSync(path).isDirectory())) mount('tmpfs', path, READ_ONLY, 'mode=0');
  };
  const listed = plan.mounts.map(({ path, real }): Step => {
    const { tree } = pinned(real, (name, stats) => {
      if (!mayBeGiven(real, stats, plan.launcherUid))
        throw new Error(
          `The mount ${path} does not belong to its launcher, or lies in a folder that they cannot enter.`,
        );
      return share(trees, name, swapping(stats.uid, uid));
    });
    return () => {
      attach(tree, real);
      if (!fs.existsSync(path)) makeLink(real, path);
    };
  });
  return [
    ...SYSTEM_FOLDERS.flatMap((path) => systemFolder(trees, path)),
    ...plan.closed.map(hide),
    devices,
    place(layout.tmp, '/tmp'),
    place(layout.tmp, '/var/tmp'),
    place(layout.home, INSIDE.home),
    place(dirname(layout.root), INSIDE.task, READ_ONLY),
    ...programs(trees, plan),
    ...cgroupSteps(trees, plan.cgroups),
    toolchainStep(trees, plan),
    ...listed,
    () => accounts(trees, plan),
    () => placeNameFiles(trees, plan.network),
  ];
}

/** In the task's mount and network namespaces: replaces the host's files with the task's. `top` is an empty tmpfs. */
export function assemble(trees: Trees, top: string, steps: Step[]): void {
  const proc = trees.copy('/proc');
  mount('tmpfs', join(top, TASK_ROOT), 0, 'mode=755');
  mount('sysfs', join(top, TASK_ROOT, 'sys'), READ_ONLY | NO_DEVICES, '');
  pivotTo(top);
  // From here on, no link in a mount point's path can lead to the host.
  chroot(TASK_ROOT);
  attach(proc, '/proc');
  for (const step of steps) step();
}
