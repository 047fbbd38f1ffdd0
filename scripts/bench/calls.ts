// A free tool call beside a step, early and late in a task's life.
import { Caller } from './caller.ts';
import { heading, interleave, ratio, time, typical } from './measure.ts';
import { onStage, writers } from './peers.ts';
import { stepsOf } from './text.ts';

const SAMPLES = 200;
const LATE_CALL = 10_000;

export function run(): Promise<void> {
  heading('Tool calls');
  return onStage(async (stage) => {
    const box = await stage.box({ apps: ['example'] });
    const [step] = stepsOf(1, 300);
    let keys = 0;
    const newTask = async (): Promise<Caller> =>
      new Caller((await writers(box, 1, { tools: ['example.spend'] }))[0] as string);
    const call = (task: Caller) => () =>
      task.post('/call', { tool: 'example.spend', input: { cents: 0, on: step?.text }, key: `k${keys++}` });
    const eachMs = (job: () => Promise<unknown>, count = SAMPLES) => typical(count, () => time(job));

    const old = await newTask();
    await eachMs(call(old), LATE_CALL);
    await eachMs(() => old.post('/step', step), LATE_CALL);
    const warm = await interleave({
      call: () => eachMs(call(old)),
      step: () => eachMs(() => old.post('/step', step)),
    });
    ratio('A free call', warm.call, ' ms', 'a step', warm.step, { atMost: 2.5 });

    const age = await interleave({
      late: () => eachMs(call(old)),
      async early() {
        const young = await newTask();
        await new Promise((resolve) => setTimeout(resolve, 300));
        return eachMs(call(young), 20);
      },
    });
    ratio("A task's 10,000th call", age.late, ' ms', 'its 10th', age.early, { atMost: 1.1 });
  });
}
