import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { layoutIn } from '../../../../core/files/layout.ts';

function mountHome(rig, ...args) {
  execFileSync('mount', [...args, rig.home.root]);
  rig.cleanups.push(() => execFileSync('umount', [rig.home.root]));
  fs.mkdirSync(rig.home.tasks);
}

/** Puts the rig's home on a tmpfs. */
export function smallDisk(rig, options = 'size=200m') {
  mountHome(rig, '-t', 'tmpfs', '-o', options, 'tmpfs');
}

/**
 * Puts the rig's home on a disk that promises more room than it has. Writes succeed at first, and fail on their way to
 * the disk between the calls to `fail` and `mend`.
 */
export function faultyDisk(rig) {
  const store = join(rig.root, 'store');
  fs.mkdirSync(store);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=64m', 'tmpfs', store]);
  rig.cleanups.push(() => execFileSync('umount', ['--lazy', store]));
  execFileSync('mkfs.ext4', ['-q', '-b', '4096', '-E', 'nodiscard', join(store, 'image'), '400m'], { stdio: 'ignore' });
  mountHome(rig, '-o', 'loop,noinit_itable', join(store, 'image'));
  const filler = join(store, 'filler');
  return {
    fail: () => execFileSync('fallocate', ['-l', String(fs.statfsSync(store).bavail * 4096), filler]),
    mend: () => fs.rmSync(filler),
  };
}

/** Gives the rig's tasks plain folders, as a machine without loop devices would. */
export function withPlainFolders(rig) {
  const { start } = rig.sandbox;
  rig.sandbox.start = (launch) => {
    fs.mkdirSync(layoutIn(rig.home, launch.id).home, { recursive: true, mode: 0o700 });
    return start(launch);
  };
}

/** The loop devices that show a file below this folder. */
export function loopsBelow(folder) {
  const files = execFileSync('losetup', ['--list', '--noheadings', '--output', 'BACK-FILE'], { encoding: 'utf8' });
  return files.split('\n').filter((file) => file.startsWith(folder));
}
