// How long the commands take that only ask the core, on a small box and on one of 5,000 tasks.
import { taskId } from './big-log.ts';
import { LargeBox } from './large-box.ts';
import { bareNodeMs, heading, interleave, ROUNDS, ratio } from './measure.ts';
import { onStage } from './peers.ts';
import { boxlogMs } from './programs.ts';

const EVENTS_OF_A_TASK = 30;
const TASK = taskId(3);
const QUICK = [['status'], ['show', TASK], ['log', '--tail', '20']];
const OTHERS = [
  ['tasks'],
  ['tasks', '--json'],
  ['show', 'last'],
  ['log', '--task', TASK],
  ['cost'],
  ['quota'],
  ['approvals'],
  ['head'],
  ['checkpoint'],
  ['whoami'],
  ['vault', 'list'],
  ['--help'],
  ['__complete', 'show', ''],
];

export function run(): Promise<void> {
  return onStage(async (stage) => {
    for (const tasks of [5, 5000]) {
      heading(`Commands on a box of ${tasks} tasks`);
      const large = await LargeBox.create(stage, tasks, EVENTS_OF_A_TASK);
      const { box } = large;
      await large.start();
      for (const args of [...QUICK, ...OTHERS]) {
        const isQuick = QUICK.includes(args);
        const contenders = { command: () => boxlogMs(box, args), node: bareNodeMs };
        const { command, node } = await interleave(contenders, isQuick ? 3 * ROUNDS : ROUNDS);
        const label = `boxlog ${args.join(' ').replace(TASK, 'ID')}`;
        ratio(label, command, ' ms', 'node -e 0', node, isQuick ? { atMost: 1.6 } : undefined);
      }
      await box.close();
    }
  });
}
