// What a worker pays for using the client, `boxlog step` and `boxlog hook`.
import { execFileSync } from 'node:child_process';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { Client } from '../../broker/worker/client.ts';
import { startBox } from '../../core/clients/testing/index.ts';
import { DIST } from '../../core/system/paths.ts';
import { GIB } from '../../shared/limits.ts';
import { bareNodeMs, heading, interleave, ROUNDS, ratio, time } from './measure.ts';

const STEPS = 2000;
const TEXT = 'Read "src/parser.ts"\n'.repeat(14);
/** Starting a process is quick and noisy, so it gets more rounds. */
const START_ROUNDS = 6 * ROUNDS;

/** A step as one would send it by hand: with no key, and so with no safe retry. */
function postByHand(socketPath: string, agent: Agent): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const sending = request({ socketPath, agent, method: 'POST', path: '/step' }, (response) => {
      let body = '';
      response.setEncoding('utf8').on('data', (part) => {
        body += part;
      });
      response.on('end', () => (response.statusCode === 200 ? resolve(JSON.parse(body)) : reject(new Error(body))));
    });
    sending.on('error', reject).end(JSON.stringify({ text: TEXT }));
  });
}

async function stepsPerSecond(inFlight: number, post: () => Promise<unknown>): Promise<number> {
  const writer = async () => {
    for (let sent = 0; sent < STEPS / inFlight; sent++) await post();
  };
  return (STEPS * 1000) / (await time(() => Promise.all(Array.from({ length: inFlight }, writer))));
}

async function rates(socket: string): Promise<void> {
  const client = new Client({ socket });
  const agent = new Agent({ keepAlive: true });
  for (const inFlight of [1, 8]) {
    const contenders = {
      client: () => stepsPerSecond(inFlight, () => client.step(TEXT)),
      http: () => stepsPerSecond(inFlight, () => postByHand(socket, agent)),
    };
    await interleave(contenders, 1);
    const rate = await interleave(contenders);
    ratio(`client, ${inFlight} in flight`, rate.client, '/s', 'node:http', rate.http, { atLeast: 0.8 });
  }
  agent.destroy();
}

async function commands(socket: string): Promise<void> {
  const boxlog = (args: string[], input = '') =>
    time(() =>
      execFileSync(process.execPath, [join(DIST, 'boxlog.cjs'), ...args], { env: { BOX_SOCKET: socket }, input }),
    );
  let calls = 0;
  const call = { hook_event_name: 'PreToolUse', tool_name: 'Bash', tool_input: { command: TEXT } };
  const ms = await interleave(
    {
      node: bareNodeMs,
      step: () => boxlog(['step', TEXT]),
      hook: () => boxlog(['hook'], JSON.stringify({ ...call, tool_use_id: `toolu_${calls++}` })),
    },
    START_ROUNDS,
  );
  ratio('boxlog step', ms.step, ' ms', 'node -e 0', ms.node, { atMost: 2.5 });
  ratio('boxlog hook', ms.hook, ' ms', 'node -e 0', ms.node, { atMost: 2.5 });
}

export async function run(): Promise<void> {
  heading("A worker's tools");
  const box = await startBox();
  try {
    const { socket } = await box.spawn({ quota: { totalBytes: GIB } });
    await rates(socket);
    await commands(socket);
  } finally {
    await box.close();
  }
}
