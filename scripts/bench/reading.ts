// Boot, memory, and every read on a log of a million events.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { taskId } from './big-log.ts';
import { LargeBox } from './large-box.ts';
import { bareNodeMs, figure, heading, interleave, peakMb, ratio, time } from './measure.ts';
import { onStage } from './peers.ts';
import { command } from './programs.ts';

const READ_WHOLE = `require('fs').readFileSync(process.argv[1], 'utf8').trimEnd().split('\\n').map((line) => JSON.parse(line))`;

const TASK = taskId(2500);
const ROUTES = [
  '/api/health',
  '/api/status',
  '/metrics',
  '/api/tasks',
  '/api/tasks?last=50',
  `/api/tasks/${TASK}/usage`,
  '/api/approvals',
  '/api/log?after=500000&limit=100',
  '/api/log?last=100',
  '/api/log?type=task.state',
  '/api/log?type=note',
  '/api/log',
];
const COMMANDS = [
  ['status'],
  ['tasks'],
  ['show', TASK],
  ['log', '--tail', '20'],
  ['log', '--task', TASK],
  ['quota'],
  ['quota', TASK],
  ['approvals'],
  ['head'],
  ['prune'],
];

export function run(): Promise<void> {
  return onStage(async (stage) => {
    const large = await LargeBox.create(stage, 5000);
    const { box, admin, log } = large;
    heading(`A log of a million events (5,000 tasks, ${Math.round(statSync(log).size / 1e6)} MB)`);
    const copy = join(stage.folder(), 'copy');
    const ms = await interleave(
      {
        whole: () => time(() => spawnSync(process.execPath, ['-e', READ_WHOLE, log])),
        cold: () => large.bootMs(false),
        cached: () => large.bootMs(true),
        verify: command(box, 'verify'),
        backup: command(box, 'backup', copy),
        copy: () => time(() => spawnSync('dd', [`if=${log}`, `of=${copy}.dd`, 'bs=4M', 'conv=fsync'])),
      },
      3,
    );
    ratio('Boot with no cache', ms.cold, ' ms', 'reading it whole', ms.whole, { atMost: 0.75 });
    ratio('Boot with the cache', ms.cached, ' ms', 'reading it whole', ms.whole, { atMost: 0.12 });
    ratio('boxlog verify', ms.verify, ' ms', 'reading it whole', ms.whole);
    ratio('boxlog backup', ms.backup, ' ms', 'dd with an fsync', ms.copy);

    await large.start();
    figure('GET /api/tasks/<id>, 200 events', await large.readTaskMs(), ' ms', { atMost: 10 });
    for (const route of ROUTES) {
      const { read } = await interleave({ read: () => time(() => admin.send('GET', route)) }, 3);
      figure(`GET ${route.replace(TASK, '<id>')}`, read, ' ms');
    }
    for (const args of COMMANDS) {
      const { cli, node } = await interleave({ cli: command(box, ...args), node: bareNodeMs }, 3);
      ratio(`boxlog ${args.join(' ').replace(TASK, 'ID')}`, cli, ' ms', 'node -e 0', node);
    }
    figure("The core's peak memory through all those", peakMb(box.pid as number), ' MB', { atMost: 200 });
  });
}
