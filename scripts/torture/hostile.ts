// A hostile task beside a quiet one. The torture run judges what must never happen, and the bench times the quiet task.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { TestBox } from '../../core/clients/testing/index.ts';
import { MIB, TOTAL_BYTES } from '../../shared/limits.ts';
import { peakMb } from '../bench/measure.ts';
import type { Random } from './random.ts';
import type { Trial } from './trials.ts';

export const ACTS = [
  ...['replays', 'report', 'pending', 'input', 'inputs', 'output', 'outputs', 'steps', 'reads', 'refusals'],
  ...['names', 'diff', 'inodes', 'fallocate', 'dirty', 'programs', 'printing', 'crowd'],
];
export const CORE_MB = 300;

const ACTS_AT_ONCE = 3;
const ROUND_MS = 3000;
const END_WAIT_MS = 120_000;

const APP = `export default { name: 'targets', tools: [
  { name: 'pay', description: '', cost: () => 1e6, run: () => 'paid' },
  { name: 'slow', description: '', run: () => new Promise((resolve) => setTimeout(resolve, 300)) },
  { name: 'big', description: '', run: (kind) => (kind ? '\\\\n%41'.repeat(1.5e6) : Array(3e6).fill({})) },
] };`;

/** Logs a step every 2 ms until it is told to stop, and then prints how long each took and how many failed. */
const QUIET = `
const agent = new (require('http').Agent)({ keepAlive: true });
const send = (method, path, body) => new Promise((resolve) => require('http')
  .request({ socketPath: process.env.BOX_SOCKET, agent, method, path }, (answer) => answer.resume().on('end', () => resolve(answer)))
  .on('error', resolve).end(body));
(async () => {
  const ms = [];
  let failed = 0;
  for (;;) {
    const start = performance.now();
    const answer = await send('POST', '/step', '{"text":"quiet"}');
    if (answer.headers?.['box-quota-remaining'] === '0') break;
    if (answer.statusCode === 200) ms.push(performance.now() - start);
    else failed++;
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  ms.sort((a, b) => a - b);
  console.log(JSON.stringify({ steps: ms.length, failed, p99Ms: ms[Math.floor(ms.length * 0.99)], worstMs: ms.at(-1) }));
})();`;

const WORKER = buildSync({
  entryPoints: [join(import.meta.dirname, 'hostile-worker.ts')],
  format: 'cjs',
  write: false,
}).outputFiles[0]?.text as string;

/** A box that is not started yet, with the tools that a hostile task calls. `folder` is an empty one. */
export function boxWithTargets(folder: string): TestBox {
  const [app, home] = [join(folder, 'targets.mjs'), join(folder, 'home')];
  writeFileSync(app, APP, { mode: 0o600 });
  mkdirSync(home);
  mkdirSync(join(folder, 'project'));
  const vault = { TARGET_KEY: 'made-up-key-0123456789' };
  return new TestBox({ home, isolated: true, apps: [app], vault, env: { BOX_APPROVAL_WAIT_MS: '5' } });
}

/** Runs `work` beside a confined task that logs small steps, and says how that task fared. */
export async function besideQuietTask(box: TestBox, work: () => Promise<unknown>) {
  const quiet = await box.spawn({ command: ['node', '-e', QUIET] });
  await quiet.waitForEvent({ type: 'task.step' });
  await work();
  // A total that is used up is its sign to stop.
  await box.api('POST', `/api/tasks/${quiet.id}/quota`, { totalBytes: 1 });
  const { state, error } = await quiet.ended();
  if (state !== 'done') throw new Error(`the quiet task ended as ${state}: ${error}`);
  const { output } = (await box.api('GET', `/api/tasks/${quiet.id}/output`)).json;
  return JSON.parse(output) as { steps: number; failed: number; p99Ms: number; worstMs: number };
}

/** Runs one hostile task to its end, and then asks for its diff as an admin would. Throws if it overfilled the log. */
export async function attack(box: TestBox, acts: string[]): Promise<void> {
  const task = await box.spawn({
    command: ['node', '-e', WORKER, String(ROUND_MS), ...acts],
    folder: join(box.home, '../project'),
    tools: ['pay', 'slow', 'big'],
    limits: { diskBytes: 512 * MIB },
  });
  await task.ended(END_WAIT_MS);
  await box.cli(['diff', task.id]);
  const { byType } = (await box.api('GET', `/api/tasks/${task.id}/usage`)).json;
  const bytes = (byType as { bytes: number }[]).reduce((sum, share) => sum + share.bytes, 0);
  // Its quota, its allowance, and the one `keep` event that follows its end.
  if (bytes > 2 * TOTAL_BYTES + MIB)
    throw new Error(`a task that did ${acts.join(', ')} put ${bytes} bytes in the log`);
  await box.api('POST', '/api/prune', { unkept: true });
}

/** An admin adds a secret of many lines, as a large key file is. */
export async function setLongSecret(box: TestBox, random: Random): Promise<void> {
  const value = Array.from({ length: 3000 }, () => `${random(2 ** 32)}${random(2 ** 32)}`).join('\n');
  await box.api('PUT', '/api/vault/LONG_KEY', { value });
}

export function someActs(random: Random): string[] {
  return [...new Set(Array.from({ length: ACTS_AT_ONCE }, () => ACTS[random(ACTS.length)] as string))];
}

/** No step of the quiet task may fail, and the core must stay small. */
export async function hostileTasks({ folder, rounds, random, signal }: Trial): Promise<string> {
  const box = boxWithTargets(folder);
  try {
    await box.start();
    const quiet = await besideQuietTask(box, async () => {
      for (let round = 0; round < rounds && !signal.aborted; round++) {
        const acts = someActs(random);
        await Promise.all([attack(box, acts), round === 1 && setLongSecret(box, random)]);
        const mb = peakMb(box.pid as number);
        if (mb > CORE_MB)
          throw new Error(`the core took ${Math.round(mb)} MB beside a task that did ${acts.join(', ')}`);
      }
    });
    if (quiet.failed > 0) throw new Error(`${quiet.failed} steps of the quiet task failed`);
    const peak = Math.round(peakMb(box.pid as number));
    return `none of a quiet task's ${quiet.steps} steps failed, the slowest took ${Math.round(quiet.worstMs)} ms, and the core at most ${peak} MB`;
  } finally {
    await box.close();
  }
}
