// Runs and times whole programs.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import type { SpecInput, TestBox } from '../../core/clients/testing/index.ts';
import { DIST } from '../../core/system/paths.ts';
import { time } from './measure.ts';

const OUTPUT_BYTES = 2 ** 30;
const TASK_WAIT_MS = 120_000;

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

/** Runs a command of boxlog's without blocking this process, and gives what it printed. Throws if it fails. */
export async function cli(box: TestBox, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await box.cli(args);
  if (code !== 0) throw new Error(`boxlog ${args[0]} failed: ${stdout}${stderr}`);
  return stdout;
}

/** A contender that times such a command. */
export function command(box: TestBox, ...args: string[]): () => Promise<number> {
  return () => time(() => cli(box, ...args));
}

/** Runs a task whose command times itself, and gives the milliseconds that it prints. */
export async function printedMs(box: TestBox, argv: string[], spec: Partial<SpecInput> = {}): Promise<number> {
  const task = await box.spawn({ command: argv, ...spec });
  await task.waitForState('done', TASK_WAIT_MS);
  return Number((await box.api('GET', `/api/tasks/${task.id}/output`)).json.output);
}
