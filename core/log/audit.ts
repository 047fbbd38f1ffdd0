import { fork } from 'node:child_process';
import { constants, setPriority } from 'node:os';
import { join } from 'node:path';
import { DIST } from '../system/paths.ts';
import type { Damage } from './chain.ts';
import type { SketchFile } from './search/sketches.ts';

/** Has a process of the lowest priority, which ends with this one, go through the log. Rejects if it could not finish. */
function inBackground(path: string, bytes: number, ...args: string[]): Promise<Damage | undefined> {
  return new Promise((resolve, reject) => {
    const audit = fork(join(DIST, 'lib/audit.js'), [path, String(bytes), ...args], {
      env: {},
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    audit.on('spawn', () => setPriority(audit.pid as number, constants.priority.PRIORITY_LOW));
    audit.on('message', ({ damage }: { damage?: Damage }) => resolve(damage));
    audit.on('error', reject);
    audit.on('close', (code, signal) => reject(new Error(`its process ended with ${signal ?? `code ${code}`}`)));
  });
}

/** Checks the first `bytes` of the log. Resolves to the first damage that no note accepts, if any. */
export function auditLog(path: string, bytes: number): Promise<Damage | undefined> {
  return inBackground(path, bytes);
}

export async function sketchLog(path: string, bytes: number, sketches: SketchFile): Promise<void> {
  await inBackground(path, bytes, sketches.path, String(sketches.salt));
}
