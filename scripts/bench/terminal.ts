// How much later a typed key shows in a task's terminal than in the user's own, and how fast output gets through.
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startBox } from '../../core/clients/testing/index.ts';
import { spawnOnTerminal } from '../../core/sandbox/terminal/index.ts';
import { DIST } from '../../core/system/paths.ts';
import { figure, heading, percentile, ratio, time } from './measure.ts';

const KEYS = 500;
/** As between a fast typist's keys, every process has gone back to sleep by then. */
const PAUSE_MS = 10;
const LINES = 500_000;
/** Echoes each key itself, as an agent's interface does. */
const ECHO = ['sh', '-c', 'stty raw -echo; echo ready; exec cat'];
const FLOOD = ['sh', '-c', `echo ready; read _; seq ${LINES}; echo end; read _`];

async function onTerminal(argv: string[]) {
  const { child, streams, finish } = await spawnOnTerminal(argv, {
    ptmx: '/dev/ptmx',
    size: { columns: 100, rows: 30 },
  });
  const answer = async (keys: string, wanted: string) => {
    streams.stdin.write(keys);
    for (let seen = ''; !seen.includes(wanted); ) {
      seen = seen.slice(-wanted.length) + (streams.stdout.read() ?? '');
      if (!seen.includes(wanted)) await once(streams.stdout, 'readable');
    }
  };
  await answer('', 'ready');
  const close = async () => {
    child.kill('SIGTERM');
    await child.ended;
    finish();
  };
  return { took: (keys: string, wanted: string) => time(() => answer(keys, wanted)), close };
}

export async function run(): Promise<void> {
  heading("A task's terminal");
  const box = await startBox({ isolated: process.geteuid?.() === 0 });
  const boxlog = [process.execPath, join(DIST, 'boxlog.cjs'), '--home', box.home, 'run', '--'];
  try {
    const [outside, inside] = [await onTerminal(ECHO), await onTerminal([...boxlog, ...ECHO])];
    const [outsideMs, insideMs]: [number[], number[]] = [[], []];
    for (let key = 0; key < KEYS; key++, await sleep(PAUSE_MS)) {
      outsideMs.push(await outside.took('x', 'x'));
      insideMs.push(await inside.took('x', 'x'));
    }
    await Promise.all([outside.close(), inside.close()]);
    for (const [label, share] of Object.entries({ median: 0.5, '99th percentile': 0.99 })) {
      const laterMs = percentile(insideMs, share) - percentile(outsideMs, share);
      figure(`A key's echo comes later by (${label})`, laterMs, ' ms', { atMost: 5 });
    }
    const floodMs = async (argv: string[]) => {
      const terminal = await onTerminal(argv);
      return terminal.took('\r', 'end').finally(terminal.close);
    };
    ratio(`Showing ${LINES} lines`, await floodMs([...boxlog, ...FLOOD]), ' ms', 'outside', await floodMs(FLOOD));
  } finally {
    await box.close();
  }
}
