import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process';
import { join } from 'node:path';
import { DIST } from '../system/paths.ts';
import { type Settings, settingsAsEnv } from '../system/settings.ts';

export interface CoreProcess {
  child: ChildProcess;
  /** True once its API answers; false if it exits first. */
  ready: Promise<boolean>;
}

export function spawnCore(
  settings: Settings,
  flags: string[],
  output: 'pipe' | number,
  env = process.env,
): CoreProcess {
  const args = [join(DIST, 'boxlog.cjs'), 'serve', ...(settings.isolated ? [] : ['--no-isolation']), ...flags];
  const stdio: StdioOptions = ['ignore', output, output, 'ipc'];
  const child = spawn(process.execPath, args, {
    cwd: '/',
    env: { ...env, ...settingsAsEnv(settings) },
    detached: true,
    stdio,
  });
  const ready = new Promise<boolean>((resolve, reject) => {
    child.once('message', () => resolve(true));
    child.once('close', () => resolve(false)).once('error', reject);
  });
  return { child, ready };
}
