// What a worker pays for using the client, `boxlog step` and `boxlog hook`.
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { DIST } from '../../core/system/paths.ts';
import { bareNodeMs, heading, interleave, ROUNDS, ratio, time } from './measure.ts';
import { partsToRun } from './parts.ts';
import { onStage, type Stage, writers } from './peers.ts';

const TEXT = 'Read "src/parser.ts"\n'.repeat(14);
/** Starting a process is quick and noisy, so it gets more rounds. */
const START_ROUNDS = 6 * ROUNDS;
const LINES = 7000;
const PROCESSES = 8;
const ROUND_MS = 1000;
/** Sixteen processes compile their code, on the same cores that serve. */
const WARM_MS = 12_000;

async function besideRedis(stage: Stage): Promise<void> {
  const redis = await stage.redis();
  if (!redis) return;
  const start = (library: string, socket: string) =>
    fork(join(import.meta.dirname, 'client-writer.ts'), [library, socket]);
  const brokers = await writers(await stage.box(), PROCESSES);
  const [ours, theirs] = [brokers.map((socket) => start('boxlog', socket)), brokers.map(() => start('redis', redis))];
  const rate =
    (children: typeof ours, inFlight: number, ms = ROUND_MS) =>
    async () => {
      const rates = await Promise.all(children.map((child) => child.send({ inFlight, ms }) && once(child, 'message')));
      return (rates as [number][]).reduce((sum, [perSecond]) => sum + perSecond, 0);
    };
  try {
    await Promise.all([...ours, ...theirs].map((child) => once(child, 'message')));
    await interleave({ ours: rate(ours, 8, WARM_MS), theirs: rate(theirs, 8, WARM_MS) }, 1);
    for (const [count, inFlight, target] of [
      [PROCESSES, 8, { atLeast: 0.8 }],
      [1, 1, undefined],
    ] as const) {
      const rates = await interleave({
        boxlog: rate(ours.slice(0, count), inFlight),
        redis: rate(theirs.slice(0, count), inFlight),
      });
      const label = `boxlog/client: ${count} with ${inFlight} in flight each`;
      ratio(label, rates.boxlog, '/s', 'the redis package', rates.redis, target);
    }
  } finally {
    for (const child of [...ours, ...theirs]) child.kill();
  }
}

async function commands(stage: Stage): Promise<void> {
  const [socket] = await writers(await stage.box(), 1);
  const boxlog = (args: string[], input = '') =>
    time(() =>
      execFileSync(process.execPath, [join(DIST, 'boxlog.cjs'), ...args], {
        env: { ...process.env, BOX_SOCKET: socket },
        input,
      }),
    );
  let calls = 0;
  const call = { hook_event_name: 'PreToolUse', tool_name: 'Bash', tool_input: { command: TEXT } };
  const ms = await interleave(
    {
      node: bareNodeMs,
      step: () => boxlog(['step', TEXT]),
      lines: () => boxlog(['step', '--lines'], TEXT.repeat(LINES / 14)),
      hook: () => boxlog(['hook'], JSON.stringify({ ...call, tool_use_id: `toolu_${calls++}` })),
    },
    START_ROUNDS,
  );
  ratio('boxlog step', ms.step, ' ms', 'node -e 0', ms.node, { atMost: 2.5 });
  ratio(`boxlog step --lines, ${LINES} lines`, ms.lines, ' ms', 'node -e 0', ms.node);
  ratio('boxlog hook', ms.hook, ' ms', 'node -e 0', ms.node, { atMost: 2.5 });
}

export async function run(): Promise<void> {
  heading("A worker's tools");
  for (const each of partsToRun({ redis: besideRedis, commands })) await onStage(each);
}
