// What confinement costs: a task's start, on nothing, on a large folder and on many layers.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type SpecInput, startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { removeTrees } from '../../core/system/files.ts';
import { bareNodeMs, heading, interleave, ROUNDS, ratio, time } from './measure.ts';

/** Long enough for the core to have started another spare broker. */
const REST_MS = 400;
const FILES = 20_000;
const LAYERS = 200;

/** Milliseconds from the request until the `done` event was stamped. */
async function taskMs(box: TestBox, spec: Partial<SpecInput>): Promise<number> {
  const began = Date.now();
  const { updatedAt } = await (await box.spawn({ command: ['true'], ...spec })).waitForState('done', 120_000);
  return Date.parse(updatedAt) - began;
}

const rested = (job: () => Promise<number>) => () => sleep(REST_MS).then(job);

async function largeFolder(box: TestBox, scratch: string): Promise<void> {
  const folder = join(scratch, 'folder');
  for (let n = 0; n < FILES; n++) {
    mkdirSync(join(folder, String(n % 200)), { recursive: true });
    writeFileSync(join(folder, String(n % 200), `${n}.txt`), 'x'.repeat(500));
  }
  let copies = 0;
  // Each starts on a clean disk, or the task's flush would pay for the copy's writes.
  const flushed = (job: () => Promise<number>) => () => time(() => execFileSync('sync', ['-f', scratch])).then(job);
  const { task, copy } = await interleave({
    task: flushed(() => taskMs(box, { folder })),
    copy: flushed(() => time(() => execFileSync('cp', ['-a', folder, join(scratch, `copy${copies++}`)]))),
  });
  ratio(`The same on a folder of ${FILES} files`, task, ' ms', 'cp -a', copy, { atMost: 1 });
}

async function manyLayers(box: TestBox): Promise<void> {
  const write = (workspace: string) => {
    mkdirSync(join(box.home, 'workspaces', workspace), { recursive: true });
    return taskMs(box, { workspace, command: ['sh', '-c', 'echo x > $BOX_TASK'] });
  };
  for (let n = 1; n < LAYERS; n++) await write('deep');
  let fresh = 0;
  const second = async () => {
    const workspace = `fresh${fresh++}`;
    await write(workspace);
    return rested(() => write(workspace))();
  };
  const ms = await interleave({ deep: rested(() => write('deep')), second }, 3 * ROUNDS);
  ratio(`The ${LAYERS}th task on a workspace`, ms.deep, ' ms', 'the second', ms.second, { atMost: 1.5 });
}

export async function run(): Promise<void> {
  heading('Confinement');
  if (process.geteuid?.() !== 0) return console.log('  Skipped: it needs root.');
  const box = await startBox({ isolated: true });
  const scratch = `${box.home}-files`;
  try {
    const ms = await interleave({ task: rested(() => taskMs(box, {})), node: rested(bareNodeMs) }, 3 * ROUNDS);
    ratio('A confined `true`, from request to done', ms.task, ' ms', 'node -e 0', ms.node, { atMost: 4 });
    await largeFolder(box, scratch);
    await manyLayers(box);
  } finally {
    await box.close();
    removeTrees(scratch);
  }
}
