// What it costs to start a task, and a core. For `srt`, see folders.ts.
import { startBox } from '../../core/clients/testing/index.ts';
import { Caller } from './caller.ts';
import { bareNodeMs, figure, heading, interleave, median, privateMb, ROUNDS, ratio, rested, time } from './measure.ts';
import { onStage, type Stage } from './peers.ts';
import { boxlogMs, programMs } from './programs.ts';
import { stepsOf } from './text.ts';

const IN_A_ROW = 20;

async function externalTasks(stage: Stage): Promise<void> {
  const box = await stage.box();
  const admin = new Caller(`${box.home}/api.sock`);
  const [step] = stepsOf(1, 300);
  const pids: number[] = [];
  const firstStep = async (): Promise<void> => {
    const { socket, brokerPid } = await admin.post('/api/tasks', { title: 'bench' });
    await new Caller(socket).post('/step', step);
    pids.push(brokerPid);
  };
  const one = await interleave({ task: rested(() => time(firstStep)), node: rested(bareNodeMs) }, 2 * ROUNDS);
  ratio('Create a task and log its first step', one.task, ' ms', 'node -e 0', one.node, { atMost: 0.5 });

  const eachInARow = (job: () => Promise<unknown>) =>
    rested(async () => {
      const began = performance.now();
      for (let n = 0; n < IN_A_ROW; n++) await job();
      return (performance.now() - began) / IN_A_ROW;
    });
  const row = await interleave({ task: eachInARow(firstStep), node: eachInARow(bareNodeMs) }, 3);
  ratio(`The same, ${IN_A_ROW} in a row, each`, row.task, ' ms', 'node -e 0', row.node, { atMost: 1.2 });
  figure("A broker's private memory just after that", median(pids.slice(-IN_A_ROW).map(privateMb)), ' MB');
  await box.close();
}

async function confinedRun(stage: Stage): Promise<void> {
  const [box, folder] = [await stage.box(), stage.folder()];
  const PATH = [process.env.BENCH_SRT_PATH, process.env.PATH].filter(Boolean).join(':');
  const run = () => boxlogMs(box, ['run', '--', 'true'], folder);
  const srt = () => programMs(['srt', 'true'], { PATH }, folder);
  figure("boxlog run -- true, a core's first", await rested(run)(), ' ms');
  const hasSrt = await srt().then(Boolean, () => false);
  const ms = await interleave({ run: rested(run), peer: rested(hasSrt ? srt : bareNodeMs) }, 2 * ROUNDS);
  if (hasSrt) ratio('boxlog run -- true', ms.run, ' ms', 'srt true', ms.peer, { atMost: 0.35 });
  else ratio('boxlog run -- true (srt is missing or fails)', ms.run, ' ms', 'node -e 0', ms.peer);
  await box.close();
}

async function coreStart(): Promise<void> {
  const { box, node } = await interleave({
    box: async () => {
      const began = performance.now();
      const started = await startBox();
      const ms = performance.now() - began;
      await started.close();
      return ms;
    },
    node: bareNodeMs,
  });
  ratio('startBox is ready', box, ' ms', 'node -e 0', node, { atMost: 12 });
}

export function run(): Promise<void> {
  heading('Tasks and brokers');
  return onStage(async (stage) => {
    await externalTasks(stage);
    await confinedRun(stage);
    await coreStart();
  });
}
