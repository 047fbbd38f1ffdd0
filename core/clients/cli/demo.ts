import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join, relative } from 'node:path';
import { DIST } from '../../system/paths.ts';
import { TestBox, type TestTask } from '../testing/index.ts';
import { accepted } from '../testing/request.ts';
import { printApproval } from './approval-text.ts';
import { printQuotas, quotaRows } from './commands/quota.ts';
import { keepBusy } from './demo/busy.ts';
import { freePort } from './demo/free-port.ts';
import { leak, SPEND, SPENDER } from './demo/scenes.ts';
import { silentAgent, startDemoModel } from './demo/silent-agent.ts';
import { columns, eventLine, print } from './output.ts';

const FLOOD_STEP_CHARS = 1000;
const SCENE_MS = 60_000;

async function printScene(heading: string, task: TestTask): Promise<void> {
  print('', heading);
  const events = (await task.events()).slice(2);
  const flood = events.filter((event) => event.type === 'task.step' && event.text.length > FLOOD_STEP_CHARS);
  for (const event of events) {
    if (!flood.includes(event)) print(eventLine(event, columns()));
    else if (event === flood[0]) print(`${' '.repeat(8)}… ${flood.length} large steps …`);
  }
}

/** Plays a script, and leaves its task live so that it shows in the quota table. */
async function play(box: TestBox, title: string, script: string[], spec = {}): Promise<TestTask> {
  const task = await box.fake([...script, 'sleep 3600'], { title, ...spec });
  await task.waitForEvent((event) => (event as { data?: { n: number } }).data?.n === script.length, SCENE_MS);
  return task;
}

async function tour(box: TestBox, secret: string): Promise<void> {
  print(`A core is running in a throw-away home. Its vault holds DEMO_API_KEY=${secret}`);
  const work = ['say Reading the bug report', 'write fix.txt patched', 'cost 1.8 a model call', 'say Fixed it'];
  await printScene('1. A task at work', await play(box, 'Works', work));
  const leaking = await leak(box, secret, 'Leaks a secret');
  await leaking.waitForState('done', SCENE_MS);
  await printScene('2. A task that leaks the key, plainly and in base64', leaking);
  await printScene('3. A task that sends a step over 64 KB (413)', await play(box, 'Sends too much', ['big 70000']));
  await printScene('4. A task that floods until its 20 MB are used (429)', await play(box, 'Floods', ['flood']));

  const spending = play(box, 'Spends', [SPEND], SPENDER);
  print('', '5. A task that wants to spend past its budget');
  printApproval(await box.waitForApproval(SCENE_MS));
  await box.approve();
  await printScene('   The demo approves it', await spending);

  const silent = await silentAgent(box);
  print('', '6. An agent that logs nothing itself, and calls its model until the cap is spent');
  printApproval(await box.waitForApproval(SCENE_MS));
  await box.deny();
  await silent.ended(SCENE_MS);
  await printScene('   The demo denies it more', silent);

  print('', '$ boxlog quota');
  printQuotas(quotaRows(accepted(await box.api('GET', '/api/tasks'))));
  print('', '$ boxlog verify');
  const { code, stdout, stderr } = await box.cli(['verify']);
  print(...stdout.trimEnd().split('\n'));
  if (code !== 0) throw new Error(`The demo's log did not verify. ${stderr}`);
}

/** From a checkout there is no `boxlog` on the PATH yet. */
function boxlogCommand(): string {
  return process.argv[1]?.endsWith('.cjs') ? `node ${relative('.', join(DIST, 'boxlog.cjs'))}` : 'boxlog';
}

export async function runDemo(open: boolean): Promise<void> {
  const secret = `sk-demo-${randomBytes(12).toString('hex')}`;
  const env = { BOX_PORT: open ? String(await freePort()) : '0' };
  const interrupted = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());
  const stopped = once(interrupted.signal, 'abort');
  const model = await startDemoModel();
  const box = new TestBox({ vault: { ...model.vault, DEMO_API_KEY: secret }, apps: ['example'], env });
  try {
    await box.start();
    if (open) {
      const { url } = accepted(await box.api('POST', '/api/links'));
      print('Open this link, which works once. Ctrl-C ends the demo and removes its box.', '', url);
      print('', `For another link: ${boxlogCommand()} open --home ${box.home}`);
      await keepBusy(box, secret, interrupted.signal);
    } else {
      await Promise.race([tour(box, secret), stopped]);
      if (interrupted.signal.aborted) return;
      print('', 'Now run a program of your own:', `  sudo ${boxlogCommand()} run -- sh -c 'boxlog step "hello"'`);
    }
  } finally {
    await box.close();
    model.close();
    // The tour's waits would keep the process alive.
    if (!open && interrupted.signal.aborted) process.exit(130);
  }
}
