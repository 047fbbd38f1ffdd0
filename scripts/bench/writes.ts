// Durable events a second, beside the one-process baseline, Redis Streams and an earlier release.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { drive, http, type Protocol, redis, stream, times } from './load.ts';
import { figure, heading, interleave, ratio } from './measure.ts';
import { partsToRun } from './parts.ts';
import { onStage, type Stage, writers } from './peers.ts';
import { stepsOf } from './text.ts';

const ROUND_MS = 800;
/** Each of the eight brokers compiles its own code, on the same cores that serve. */
const WARM_MS = 6000;
const FIRST_SECOND_MS = 1000;
const TASKS = 8;
const BATCH = 100;

const STEPS = stepsOf(1000, 300);
const [STEP, STREAM, ADD] = [http('/step', STEPS), stream(STEPS), redis(STEPS.map((step) => [step]))];

const LOADS = [
  { label: '1 writer', tasks: 1, inFlight: 1, overBaseline: 0.85, overRedis: 0.6 },
  { label: '8 tasks, 1 in flight each', tasks: TASKS, inFlight: 1, overBaseline: 2, overRedis: 0.45 },
  { label: '8 tasks, 8 in flight each', tasks: TASKS, inFlight: 8, overBaseline: 11, overRedis: 0.7 },
];

/** A contender for `interleave`. A peer that is not installed has no sockets, and a rate of 0. */
const rate =
  (sockets: (string | undefined)[], protocol: Protocol, inFlight = 1, ms = ROUND_MS) =>
  async (): Promise<number> =>
    sockets[0] === undefined ? 0 : (await drive(sockets as string[], protocol, ms, inFlight)).perSecond;

async function warmBaseline(stage: Stage): Promise<string> {
  const baseline = await stage.baseline();
  await drive(times(TASKS, [baseline]), STEP, WARM_MS / 3);
  return baseline;
}

async function streams(stage: Stage): Promise<void> {
  const [brokers, peer] = [await writers(await stage.box(), TASKS), await stage.redis()];
  await drive(brokers, STREAM, WARM_MS, 8);
  await drive(brokers, STREAM, WARM_MS);
  const baseline = await warmBaseline(stage);
  for (const { label, tasks, inFlight, overBaseline, overRedis } of LOADS) {
    const rates = await interleave({
      boxlog: rate(brokers.slice(0, tasks), STREAM, inFlight),
      baseline: rate(Array(tasks * inFlight).fill(baseline), STEP),
      redis: rate(Array(tasks * inFlight).fill(peer), ADD),
      pipelined: rate(inFlight > 1 ? Array(tasks).fill(peer) : [], ADD, inFlight),
    });
    const beside = ratio.bind(null, `Stream, ${label}`, rates.boxlog, '/s');
    beside('the baseline', rates.baseline, { atLeast: overBaseline });
    if (rates.redis) beside('Redis', rates.redis, { atLeast: overRedis });
    if (rates.pipelined) beside('Redis pipelined', rates.pipelined);
  }
}

/** Beside the build in the folder BENCH_RELEASE if that is set, and else beside the baseline. */
async function requests(stage: Stage): Promise<void> {
  const release = process.env.BENCH_RELEASE;
  const warmBrokers = async (start?: Parameters<Stage['box']>[1]) => {
    const brokers = await writers(await stage.box({}, start), TASKS);
    await drive(times(4, brokers), STEP, 2 * WARM_MS);
    await drive(brokers, STEP, WARM_MS);
    return brokers;
  };
  const ours = await warmBrokers();
  const theirs = release
    ? await warmBrokers((await import(resolve(release, 'dist/lib/testing.js'))).startBox)
    : times(TASKS, [await warmBaseline(stage)]);
  for (const { label, tasks, inFlight } of LOADS) {
    const rates = await interleave({
      ours: rate(times(inFlight, ours.slice(0, tasks)), STEP),
      theirs: rate(times(inFlight, theirs.slice(0, tasks)), STEP),
    });
    if (release) ratio(`/step, ${label}`, rates.ours, '/s', 'the release', rates.theirs, { atLeast: 1 });
    else ratio(`/step, ${label}`, rates.ours, '/s', 'the baseline', rates.theirs);
  }
}

async function batches(stage: Stage): Promise<void> {
  const all = Array.from({ length: STEPS.length / BATCH }, (_, n) => STEPS.slice(n * BATCH, (n + 1) * BATCH));
  const [brokers, peer] = [await writers(await stage.box(), TASKS), await stage.redis()];
  await drive(brokers, http('/steps', all), WARM_MS);
  const rates = await interleave({
    boxlog: rate(brokers, http('/steps', all)),
    redis: rate(Array(TASKS).fill(peer), redis(all)),
  });
  const label = `8 tasks, /steps of ${BATCH}`;
  if (!peer) return figure(label, BATCH * rates.boxlog, '/s');
  ratio(label, BATCH * rates.boxlog, '/s', `Redis pipelined by ${BATCH}`, BATCH * rates.redis, { atLeast: 0.7 });
}

async function firstSecond(stage: Stage): Promise<void> {
  const [box, baseline] = [await stage.box(), await warmBaseline(stage)];
  const cold = (protocol: Protocol) => async () => {
    const tasks = await Promise.all(Array.from({ length: TASKS }, () => box.spawn()));
    const sockets = tasks.map(({ socket }) => socket);
    const perSecond = await rate(sockets, protocol, 1, FIRST_SECOND_MS)();
    await Promise.all(tasks.map((task) => task.finish()));
    // The core starts new spare brokers, which must not slow the next contender.
    await sleep(FIRST_SECOND_MS / 2);
    return perSecond;
  };
  const rates = await interleave({
    baseline: rate(times(TASKS, [baseline]), STEP),
    stream: cold(STREAM),
    step: cold(STEP),
  });
  const label = "8 brokers' first second";
  ratio(`${label}, streams`, rates.stream, '/s', 'the baseline', rates.baseline, { atLeast: 1 });
  ratio(`${label}, /step`, rates.step, '/s', 'the baseline', rates.baseline, { atLeast: 1 });
}

export async function run(): Promise<void> {
  heading('Steps of about 300 bytes, with 20 secrets in the vault');
  const parts = { stream: streams, step: requests, steps: batches, cold: firstSecond };
  for (const each of partsToRun(parts)) await onStage(each);
}
