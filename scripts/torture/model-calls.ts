// Confined tasks call a mock model while the core, their brokers and the tasks themselves are killed.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestBox, type TestTask, until } from '../../core/clients/testing/index.ts';
import { type MockModel, startMockModel } from '../../core/clients/testing/mock-model.ts';
import { Home } from '../../core/system/paths.ts';
import { GIB } from '../../shared/limits.ts';
import type { Trial } from './trials.ts';

const LONGEST_CALM_MS = 150;
const LONGEST_REPLY_MS = 60;
const FLOWING_MS = 60_000;
const USAGE = { input: 500, output: 50 };
/** What the service would bill for that: claude-sonnet-5 costs 2 and 10 dollars a million tokens. */
const CALL_CENTS = 0.15;
/** One task's cap, which it reaches in mid-run and which nobody raises. */
const CAP_CENTS = 6;

/** Four loops of requests that are each unlike any other. It cuts one in five short. */
const WORKER = `
  const loop = async () => {
    for (let n = 0; ; n++) {
      const content = process.env.BOX_TASK + ' ' + crypto.randomUUID() + ' word'.repeat(400);
      const body = { model: 'claude-sonnet-5', max_tokens: 50, stream: n % 3 > 0, messages: [{ role: 'user', content }] };
      await fetch(process.env.ANTHROPIC_BASE_URL + '/v1/messages', {
        method: 'POST',
        headers: { 'x-api-key': process.env.ANTHROPIC_API_KEY },
        body: JSON.stringify(body),
        signal: n % 5 === 4 ? AbortSignal.timeout(n % 40) : undefined,
      }).then((reply) => reply.text()).catch(() => new Promise((next) => setTimeout(next, 20)));
    }
  };
  for (let loops = 0; loops < 4; loops++) loop();`;

interface Line {
  type: string;
  task: string;
  key: string;
  sha256: string;
  cents: number;
  estimated?: true;
  worst: { cents: number };
}

/** Throws unless the log accounts for all that the service saw. It uses none of the product's code. */
function judge(log: string, model: MockModel, capped: string): string {
  const lines: Line[] = log
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const byKey = new Map<string, Line[]>();
  for (const line of lines) byKey.set(line.key, [...(line.key ? (byKey.get(line.key) ?? []) : []), line]);
  const calls = lines.filter(({ type }) => type === 'model.call');
  const unserved = new Map(calls.map((call) => [call.sha256, call]));
  const typesOf = ({ key }: Line): string => (byKey.get(key) ?? []).map(({ type }) => type).join(' ');

  for (const { bytes } of model.requests) {
    const hash = createHash('sha256').update(bytes).digest('hex');
    const call = unserved.get(hash);
    if (!call || !unserved.delete(hash)) throw new Error('the service saw a request that has no model.call of its own');
    if (typesOf(call) !== 'model.call model.result cost') throw new Error(`call ${call.key} has: ${typesOf(call)}`);
    const { cents = 0, estimated } = byKey.get(call.key)?.[2] ?? {};
    const isRight = estimated ? cents > 0 && cents <= call.worst.cents : cents === CALL_CENTS;
    if (!isRight) throw new Error(`call ${call.key} was charged ${cents} cents`);
  }
  // A crash may come between the line and the request. The box can't tell that from a lost reply, so it may charge.
  for (const call of unserved.values()) {
    if (!/^model.call model.result( cost)?$/.test(typesOf(call)))
      throw new Error(`call ${call.key} has: ${typesOf(call)}`);
  }
  const costs = lines.filter(({ type }) => type === 'cost');
  const spent = costs.filter(({ task }) => task === capped).reduce((sum, { cents }) => sum + cents, 0);
  if (spent >= CAP_CENTS + (calls[0]?.worst.cents ?? 0))
    throw new Error(`a cap of ${CAP_CENTS} cents let ${spent} through`);
  const estimates = costs.filter(({ estimated }) => estimated).length;
  return `${model.requests.length} requests each logged and charged once, ${estimates} charges estimated; a cap of ${CAP_CENTS} cents held at ${spent.toFixed(2)}`;
}

export async function modelCalls({ folder, rounds, random, signal }: Trial): Promise<string> {
  const model = await startMockModel();
  model.script = () => ({ say: Array(50).fill('word'), usage: USAGE, until: sleep(random(LONGEST_REPLY_MS)) });
  const box = new TestBox({ home: folder, isolated: true, vault: model.vault });
  const spawn = (modelBudgetCents: number): Promise<TestTask> =>
    box.spawn({
      command: ['node', '-e', WORKER],
      upstreams: ['anthropic'],
      modelBudgetCents,
      quota: { totalBytes: GIB },
    });
  const flowing = ({ id }: TestTask, from = model.requests.length) =>
    until(
      'more calls',
      () => model.requests.slice(from).some(({ bytes }) => Buffer.from(bytes).includes(id)),
      FLOWING_MS,
    );
  try {
    await box.start();
    const capped = await spawn(CAP_CENTS);
    let free = await spawn(1e9);
    for (let round = 0; round < rounds; round++) {
      await flowing(free);
      await sleep(random(LONGEST_CALM_MS), undefined, { signal });
      if (round % 4 === 1) {
        for (const task of [free, capped]) {
          process.kill(await until('a broker', async () => (await task.now()).brokerPid), 'SIGKILL');
        }
      } else if (round % 4 === 3) {
        await free.finish({ ok: false });
        free = await spawn(1e9);
      } else {
        await (round % 8 === 6 ? box.stop() : box.crash());
        await box.start();
      }
    }
    await box.stop();
    return judge(readFileSync(new Home(folder).log, 'utf8'), model, capped.id);
  } finally {
    await box.crash();
    model.close();
  }
}
