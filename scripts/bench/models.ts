// What metering adds to a model call, and what a huge call does to a neighbour.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { spawnModelTask } from '../../core/clients/testing/mock-model-task.ts';
import { Caller } from './caller.ts';
import { drive, http } from './load.ts';
import { figure, heading, interleave, median, percentile, ratio, residentMb, time, typical } from './measure.ts';
import { conversation, type Endpoint, firstByteMs, open } from './model-client.ts';
import { NO_QUOTA, onStage, writers } from './peers.ts';
import { stepsOf, vaultOf } from './text.ts';

const CALLS = 60;
const EVENTS = 200;
const ROUND_MS = 1500;

export function run(): Promise<void> {
  heading('Model calls');
  return onStage(async (stage) => {
    const model = await startMockModel();
    // Only without isolation is a task's proxy within this process's reach. The broker and the core do the same work.
    const box = await stage.box({ isolated: false, vault: { ...vaultOf(20), ...model.vault } });
    const newTask = async (): Promise<Endpoint> => {
      const { variables } = await spawnModelTask(box, { quota: NO_QUOTA, modelBudgetCents: 1e12 });
      const { ANTHROPIC_BASE_URL: url = '', ANTHROPIC_API_KEY: key = '' } = await variables();
      return { url, key };
    };
    const [direct, metered] = [{ url: model.url, key: model.key }, await newTask()];
    const neighbour = fork(join(import.meta.dirname, 'model-neighbour.ts'));
    try {
      const [{ url: itsModel }] = await once(neighbour, 'message');
      model.script = () => {
        model.requests.length = 0;
        return { say: 'Done' };
      };

      const before = residentMb(box.pid as number);
      figure("The box's first call, which loads the prices", await firstByteMs(metered, conversation(100, 1)()), ' ms');
      figure("The core's growth from that", residentMb(box.pid as number) - before, ' MB');

      // A call waits for the disk as a step does, so this much of each figure below is the machine's.
      const quiet = await writers(box, 1);
      const stepper = new Caller(quiet[0] as string);
      figure(
        'A step, for scale',
        await typical(CALLS, () => time(() => stepper.post('/step', { text: 'A step' }))),
        ' ms',
      );

      const shapes = [
        ['2 KB request', conversation(2000, 1)],
        ['200 KB, one new turn of 100', conversation(200_000, 100)],
        ['200 KB, all new', conversation(200_000, 1)],
      ] as const;
      for (const [name, next] of shapes) {
        await typical(CALLS, () => firstByteMs(metered, next()));
        const ms = await interleave({
          direct: () => typical(CALLS, () => firstByteMs(direct, next())),
          metered: () => typical(CALLS, () => firstByteMs(metered, next())),
        });
        figure(`First byte, added: ${name}`, ms.metered - ms.direct, ' ms', { atMost: 3 });
      }

      // The model sends an event only once the last has arrived, so one that was held back would end the run here.
      const eventMs = (to: Endpoint) => async () => {
        const answering = new Promise<NodeJS.WritableStream>((raw) => model.turns.push({ raw }));
        const opening = open(to, conversation(100, 1)());
        const stream = await answering;
        const event = 'data: {"type":"content_block_delta","index":0,"delta":{"text":"word"}}\n\n';
        stream.write(event);
        const reply = await opening;
        await once(reply, 'data');
        const samples: number[] = [];
        while (samples.length < EVENTS) {
          samples.push(
            await time(() => stream.write(event) && once(reply, 'data', { signal: AbortSignal.timeout(1000) })),
          );
        }
        stream.end();
        await once(reply, 'end');
        return median(samples);
      };
      const each = await interleave({ direct: eventMs(direct), metered: eventMs(metered) });
      figure('A streamed event, added', each.metered - each.direct, ' ms', { atMost: 1 });

      // The neighbour and its mock run in another process, so that their own work is not counted as the box's.
      await box.cli(['vault', 'set', 'ANTHROPIC_BASE_URL'], itsModel);
      const steps = http('/step', stepsOf(1000, 300));
      const p99 = (load: 'request' | 'reply', to: Endpoint) => async () => {
        neighbour.send({ load, to, ms: ROUND_MS });
        const [{ latencies }] = await Promise.all([drive(quiet, steps, ROUND_MS), once(neighbour, 'message')]);
        return percentile(latencies, 0.99);
      };
      for (const [load, name] of [
        ['request', '20 MB requests'],
        ['reply', '100,000-token replies'],
      ] as const) {
        const ms = await interleave({ direct: p99(load, { url: itsModel, key: '' }), metered: p99(load, metered) }, 3);
        ratio(`A quiet task's p99 beside ${name}`, ms.metered, ' ms', 'the same past the box', ms.direct, {
          atMost: 3,
        });
      }
    } finally {
      neighbour.kill();
      model.close();
    }
  });
}
