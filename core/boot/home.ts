import { chmodSync, closeSync, existsSync, fstatSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../shared/errors.ts';
import { SOCKET_PATH_BYTES } from '../../shared/limits.ts';
import { ID_LENGTH } from '../state/identity.ts';
import { realDisk } from '../system/disk.ts';
import { flockExclusive } from '../system/libc.ts';
import type { Home } from '../system/paths.ts';
import type { Settings } from '../system/settings.ts';
import { whyUnmapped } from './id-maps.ts';

const STICKY = 0o1000;

/** Throws what would keep a core with these settings from starting, before anything is made. */
export function checkCanServe({ home, isolated }: Settings): void {
  if (isolated && process.getuid?.() !== 0) {
    throw new Error(
      'Without root, the core cannot keep tasks away from the log and the vault. Run it with sudo or, ' +
        'for development only, with --no-isolation and a BOX_HOME of your own.',
    );
  }
  const unmapped = isolated && whyUnmapped();
  if (unmapped) {
    throw new Error(
      `${unmapped} Run the core where root is the machine's own or, for development only, with --no-isolation.`,
    );
  }
  checkSocketPaths(home);
}

export function checkSocketPaths(home: Home): void {
  const bytes = Buffer.byteLength(home.brokerSocket('t'.repeat(ID_LENGTH)));
  if (bytes > SOCKET_PATH_BYTES) {
    throw new Error(
      `A task's socket path under ${home.root} would be ${bytes} bytes long, and the kernel's limit is ` +
        `${SOCKET_PATH_BYTES} (108 with its closing zero). Choose a shorter BOX_HOME.`,
    );
  }
}

export function checkNotShared(home: Home, mode: number): void {
  if (mode & STICKY) throw new Error(`${home.root} is a shared folder. Give the box one of its own.`);
}

/** Makes the home if it is missing, durably, with parents that a task's uid can pass through. */
export function makeHome(home: Home): void {
  const missing: string[] = [];
  for (let folder = home.root; !existsSync(folder); folder = dirname(folder)) missing.unshift(folder);
  try {
    for (const folder of missing) {
      mkdirSync(folder, { recursive: true });
      chmodSync(folder, folder === home.root ? 0o711 : 0o755);
      realDisk.syncFolder(dirname(folder));
    }
  } catch (error) {
    throw codeOf(error) === 'EACCES' ? home.outOfReach() : error;
  }
}

/** The lock is on the folder itself, so there is no file to go stale or be deleted. Undefined if a core holds it. */
function lock(home: Home): number | undefined {
  let fd: number;
  try {
    fd = openSync(home.root, 'r');
  } catch (error) {
    throw codeOf(error) === 'EACCES' ? home.outOfReach() : error;
  }
  if (flockExclusive(fd)) return fd;
  closeSync(fd);
  return undefined;
}

/** Makes this process the home's only core until it exits, and closes the home to other users. */
export function claimHome(home: Home): void {
  makeHome(home);
  const fd = lock(home);
  if (fd === undefined) throw new Error(`Another core is running on ${home.root}. Stop it with: boxlog stop`);
  checkNotShared(home, fstatSync(fd).mode);
  process.umask(0o077);
  chmodSync(home.root, 0o711);
  for (const folder of [home.tasks, home.cursors, home.apps, home.workspaces]) {
    mkdirSync(folder, { recursive: true });
    chmodSync(folder, folder === home.tasks ? 0o711 : 0o700);
  }
  if (existsSync(home.log)) chmodSync(home.log, 0o600);
}
