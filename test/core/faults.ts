// What the tests that hurt a real box share.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import type { TestBox } from '../../core/clients/testing/index.ts';
import { logPath, until } from '../support.ts';

export function withLog(box: TestBox, contents: string | Buffer): TestBox {
  writeFileSync(logPath(box), contents);
  return box;
}

/**
 * Has the kernel refuse the core any byte past this much more log, with a short write as on a full disk, and no need
 * for root. Returns what makes room again.
 */
export function leaveRoom(box: TestBox, bytes: number): () => void {
  const limit = (size: number | string) => void execFileSync('prlimit', [`--pid=${box.pid}`, `--fsize=${size}:`]);
  limit(statSync(logPath(box)).size + bytes);
  return () => limit('unlimited');
}

function readProc(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

/** One that has exited, and only waits to be collected, has no command line. */
export const isAlive = (pid: number): boolean => readProc(pid, 'cmdline') !== '';

export const gone = (pid: number): Promise<unknown> => until(`process ${pid} to end`, () => !isAlive(pid));

/** The processes whose whole command line is this. */
export function running(...argv: string[]): number[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.filter((pid) => readProc(pid, 'cmdline') === `${argv.join('\0')}\0`).map(Number);
}

export function childrenOf(pid: number): number[] {
  return readProc(pid, `task/${pid}/children`).split(' ').filter(Boolean).map(Number);
}

export const created = (task: string, spec: object) => ({ type: 'task.created', task, spec, user: `box-${task}` });

export const moved = (task: string, state: string) => ({ type: 'task.state', task, state });

/** The core's children that are doing a job for it. */
export const jobProcesses = (core: number): number[] =>
  childrenOf(core).filter((pid) => readProc(pid, 'cmdline').includes('job-process'));
