// Many live tasks at once. Each has a broker, so the usual 1,000 take about 10 GB of memory.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from '../../shared/events.ts';
import { Caller } from './caller.ts';
import { drive, http } from './load.ts';
import { bareNodeMs, figure, heading, interleave, median, privateMb, ratio, residentMb, time } from './measure.ts';
import { onStage, writers } from './peers.ts';
import { stepsOf } from './text.ts';

const TASKS = Number(process.env.BENCH_TASKS ?? 1000);
/** V8 gives back what a start left behind after eight quiet seconds. */
const IDLE_MS = 10_000;
const WRITE_MS = 10_000;

export function run(): Promise<void> {
  heading(`${TASKS} live tasks`);
  return onStage(async (stage) => {
    const box = await stage.box();
    const admin = new Caller(`${box.home}/api.sock`);
    const { node } = await interleave({ node: bareNodeMs });
    let sockets: string[] = [];
    const startMs = await time(async () => {
      sockets = await writers(box, TASKS);
    });
    ratio('Starting them all at once, each', startMs / TASKS, ' ms', 'node -e 0', node);

    await sleep(IDLE_MS);
    const tasks: Task[] = (await box.api('GET', '/api/tasks')).json;
    const megabytes = tasks.map(({ brokerPid }) => privateMb(brokerPid as number));
    figure("An idle broker's private memory", median(megabytes), ' MB', { atMost: 10 });
    figure('  the largest', Math.max(...megabytes), ' MB', { atMost: 10 });

    // `drive` throws at the first refusal or closed connection.
    const { perSecond } = await drive(sockets, http('/step', stepsOf(1000, 300)), WRITE_MS);
    figure('All writing from cold, with no error', perSecond, '/s');
    const written = new Set((await box.events({ type: 'task.step' })).map(({ task }) => task));
    figure('  tasks served', written.size, '', { atLeast: TASKS });
    figure("  the core's memory", residentMb(box.pid as number), ' MB');
    figure('GET /api/status', await time(() => admin.send('GET', '/api/status')), ' ms');
    figure('Stopping the core', await time(() => box.stop()), ' ms');
  });
}
