// How much later a typed key shows in a task's terminal than in the user's own, how fast output gets through, and
// what a lasting home costs.
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { spawnOnTerminal } from '../../core/sandbox/terminal/index.ts';
import { DIST } from '../../core/system/paths.ts';
import { figure, heading, interleave, percentile, ratio, time } from './measure.ts';

const KEYS = 500;
/** As between a fast typist's keys, every process has gone back to sleep by then. */
const PAUSE_MS = 10;
const LINES = 500_000;
const [HOME_FILES, HOME_FILE_BYTES] = [2000, 50_000];
const WAIT_MS = 60_000;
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

/** A home is copied at each start, so its size shows in how long a task takes. */
async function homes(box: TestBox): Promise<void> {
  const taskMs = (script: string, home?: string) =>
    time(async () => (await box.spawn({ command: ['sh', '-ec', script], home })).waitForState('done', WAIT_MS));
  await taskMs(`cd; head -c ${HOME_FILES * HOME_FILE_BYTES} /dev/urandom | split -a 4 -b ${HOME_FILE_BYTES}`, 'used');
  const change = 'date > ~/changed';
  const ms = await interleave({
    none: () => taskMs(change),
    empty: () => taskMs(change, 'empty'),
    used: () => taskMs(change, 'used'),
  });
  ratio('A task with an empty lasting home', ms.empty, ' ms', 'none', ms.none);
  ratio(`With one of ${HOME_FILES} files and 100 MB`, ms.used, ' ms', 'none', ms.none);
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
    await homes(box);
  } finally {
    await box.close();
  }
}
