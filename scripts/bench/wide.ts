// Inputs that the hot path was not tuned for.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Caller } from './caller.ts';
import { drive, http, type Protocol, redis, stream, times } from './load.ts';
import { heading, interleave, ratio, time } from './measure.ts';
import { partsToRun } from './parts.ts';
import { onStage, type Stage, writers } from './peers.ts';
import { seeded, stepsOf, textOf, vaultOf } from './text.ts';

const ROUND_MS = 1000;
const WARM_MS = 2000;

const SIZE_APP = `export default { name: 'bench', tools: [{ name: 'bench.size', description: '', run: ({ blob }) => blob.length }] };`;

const rate = (sockets: string[], protocol: Protocol) => async () =>
  (await drive(sockets, protocol, ROUND_MS)).perSecond;

async function warmed(sockets: string[], protocol: Protocol): Promise<() => Promise<number>> {
  await drive(sockets, protocol, WARM_MS);
  return rate(sockets, protocol);
}

async function texts(stage: Stage): Promise<void> {
  const [brokers, baseline, peer] = [await writers(await stage.box(), 8), await stage.baseline(), await stage.redis()];
  const cases = { '60 KB steps, 8 tasks': stepsOf(16, 60_000), 'Non-ASCII steps, 8 tasks': stepsOf(1000, 300, true) };
  for (const [label, steps] of Object.entries(cases)) {
    const rates = await interleave({
      boxlog: await warmed(brokers, http('/step', steps)),
      stream: await warmed(brokers, stream(steps)),
      baseline: await warmed(times(8, [baseline]), http('/step', steps)),
      redis: peer ? rate(times(8, [peer]), redis(steps.map((step) => [step]))) : () => 0,
    });
    ratio(label, rates.boxlog, '/s', 'the baseline', rates.baseline);
    if (peer) ratio(label, rates.boxlog, '/s', 'Redis', rates.redis);
    ratio('The same on streams', rates.stream, '/s', '/step', rates.boxlog);
  }
}

async function secrets(stage: Stage): Promise<void> {
  // In batches, where scrubbing is the largest share of the work.
  const steps = stepsOf(1000, 300);
  const batches = http(
    '/steps',
    Array.from({ length: 10 }, (_, n) => steps.slice(n * 100, (n + 1) * 100)),
  );
  const withSecrets = async (count: number) =>
    warmed(await writers(await stage.box({ vault: vaultOf(count) }), 2), batches);
  const rates = await interleave({ one: await withSecrets(1), many: await withSecrets(500) });
  ratio('Time for a batch of 100, with 500 secrets', 1000 / rates.many, ' ms', 'with 1', 1000 / rates.one, {
    atMost: 2,
  });
}

async function largeInput(stage: Stage): Promise<void> {
  const app = join(stage.folder(), 'app.mjs');
  writeFileSync(app, SIZE_APP, { mode: 0o600 });
  const [socket] = await writers(await stage.box({ apps: [app] }), 1, { tools: ['bench.size'] });
  const [task, baseline] = [new Caller(socket as string), new Caller(await stage.baseline())];
  const blob = JSON.stringify(textOf(8e6, seeded(8)));
  let keys = 0;
  const timed = (caller: Caller, path: string, body: () => string) => () => {
    const bytes = Buffer.from(body());
    return time(() => caller.send('POST', path, bytes));
  };
  const ms = await interleave({
    call: timed(task, '/call', () => `{"tool":"bench.size","key":"k${keys++}","input":{"blob":${blob}}}`),
    baseline: timed(baseline, '/step', () => `{"text":${blob}}`),
  });
  ratio('A tool call with an 8 MB input', ms.call, ' ms', 'the baseline', ms.baseline);
}

export async function run(): Promise<void> {
  heading('Other inputs');
  for (const each of partsToRun({ texts, secrets, input: largeInput })) await onStage(each);
}
