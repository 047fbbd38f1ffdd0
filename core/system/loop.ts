// Loop devices, which show a file as a disk. Each one here frees itself once nothing has it open or mounted.
import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { ifPresent, using } from './files.ts';
import { pause } from './job.ts';
import { ioctl, mknod } from './kernel.ts';
import { flockExclusive } from './libc.ts';

export const BLOCK_BYTES = 4096;

const LOOP_CONTROL = '/dev/loop-control';
const [LOOP_GET_STATUS64, LOOP_CONFIGURE, LOOP_CTL_GET_FREE] = [0x4c05, 0x4c0a, 0x4c82];
const LO_FLAGS_AUTOCLEAR = 4;
/** Past the cache of the file's own file system, so that a flush of that never has to wait for this disk's data. */
const LO_FLAGS_DIRECT_IO = 16;
/** `struct loop_config` as 32-bit words, and the place of its flags. `struct loop_info64` is smaller. */
const [CONFIG_WORDS, FLAGS_AT] = [76, 15];
/** How long a file may stay locked with no device to be found for it, as while that device is being freed. */
const ATTACH_WAIT_MS = 30_000;

/** What the kernel answers if another program has just made, taken or freed the device. */
function unlessRaced<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (['EBUSY', 'ENXIO', 'EEXIST'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** In a container, /dev has no node for a device that was made after its start. */
function nodeOf(name: string): string {
  const path = `/dev/${name}`;
  if (fs.existsSync(path)) return path;
  const [major = 0, minor = 0] = fs.readFileSync(`/sys/block/${name}/dev`, 'utf8').split(':').map(Number);
  mknod(path, fs.constants.S_IFBLK | 0o600, (minor & 0xff) + major * 0x100 + (minor >> 8) * 0x100000);
  return path;
}

/** Opens the device, and leaves it open only if `accept` holds. */
function openIf(name: string, accept: (device: number) => boolean): number | undefined {
  return unlessRaced(() => {
    const device = fs.openSync(nodeOf(name), 'r+');
    let accepted = false;
    try {
      accepted = accept(device);
    } finally {
      if (!accepted) fs.closeSync(device);
    }
    return accepted ? device : undefined;
  });
}

function attach(file: number): number | undefined {
  const number = using(fs.openSync(LOOP_CONTROL, 'r+'), (control) => ioctl(control, LOOP_CTL_GET_FREE, null));
  const config = new Uint32Array(CONFIG_WORDS);
  config.set([file, BLOCK_BYTES]);
  config[FLAGS_AT] = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO;
  return openIf(`loop${number}`, (device) => ioctl(device, LOOP_CONFIGURE, config) === 0);
}

function findAttached(path: string, file: number): number | undefined {
  const { dev, ino } = fs.fstatSync(file, { bigint: true });
  const showsFile = (device: number) => {
    const status = new BigUint64Array(CONFIG_WORDS / 2);
    ioctl(device, LOOP_GET_STATUS64, status);
    return status[1] === ino && status[0] === dev;
  };
  // The start of a path differs between mount namespaces. Its end spares opening the devices of other programs.
  const ending = `/${path.split('/').slice(-3).join('/')}\n`;
  for (const name of fs.readdirSync('/sys/block')) {
    if (!name.startsWith('loop') || !backingPath(name)?.endsWith(ending)) continue;
    const device = openIf(name, showsFile);
    if (device !== undefined) return device;
  }
  return undefined;
}

function backingPath(name: string): string | undefined {
  try {
    return ifPresent(() => fs.readFileSync(`/sys/block/${name}/loop/backing_file`, 'utf8'));
  } catch (error) {
    if (codeOf(error) === 'ENODEV') return undefined;
    throw error;
  }
}

/**
 * Opens the loop device that shows this file, attaching one if there is none. Two devices on one file would ruin the
 * file system in it, so the device holds a lock on the file for as long as it lasts, even past the core's death.
 */
export function openLoop(path: string): number {
  return using(fs.openSync(path, 'r+'), (file) => {
    for (const end = Date.now() + ATTACH_WAIT_MS; Date.now() < end; pause(2)) {
      const device = flockExclusive(file) ? attach(file) : findAttached(path, file);
      if (device !== undefined) return device;
    }
    throw new Error(`Another program holds ${path}.`);
  });
}

/** The folder with the settings of the queue of the device that holds an open file. */
export function queueOf(fd: number): string {
  const { dev } = fs.fstatSync(fd);
  return `/sys/dev/block/${(dev >> 8) & 0xfff}:${(dev & 0xff) + Math.floor(dev / 0x100000) * 0x100}/queue`;
}
