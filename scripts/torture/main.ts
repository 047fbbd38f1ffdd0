// `npm run torture`: kills, power cuts, full disks and hostile tasks against a real box. docs/durability.md has the method.

import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '../../shared/errors.ts';
import { hostileTasks } from './hostile.ts';
import { modelCalls } from './model-calls.ts';
import { seeded } from './random.ts';
import { archives, fullDisks, kills, powerCuts } from './trials.ts';

const TRIALS = [
  { name: 'kills', run: kills, rounds: 200, shortRounds: 24 },
  { name: 'power-cuts', run: powerCuts, rounds: 20, shortRounds: 4 },
  { name: 'full-disks', run: fullDisks, rounds: 10, shortRounds: 2 },
  { name: 'archives', run: archives, rounds: 80, shortRounds: 8 },
  { name: 'model-calls', run: modelCalls, rounds: 60, shortRounds: 8 },
  { name: 'hostile-tasks', run: hostileTasks, rounds: 30, shortRounds: 5 },
];
const USAGE = `Usage: npm run torture -- [--short] [--seed N] [${TRIALS.map(({ name }) => name).join('|')}]…`;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { short: { type: 'boolean' }, seed: { type: 'string' }, inside: { type: 'string' } },
});

/** Runs this program again in a mount namespace of its own, so that however it ends no mount or loop device is left. */
async function runApart(): Promise<number> {
  const folder = mkdtempSync('/tmp/boxlog-torture-');
  chmodSync(folder, 0o711);
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1), '--inside', folder];
  const child = spawn('unshare', ['--mount', ...again], { stdio: 'inherit' });
  for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
  try {
    return (await once(child, 'exit'))[0] ?? 1;
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

async function runTrials(root: string): Promise<number> {
  const interrupted = new AbortController();
  const { signal } = interrupted;
  for (const name of SIGNALS) process.on(name, () => interrupted.abort());
  const seed = values.seed ?? randomInt(1e6);
  console.log(`Seed ${seed}`);
  let failed = false;
  for (const { name, run, ...trial } of TRIALS) {
    if (signal.aborted) return 1;
    if (positionals.length > 0 && !positionals.includes(name)) continue;
    const rounds = values.short ? trial.shortRounds : trial.rounds;
    const folder = join(root, name);
    mkdirSync(folder, 0o711);
    const started = Date.now();
    try {
      const outcome = await run({ folder, rounds, random: seeded(seed), signal });
      console.log(`ok      ${rounds} ${name} in ${Math.round((Date.now() - started) / 1000)} s: ${outcome}`);
    } catch (error) {
      failed = true;
      console.log(`FAILED  ${name}: ${signal.aborted ? 'interrupted' : messageOf(error)}`);
    }
  }
  return Number(failed);
}

if (positionals.some((given) => !TRIALS.some(({ name }) => name === given))) {
  console.error(USAGE);
  process.exit(2);
}
if (process.getuid?.() !== 0) {
  console.error('The torture run mounts file systems and confines tasks, so it needs root. Run it with sudo.');
  process.exit(2);
}
process.exit(await (values.inside ? runTrials(values.inside) : runApart()));
