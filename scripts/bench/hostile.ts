// A quiet task's steps beside each hostile act of the torture run, and beside a task that only keeps a processor busy.
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { ACTS, attack, besideQuietTask, boxWithTargets, CORE_MB, setLongSecret, someActs } from '../torture/hostile.ts';
import { seeded } from '../torture/random.ts';
import { figure, heading, interleave, peakMb, ratio } from './measure.ts';

const SEED = 1;
const MIXED_TASKS = 3;

export async function run(): Promise<void> {
  heading('Beside a hostile task');
  if (process.getuid?.() !== 0) return console.log('  (skipped: confined tasks need root)');
  const folder = mkdtempSync('/var/tmp/boxlog-bench-');
  chmodSync(folder, 0o711);
  const box = boxWithTargets(folder);
  const random = seeded(SEED);
  let failed = 0;
  const p99Beside = (work: () => Promise<unknown>) => async () => {
    const quiet = await besideQuietTask(box, work);
    failed += quiet.failed;
    return quiet.p99Ms;
  };
  const inRow = (acts: () => string[]) => async () => {
    for (let task = 0; task < MIXED_TASKS; task++) await attack(box, acts());
  };
  try {
    await box.start();
    const only = process.env.BENCH_ACTS?.split(',');
    for (const act of only ?? ACTS) {
      const ms = await interleave(
        { act: p99Beside(() => attack(box, [act])), busy: p99Beside(() => attack(box, ['busy'])) },
        1,
      );
      ratio(`Quiet p99 beside "${act}"`, ms.act, ' ms', 'a busy loop', ms.busy);
    }
    if (!only) {
      await setLongSecret(box, random);
      const ms = await interleave({
        mixed: p99Beside(inRow(() => someActs(random))),
        busy: p99Beside(inRow(() => ['busy'])),
      });
      ratio('Quiet p99 beside acts at random', ms.mixed, ' ms', 'a busy loop', ms.busy, { atMost: 3 });
    }
    figure("The quiet task's failed steps", failed, '', { atMost: 0 });
    figure("The core's peak memory", peakMb(box.pid as number), ' MB', { atMost: CORE_MB });
  } finally {
    await box.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
