// What checkpoints cost writers, and how the tree and an export grow. BENCH_LINES sets the size of the old log.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestBox } from '../../core/clients/testing/index.ts';
import { LINES, taskId, writeBigLog } from './big-log.ts';
import { drive, http, type Protocol, times } from './load.ts';
import { figure, heading, interleave, peakMb, percentile, ratio, residentMb, time } from './measure.ts';
import { onStage, type Stage, writers } from './peers.ts';
import { stepsOf } from './text.ts';

const TASK_LINES = 200;
const LARGE_TASK_LINES = Math.min(90_000, LINES / 2);
const ROUND_MS = 1500;

async function ask(box: TestBox, path: string): Promise<void> {
  const { status, text } = await box.api('GET', path);
  if (status !== 200) throw new Error(text);
}

async function command(box: TestBox, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await box.cli(args);
  if (code !== 0) throw new Error(stdout + stderr);
  return stdout;
}

/** The same writers with and without frequent checkpoints, which make the tree keep up with all that they write. */
async function writePath(stage: Stage): Promise<void> {
  const box = await stage.box();
  const brokers = await writers(box, 8);
  const steps = stepsOf(1000, 300);
  const loads: [string, string[], Protocol][] = [
    ['1 writer', brokers.slice(0, 1), http('/step', steps)],
    ['8 tasks, 8 in flight each', times(8, brokers), http('/step', steps)],
    ['8 tasks, /steps of 100', brokers, http('/steps', [steps.slice(0, 100)])],
  ];
  for (const [label, sockets, protocol] of loads) {
    await drive(sockets, protocol, 3 * ROUND_MS);
    const rate = (isSigning: boolean) => async (): Promise<number> => {
      await ask(box, '/api/checkpoint');
      const signing = isSigning && sleep(ROUND_MS / 2).then(() => ask(box, '/api/checkpoint'));
      const started = performance.now();
      const { latencies } = await drive(sockets, protocol, ROUND_MS);
      // What is still to be hashed counts against the round.
      if (isSigning) await Promise.all([signing, ask(box, '/api/checkpoint')]);
      return (1000 * latencies.length) / (performance.now() - started);
    };
    const rates = await interleave({ signing: rate(true), plain: rate(false) });
    ratio(`${label}, signed`, rates.signing, ' requests/s', 'unsigned', rates.plain, { atLeast: 0.95 });
  }
  await box.close();
}

async function boxWithLog(stage: Stage, lines: number, firstTaskLines = TASK_LINES): Promise<TestBox> {
  const home = stage.folder();
  const tasks = 1 + Math.floor((lines - firstTaskLines) / TASK_LINES);
  writeBigLog(join(home, 'log.jsonl'), tasks, (n) => (n === 0 ? firstTaskLines : TASK_LINES));
  return stage.box({ home });
}

async function oldLog(stage: Stage): Promise<void> {
  const small = await boxWithLog(stage, 10_000);
  const box = await boxWithLog(stage, LINES, LARGE_TASK_LINES);
  const pid = box.pid as number;
  const [sockets, step] = [await writers(box, 1), http('/step', stepsOf(100, 300))];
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

  const [file, key] = [join(stage.folder(), 'task.json'), (await command(box, 'checkpoint', '--key')).trim()];
  const large = time(() => command(box, 'export', taskId(0), file));
  ratio("a writer's p99 during a large export", await slowest(), ' ms', 'before', before);
  figure(`export of a task of ${LARGE_TASK_LINES.toLocaleString('en-US')} lines`, await large, ' ms');
  figure('its file', statSync(file).size / 1e6, ' MB');
  figure('its check', await time(() => command(box, 'verify', file, '--key', key)), ' ms');
}

export async function run(): Promise<void> {
  heading('Writers, with a checkpoint every 750 ms');
  await onStage(writePath);
  heading(`Checkpoints and exports on an old log of ${LINES.toLocaleString('en-US')} lines`);
  await onStage(oldLog);
}
