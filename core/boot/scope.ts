// Under systemd, a program may make cgroups only below a unit that is delegated to it (systemd.io/CGROUP_DELEGATION).
// In a login's unit, a reload would take the tasks' limits away, and a task that ran out of memory could end the login.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/errors.ts';
import type { Home } from '../system/paths.ts';
import { askSystemd, hasSystemd, showUnit } from '../system/systemd.ts';

const MANAGER = ['org.freedesktop.systemd1', '/org/freedesktop/systemd1', 'org.freedesktop.systemd1.Manager'];
const MOVE_WAIT_MS = 60_000;
const INFINITY = String(2n ** 64n - 1n);

/** The cgroup of this process, up to the last unit in its path. */
function ownUnit(): string {
  const membership = readFileSync('/proc/self/cgroup', 'utf8');
  return /^\d+:(?:name=systemd)?:(.*\.(?:service|scope))(?:\/.*)?$/m.exec(membership)?.[1] ?? '';
}

/** The paths are compared because a unit of a user's own manager may have the name of one of the system's. */
function isDelegated(cgroup: string): boolean {
  if (cgroup === '') return false;
  const property = showUnit(basename(cgroup));
  return property('Delegate')[0] === 'yes' && property('ControlGroup')[0] === cgroup;
}

/** Delegation also makes systemd leave the unit running when the kernel kills one of its processes for memory. */
function startScope(name: string, home: Home): void {
  const properties = [
    ['PIDs', 'au', '1', String(process.pid)],
    ['Description', 's', `boxlog on ${home.root}`],
    ['Delegate', 'b', 'true'],
    ['TasksMax', 't', INFINITY],
    ['CollectMode', 's', 'inactive-or-failed'],
  ];
  const values = [name, 'fail', String(properties.length), ...properties.flat(), '0'];
  askSystemd('busctl', 'call', ...MANAGER, 'StartTransientUnit', 'ssa(sv)a(sa(sv))', ...values);
}

/** Has systemd move this process, and no other, into a delegated scope, unless it runs in a delegated unit already. */
export async function enterOwnScope(home: Home): Promise<void> {
  if (!hasSystemd()) return;
  const name = `boxlog-${randomBytes(6).toString('hex')}.scope`;
  try {
    if (isDelegated(ownUnit())) return;
    startScope(name, home);
    // The answer means only that the move is queued.
    for (const end = Date.now() + MOVE_WAIT_MS; basename(ownUnit()) !== name; await sleep(5)) {
      if (Date.now() > end) throw new Error(`${name} did not start`);
    }
  } catch (error) {
    throw new Error(
      `systemd gave the core no cgroup of its own (${messageOf(error)}). Install the service, or run: ` +
        'systemd-run --scope --property=Delegate=yes boxlog serve',
    );
  }
}
