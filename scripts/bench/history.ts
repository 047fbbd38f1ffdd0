// Searches, time ranges, cost reports and archives on a long log, and a boot with very many ended tasks.

import { execFile } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { GIB } from '../../shared/limits.ts';
import { DAY_MS } from '../../shared/when.ts';
import { archiveSizes, QUARTER } from './archive-sizes.ts';
import { LINES, START_MS } from './big-log.ts';
import { Caller } from './caller.ts';
import { LargeBox } from './large-box.ts';
import { figure, heading, interleave, percentile, ratio, residentMb, time } from './measure.ts';
import { wants } from './parts.ts';
import { onStage, type Stage } from './peers.ts';
import { command } from './programs.ts';

/** Each is written once, near the log's end. The searches for them are of different lengths and alphabets. */
const RARE = ['xylophone', 'needle', 'invoice 88213 was paid twice', 'Переполнение'];
const MANY_TASKS = Math.min(100_000, LINES / 10);
const FLAT = { atMost: 1.25 };

/** The processor time that a process has used. The kernel counts it in hundredths of a second. */
function processorMs(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11) ?? [];
  return (Number(user) + Number(system)) * 10;
}

/** The milliseconds of each step that one writer gets through while `job` runs. */
async function stepsDuring(writer: Caller, job: () => Promise<unknown>): Promise<number[]> {
  const samples: number[] = [];
  let isDone = false;
  const done = job().finally(() => {
    isDone = true;
  });
  while (!isDone) samples.push(await time(() => writer.post('/step', { text: 'busy' })));
  await done;
  return samples;
}

async function searches({ box, admin, log }: LargeBox, writer: Caller): Promise<void> {
  for (const text of RARE) await writer.post('/step', { text: text.toUpperCase() });
  const pathOf = (text: string): string => `/api/log?q=${encodeURIComponent(text)}`;
  for (const text of RARE) {
    const ms = await interleave({
      api: () => time(() => admin.send('GET', pathOf(text))),
      cli: command(box, 'log', '--grep', text),
      grep: () =>
        time(() => promisify(execFile)('grep', ['-iF', text, log], { env: { ...process.env, LC_ALL: 'C.UTF-8' } })),
    });
    ratio(`Search for "${text}"`, ms.api, ' ms', 'grep -iF', ms.grep, { atMost: 1 });
    ratio('  with boxlog log --grep', ms.cli, ' ms', 'grep -iF', ms.grep);
  }
  const calm = await stepsDuring(writer, () => sleep(1000));
  const beside = await stepsDuring(writer, async () => {
    for (const text of RARE) await admin.send('GET', pathOf(text));
  });
  ratio("A step's p99 beside searches", percentile(beside, 0.99), ' ms', 'alone', percentile(calm, 0.99));
  figure('The slowest of those steps', percentile(beside, 1), ' ms', { atMost: 50 });

  // Every line has this as a field's name and none in its text, so each is parsed: the slowest search that there is.
  const slow = request({ socketPath: join(box.home, 'api.sock'), path: pathOf('seq') }).on('error', () => {});
  slow.end();
  await sleep(300);
  slow.destroy();
  const before = processorMs(box.pid as number);
  await sleep(2000);
  figure('Processor time after its client has left', processorMs(box.pid as number) - before, ' ms', { atMost: 500 });
}

async function reports({ box, events }: LargeBox): Promise<void> {
  // The log has an event a second.
  const at = (ms: number): string => new Date(START_MS + ms).toISOString();
  const middle = events * 500;
  const month = ['--since', at(Math.max(DAY_MS / 2, events * 1000 - 30 * DAY_MS))];
  const asked = {
    'Ten minutes of the log': ['log', '--since', at(middle), '--until', at(middle + 600_000)],
    "A month's cost, by day": ['cost', ...month],
    "A month's cost, by task": ['cost', '--by', 'task', ...month],
  };
  for (const [label, args] of Object.entries(asked)) {
    const ms = await interleave({ asked: command(box, ...args), status: command(box, 'status') });
    ratio(label, ms.asked, ' ms', 'boxlog status', ms.status, { atMost: 3 });
  }
}

async function archiving(large: LargeBox, writer: Caller): Promise<void> {
  const { admin } = large;
  let archive = { bytes: 0, packedBytes: 0 };
  let steps: number[] = [];
  const ms = await time(async () => {
    steps = await stepsDuring(writer, async () => {
      ({ archive } = await admin.post('/api/archive', {}));
    });
  });
  figure('Archiving, beside a writer', archive.bytes / 1000 / ms, ' MB/s');
  figure("That writer's p99", percentile(steps, 0.99), ' ms');
  figure('Its slowest step', percentile(steps, 1), ' ms');
  ratio('The archive', archive.packedBytes / 1e6, ' MB', 'its lines', archive.bytes / 1e6, QUARTER);
  figure('An archived task of 200 events', await large.readTaskMs(), ' ms');
  figure('A search of the archive', await time(() => admin.send('GET', `/api/log?q=${RARE[0]}`)), ' ms');
}

/** On a box whose core is running. It is left with its log archived. */
export async function measureHistory(large: LargeBox): Promise<void> {
  const { seq } = (await large.box.api('GET', '/api/status')).json.log;
  heading(`Looking back over ${seq.toLocaleString('en-US')} events (${Math.round(statSync(large.log).size / 1e6)} MB)`);
  const task = await large.box.spawn({ quota: { totalBytes: 10 * GIB } });
  const writer = new Caller(task.socket);
  if (wants('reports')) await reports(large);
  if (wants('searches')) await searches(large, writer);
  if (wants('archive')) await archiving(large, writer);
  await task.finish();
}

async function manyTasks(stage: Stage, few: LargeBox): Promise<void> {
  const [more, fewer] = [MANY_TASKS, LINES / 200].map((count) => count.toLocaleString('en-US'));
  heading(`${more} ended tasks, beside ${fewer} with as many events`);
  const many = await LargeBox.create(stage, MANY_TASKS, LINES / MANY_TASKS);
  const boot = await interleave({ few: () => few.bootMs(true), many: () => many.bootMs(true) });
  ratio('Boot with the cache', boot.many, ' ms', 'with the fewer', boot.few, FLAT);
  await Promise.all([few.start(), many.start()]);
  const memory = ({ box }: LargeBox): number => residentMb(box.pid as number);
  ratio("The core's memory", memory(many), ' MB', 'with the fewer', memory(few), FLAT);
  const status = await interleave({ few: command(few.box, 'status'), many: command(many.box, 'status') });
  ratio('boxlog status', status.many, ' ms', 'with the fewer', status.few, FLAT);
  await many.box.stop();
}

export function run(): Promise<void> {
  return onStage(async (stage) => {
    if (wants('sizes')) await archiveSizes(stage);
    if (!['boot', 'reports', 'searches', 'archive'].some(wants)) return;
    const large = await LargeBox.create(stage, LINES / 200);
    await (wants('boot') ? manyTasks(stage, large) : large.start());
    await measureHistory(large);
  });
}
