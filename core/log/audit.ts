import { fork } from 'node:child_process';
import { constants, setPriority } from 'node:os';
import { join } from 'node:path';
import { DIST } from '../system/paths.ts';
import type { Damage } from './chain.ts';
import type { SketchFile } from './search/sketches.ts';

export type Pass = 'audit' | 'hashes' | 'sketch';

/** Has a process, which ends with this one, go through the log. Rejects if it could not finish. */
function inProcess<Result>(pass: Pass, path: string, bytes: number, ...args: string[]): Promise<Result> {
  return new Promise((resolve, reject) => {
    const child = fork(join(DIST, 'lib/audit.js'), [pass, path, String(bytes), ...args], {
      env: {},
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    // The boot waits for the check of the hashes. Nobody waits for the other passes, so they give way to tasks.
    if (pass !== 'hashes') child.on('spawn', () => setPriority(child.pid as number, constants.priority.PRIORITY_LOW));
    child.on('message', ({ result }: { result: Result }) => resolve(result));
    child.on('error', reject);
    child.on('close', (code, signal) => reject(new Error(`its process ended with ${signal ?? `code ${code}`}`)));
  });
}

/** Checks the first `bytes` of the log. Resolves to the first damage that no note accepts, if any. */
export function auditLog(path: string, bytes: number): Promise<Damage | undefined> {
  return inProcess('audit', path, bytes);
}

/** True only if every `prev` was seen to be right. Otherwise the caller must check for itself, and so learns the cause. */
export function checkHashes(path: string, bytes: number): Promise<boolean> {
  return inProcess<boolean>('hashes', path, bytes).catch(() => false);
}

export function sketchLog(path: string, bytes: number, sketches: SketchFile): Promise<void> {
  return inProcess('sketch', path, bytes, sketches.path, String(sketches.salt));
}
