// Times whole programs.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import type { TestBox } from '../../core/clients/testing/index.ts';
import { DIST } from '../../core/system/paths.ts';
import { time } from './measure.ts';

const OUTPUT_BYTES = 2 ** 30;

/** Milliseconds until the program has ended. Throws if it fails. */
export function programMs([program = '', ...args]: string[], more: NodeJS.ProcessEnv, cwd = '/'): Promise<number> {
  const env = { ...process.env, ...more };
  return time(() => {
    const { status, error, stderr } = spawnSync(program, args, { env, cwd, maxBuffer: OUTPUT_BYTES });
    if (status !== 0) throw error ?? new Error(`${program} ${args.join(' ')} failed: ${stderr}`);
  });
}

export function boxlogMs(box: TestBox, args: string[], cwd?: string): Promise<number> {
  return programMs([process.execPath, join(DIST, 'boxlog.cjs'), ...args], { BOX_HOME: box.home }, cwd);
}
