// A shell on a terminal puts each job in a process group of its own. Without a cgroup, they are found by their session.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { SYSTEM_PATH } from '../inside.ts';

/** A shell command that lists the groups of the session `$leader` which have a process in one of these states. */
const groupsIn = (states: string): string =>
  String.raw`cat /proc/[0-9]*/stat | LC_ALL=C sed -n "s/.*) ${states} [0-9]* \([0-9]*\) $leader .*/\1/p"`;

export const KILL_JOBS = `for job in $(${groupsIn('.')}); do kill -s KILL -- "-$job"; done`;
const STOP_JOBS = `leader=$1; for job in $(${groupsIn('[^T]')} | sort -u); do kill -s STOP -- "-$job" && echo "$job"; done; :`;
const CONTINUE_JOBS = 'for job; do kill -s CONT -- "-$job"; done; :';

async function sh(script: string, ...args: string[]): Promise<string> {
  const options = { cwd: '/', env: { PATH: SYSTEM_PATH } };
  return (await promisify(execFile)('/bin/sh', ['-c', script, 'boxlog', ...args], options)).stdout;
}

/** The jobs of a session. One that a person had stopped is not continued. */
export class Jobs {
  private readonly leader: number;
  private readonly stopped: string[] = [];

  constructor(leader: number) {
    this.leader = leader;
  }

  async stop(): Promise<void> {
    this.stopped.push(...((await sh(STOP_JOBS, String(this.leader))).match(/\d+/g) ?? []));
  }

  async continue(): Promise<void> {
    if (this.stopped.length > 0) await sh(CONTINUE_JOBS, ...this.stopped.splice(0));
  }
}
