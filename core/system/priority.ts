// Every task's step waits for the core's event loop, so that one thread gets a processor ahead of busy tasks and jobs.
import { writeFileSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';
import { codeOf } from '../../shared/errors.ts';
import { declare } from './libc.ts';

/** Nine times the weight of another thread. */
const LOOP_NICE = -10;
/** Three times the weight of a task or a login. The core's jobs share it, and a task can cause those. */
export const CORE_SHARE = { nice: -5, cgroupWeight: 300 };
const SCHED_OTHER = 0;
const SCHED_RESET_ON_FORK = 0x40000000;
/** A container may withhold the right, a kernel may lack groups by session, or another program has just set one. */
const NOT_GIVEN = ['EPERM', 'EACCES', 'ENOENT', 'EAGAIN'];

const getPolicy = declare('int sched_getscheduler(int thread)');
const setPolicy = declare('int sched_setscheduler(int thread, int policy, void *parameters)');
const sessionOf = declare('int getsid(int process)');

/** Raises the calling thread, and none that it starts later. A priority that the core was started with stays. */
export function favourEventLoop(): void {
  if (getPriority() !== 0 || getPolicy(0) !== SCHED_OTHER) return;
  try {
    setPolicy(0, SCHED_OTHER | SCHED_RESET_ON_FORK, new Int32Array(1));
    setPriority(LOOP_NICE);
    // Outside any cpu cgroup, the kernel shares out by session first. A terminal's session is not the core's to raise.
    if (sessionOf(0) === process.pid) writeFileSync('/proc/self/autogroup', String(CORE_SHARE.nice));
  } catch (error) {
    const code = (error as { info?: { code?: string } }).info?.code ?? codeOf(error);
    if (!NOT_GIVEN.includes(code ?? '')) throw error;
  }
}
