// What checkpoints cost writers, and how the tree and an export grow. BENCH_LINES sets the size of the old log.

import { spawnSync } from 'node:child_process';
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestBox } from '../../core/clients/testing/index.ts';
import { bigHome, LINES, taskId } from './big-log.ts';
import { Caller } from './caller.ts';
import { LargeBox } from './large-box.ts';
import { drive, http, type Outcome, type Protocol, times } from './load.ts';
import { figure, heading, interleave, peakMb, percentile, ratio, residentMb, time } from './measure.ts';
import { wants } from './parts.ts';
import { NO_QUOTA, onStage, type Stage, writers } from './peers.ts';
import { cli } from './programs.ts';
import { stepsOf } from './text.ts';

const TASK_LINES = 200;
const LARGE_TASK_LINES = 90_000;
const ROUND_MS = 1500;
/** One checkpoint in this time is twenty times what the witness app asks for by default. */
const SPAN_MS = 3000;
const STRESS_EVERY_MS = 750;

async function ask(box: TestBox, path: string): Promise<void> {
  const { status, text } = await box.api('GET', path);
  if (status !== 200) throw new Error(text);
}

/** A box that builds no tree at all, since a file stands where the tree's folder would. */
function boxWithNoTree(stage: Stage): Promise<TestBox> {
  const home = stage.folder();
  writeFileSync(join(home, 'proofs'), '');
  return stage.box({ home });
}

/** Requests a second. The span ends once a checkpoint covers all that was written, so work that is put off counts. */
async function signedRate(box: TestBox, write: () => Promise<Outcome>, everyMs: number): Promise<number> {
  const started = performance.now();
  const moments = Array.from({ length: SPAN_MS / everyMs - 1 }, (_, n) => (n + 1) * everyMs);
  const asking = moments.map((ms) => sleep(ms).then(() => ask(box, '/api/checkpoint')));
  const { latencies } = await write();
  await Promise.all([...asking, ask(box, '/api/checkpoint')]);
  return (1000 * latencies.length) / (performance.now() - started);
}

/** A box as it runs by default beside one with no tree; and the same when it is asked for checkpoints all the time. */
async function writePath(stage: Stage, label: string, tasks: number, inFlight: number, protocol: Protocol) {
  const [box, bare] = [await stage.box(), await boxWithNoTree(stage)];
  const writerOn = async (each: TestBox) => {
    const sockets = times(inFlight, await writers(each, tasks));
    await drive(sockets, protocol, SPAN_MS);
    return () => drive(sockets, protocol, SPAN_MS);
  };
  const [write, writeBare] = [await writerOn(box), await writerOn(bare)];
  await ask(box, '/api/checkpoint');
  const rates = await interleave({
    usual: () => signedRate(box, write, SPAN_MS),
    bare: async () => (await writeBare()).perSecond,
    stress: () => signedRate(box, write, STRESS_EVERY_MS),
  });
  ratio(label, rates.usual, ' requests/s', 'with no tree', rates.bare, { atLeast: 0.95 });
  ratio(`  with a checkpoint every ${STRESS_EVERY_MS} ms`, rates.stress, ' requests/s', 'with no tree', rates.bare);
}

async function oldLog(stage: Stage): Promise<void> {
  const small = await stage.box({ home: bigHome(stage, 10_000 / TASK_LINES, TASK_LINES) });
  const { box } = await LargeBox.create(stage, LINES / TASK_LINES, TASK_LINES);
  for (const name of ['proofs', 'signing.key']) rmSync(join(box.home, name), { recursive: true, force: true });
  await box.start();
  const pid = box.pid as number;
  const task = await box.spawn({ quota: NO_QUOTA });
  const [sockets, steps] = [[task.socket], stepsOf(100, 300)];
  const step = http('/step', steps);
  const slowest = async (): Promise<number> => percentile((await drive(sockets, step, ROUND_MS)).latencies, 0.99);
  const [before, peak] = [await slowest(), peakMb(pid)];
  const first = time(() => ask(box, '/api/checkpoint'));
  ratio("a writer's p99 while the tree is built", await slowest(), ' ms', 'before', before);
  const sumMs = () => time(() => spawnSync('sha256sum', [join(box.home, 'log.jsonl')]));
  ratio('the first checkpoint', await first, ' ms', 'sha256sum', await sumMs());
  ratio("the core's peak memory after it", peakMb(pid), ' MB', 'before', peak);
  figure("the core's memory after it", residentMb(pid), ' MB');
  figure("the tree's file", statSync(join(box.home, 'proofs/tree')).size / LINES, ' B/line');
  await box.restart();
  figure('the first checkpoint after a restart', await time(() => ask(box, '/api/checkpoint')), ' ms');

  const exporting = (from: TestBox) => () => time(() => ask(from, `/api/tasks/${taskId(30)}/export`));
  const exports = await interleave({ large: exporting(box), small: exporting(small) });
  ratio(`export of ${TASK_LINES} lines`, exports.large, ' ms', 'in a log of 10,000', exports.small, { atMost: 2 });

  const [file, key] = [join(stage.folder(), 'task.json'), (await cli(box, 'checkpoint', '--key')).trim()];
  const exported = await box.spawn({ quota: NO_QUOTA });
  const writer = new Caller(exported.socket);
  for (let lines = 0; lines < LARGE_TASK_LINES; lines += steps.length) await writer.post('/steps', steps);
  await exported.finish();
  const exportMs = time(() => cli(box, 'export', exported.id, file));
  ratio("a writer's p99 during a large export", await slowest(), ' ms', 'before', before);
  figure(`export of a task of ${LARGE_TASK_LINES.toLocaleString('en-US')} lines`, await exportMs, ' ms');
  figure('its file', statSync(file).size / 1e6, ' MB');
  figure('its check', await time(() => cli(box, 'verify', file, '--key', key)), ' ms');
  await task.finish();
}

export async function run(): Promise<void> {
  const steps = stepsOf(1000, 300);
  const loads: Record<string, [label: string, tasks: number, inFlight: number, Protocol]> = {
    one: ['1 writer', 1, 1, http('/step', steps)],
    many: ['8 tasks, 8 in flight each', 8, 8, http('/step', steps)],
    batches: ['8 tasks, /steps of 100', 8, 1, http('/steps', [steps.slice(0, 100)])],
  };
  heading(`Writers, with a checkpoint every ${SPAN_MS / 1000} s`);
  for (const [part, load] of Object.entries(loads))
    if (wants(part)) await onStage((stage) => writePath(stage, ...load));
  if (!wants('exports')) return;
  heading(`Checkpoints and exports on an old log of ${LINES.toLocaleString('en-US')} lines`);
  await onStage(oldLog);
}
