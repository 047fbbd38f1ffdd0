// What confinement costs: a task's start, on nothing, on a large folder and on many layers; its steps; and its writes.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { SpecInput, TestBox, TestTask } from '../../core/clients/testing/index.ts';
import { drive, http, stream } from './load.ts';
import { bareNodeMs, heading, interleave, percentile, ROUNDS, ratio, rested, time } from './measure.ts';
import { partsToRun } from './parts.ts';
import { NO_QUOTA, onStage } from './peers.ts';
import { stepsOf } from './text.ts';

const FILES = 20_000;
const LAYERS = 200;
const STEPPING_TASKS = 4;
const ROUND_MS = 1000;
/** Each broker compiles its own code. */
const WARM_ROUNDS = 2;
const STEP = http('/step', stepsOf(1000, 300));
const STEP_LOADS = [
  ['/step', STEP, 1],
  ['8 on a stream', stream(stepsOf(1000, 300)), 8],
] as const;
const LIKE_EXTERNAL = { atLeast: 0.85 };
const REWRITE = 'dd if=/dev/zero of=big bs=1M count=500 status=none';

/** Milliseconds from the request until the `done` event was stamped. */
async function taskMs(box: TestBox, spec: Partial<SpecInput>): Promise<number> {
  const began = Date.now();
  const { updatedAt } = await (await box.spawn({ command: ['true'], ...spec })).waitForState('done', 120_000);
  return Date.parse(updatedAt) - began;
}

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

/** Starts a confined task that runs `script`, and resolves once the script has logged a step. */
async function confined(box: TestBox, script: string): Promise<TestTask> {
  const task = await box.spawn({ command: ['sh', '-c', script], quota: NO_QUOTA });
  await task.waitForEvent({ type: 'task.step' });
  return task;
}

const cancel = (tasks: TestTask[]) => Promise.all(tasks.map((task) => task.finish({ ok: false })));

async function steps(box: TestBox): Promise<void> {
  const some = (start: () => Promise<TestTask>) => Promise.all(Array.from({ length: STEPPING_TASKS }, start));
  const groups = [
    await some(() => box.spawn({ quota: NO_QUOTA })),
    await some(() => confined(box, 'boxlog step ready; sleep 600')),
    await some(() => confined(box, 'echo x > file; boxlog step ready; sleep 600')),
  ] as const;
  for (const [label, protocol, inFlight] of STEP_LOADS) {
    const rate = (tasks: TestTask[]) => {
      const sockets = tasks.map(({ socket }) => socket);
      return async () => (await drive(sockets, protocol, ROUND_MS, inFlight)).perSecond;
    };
    const contenders = { external: rate(groups[0]), blank: rate(groups[1]), files: rate(groups[2]) };
    await interleave(contenders, WARM_ROUNDS);
    const { external, blank, files } = await interleave(contenders);
    ratio(`${STEPPING_TASKS} confined tasks with no files, ${label}`, blank, '/s', 'external', external, LIKE_EXTERNAL);
    ratio(`The same with files, none new, ${label}`, files, '/s', 'external', external, LIKE_EXTERNAL);
  }
  await cancel(groups.flat());
}

async function besideWriter(box: TestBox): Promise<void> {
  const quiet = await confined(box, 'echo x > file; boxlog step ready; sleep 600');
  const p99 = (work: string) => async () => {
    const neighbour = await confined(box, `boxlog step ready; while :; do ${work}; done`);
    const { latencies } = await drive([quiet.socket], STEP, ROUND_MS);
    await cancel([neighbour]);
    await box.api('POST', '/api/prune', {});
    return percentile(latencies, 0.99);
  };
  const ms = await interleave({ writer: p99(`${REWRITE} conv=notrunc`), busy: p99(':') });
  ratio("A step's p99 beside a task that rewrites a file", ms.writer, ' ms', 'a busy loop', ms.busy);
  await cancel([quiet]);
}

async function bulkWrite(box: TestBox, scratch: string): Promise<void> {
  const command = ['sh', '-c', `${REWRITE} conv=fsync; rm big`];
  const ms = await interleave({
    task: rested(() => taskMs(box, { command })),
    plain: rested(() => time(() => execFileSync('sh', command.slice(1), { cwd: scratch }))),
  });
  ratio('A task that writes and flushes 500 MiB', ms.task, ' ms', 'outside the box', ms.plain);
}

async function start(box: TestBox): Promise<void> {
  const ms = await interleave({ task: rested(() => taskMs(box, {})), node: rested(bareNodeMs) }, 3 * ROUNDS);
  ratio('A confined `true`, from request to done', ms.task, ' ms', 'node -e 0', ms.node, { atMost: 4 });
}

export async function run(): Promise<void> {
  heading('Confinement');
  if (process.geteuid?.() !== 0) return console.log('  Skipped: it needs root.');
  const parts = { start, folder: largeFolder, layers: manyLayers, steps, neighbour: besideWriter, bulk: bulkWrite };
  await onStage(async (stage) => {
    const box = await stage.box();
    for (const each of partsToRun(parts)) await each(box, stage.folder());
  });
}
