// What grows when the log is ten times as large. It needs about 7 GB of disk.

import { measureHistory } from './history.ts';
import { LargeBox } from './large-box.ts';
import { heading, interleave, ratio, residentMb } from './measure.ts';
import { wants } from './parts.ts';
import { onStage } from './peers.ts';

const FAR_LESS_THAN_TEN = { atMost: 3 };

export function run(): Promise<void> {
  heading('A log of ten million events (50,000 tasks)');
  return onStage(async (stage) => {
    const [large, huge] = [await LargeBox.create(stage, 5000), await LargeBox.create(stage, 50_000)];
    const compare = async (label: string, unit: string, measure: (box: LargeBox) => number | Promise<number>) => {
      const result = await interleave({ large: () => measure(large), huge: () => measure(huge) });
      ratio(label, result.huge, unit, 'at a million', result.large, FAR_LESS_THAN_TEN);
    };
    if (wants('boot')) await compare('Boot with the cache', ' ms', (box) => box.bootMs(true));
    await Promise.all([large.start(), huge.start()]);
    await compare('GET /api/tasks/<id>, 200 events', ' ms', (box) => box.readTaskMs());
    await compare("The core's memory", ' MB', ({ box }) => residentMb(box.pid as number));
    await measureHistory(huge);
  });
}
