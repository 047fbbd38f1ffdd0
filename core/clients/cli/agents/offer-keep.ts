import { spawnSync } from 'node:child_process';
import type { Summary, Task } from '../../../../shared/events.ts';
import { type Settings, settingsAsEnv } from '../../../system/settings.ts';
import { Admin } from '../../admin.ts';
import { taskPath } from '../options.ts';
import { warn } from '../output.ts';
import { choose } from '../terminal/choose.ts';

/** Shows what an ended task changed, and keeps it if the person says so. False if that keep failed. */
export async function offerKeep(settings: Settings, { id, folder, state }: Task): Promise<boolean> {
  if (folder === undefined || state === 'undone') return true;
  const { unkept } = await new Admin(settings.home).get<Summary>(taskPath(id, '/changes'));
  if (unkept === 0) {
    warn('There is nothing to keep.');
    return true;
  }
  // These run as the commands that the person could type, so that both ways show and do the same.
  const boxlog = (...args: string[]): boolean =>
    spawnSync(process.execPath, [process.argv[1] as string, ...args], {
      env: { ...process.env, ...settingsAsEnv(settings) },
      stdio: ['ignore', 'inherit', 'inherit'],
    }).status === 0;
  boxlog('diff', id, '--stat');
  for (;;) {
    const choice = await choose('Keep these changes? yes, not now, or diff', ['yes', 'no', 'diff']);
    if (choice === 'yes') return boxlog('keep', id);
    if (choice !== 'diff') break;
    boxlog('diff', id);
  }
  warn(`Nothing is lost. To keep them later: boxlog keep ${id}`);
  return true;
}
