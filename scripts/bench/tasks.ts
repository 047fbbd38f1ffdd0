// What it costs to start a task, and to keep many alive.
import { setTimeout as sleep } from 'node:timers/promises';
import { startBox } from '../../core/clients/testing/index.ts';
import { Caller } from './caller.ts';
import { drive, http } from './load.ts';
import {
  bareNodeMs,
  figure,
  heading,
  interleave,
  median,
  privateMb,
  ROUNDS,
  ratio,
  residentMb,
  time,
} from './measure.ts';
import { onStage, writers } from './peers.ts';
import { stepsOf } from './text.ts';

/** Long enough for the core to have started another spare broker. */
const REST_MS = 400;
const LIVE_TASKS = 200;

export function run(): Promise<void> {
  heading('Tasks and brokers');
  return onStage(async (stage) => {
    const box = await stage.box();
    const admin = new Caller(`${box.home}/api.sock`);
    const [step] = stepsOf(1, 300);
    const pids: number[] = [];
    const firstStep = async (): Promise<void> => {
      const { socket, brokerPid } = await admin.post('/api/tasks', { title: 'bench' });
      await new Caller(socket).post('/step', step);
      pids.push(brokerPid);
    };
    const rested = (job: () => Promise<number>) => () => sleep(REST_MS).then(job);
    const start = await interleave({ task: rested(() => time(firstStep)), node: rested(bareNodeMs) }, 3 * ROUNDS);
    ratio('Create a task and log its first step', start.task, ' ms', 'node -e 0', start.node, { atMost: 0.5 });
    figure("An idle broker's private memory", median(pids.map(privateMb)), ' MB', { atMost: 12 });

    const burst = await time(async () => {
      while (pids.length < 3 * ROUNDS + 20) await firstStep();
    });
    ratio('The same, 20 in a row (no spare is ready)', burst / 20, ' ms', 'node -e 0', start.node);

    const kit = await interleave({
      box: async () => {
        const began = performance.now();
        const started = await startBox();
        const ms = performance.now() - began;
        await started.close();
        return ms;
      },
      node: bareNodeMs,
    });
    ratio('startBox is ready', kit.box, ' ms', 'node -e 0', kit.node, { atMost: 12 });

    await box.close();
    const full = await stage.box();
    // `drive` throws at the first refusal or closed connection.
    const sockets = await writers(full, LIVE_TASKS);
    const { perSecond } = await drive(sockets, http('/step', stepsOf(1000, 300)), 10_000);
    figure(`${LIVE_TASKS} live tasks, all writing, no error`, perSecond, '/s');
    const written = new Set((await full.events({ type: 'task.step' })).map(({ task }) => task));
    figure('  tasks served', written.size, '', { atLeast: LIVE_TASKS });
    figure("  the core's memory", residentMb(full.pid as number), ' MB');
  });
}
