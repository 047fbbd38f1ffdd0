import { adopt, spawnSilent } from '../../system/spawn.ts';
import { MKE2FS_ENV, planImage } from './image.ts';
import { firstSize } from './open.ts';

/** Formats a task's first image without blocking. Resolves to its path once it is flushed, unless mke2fs failed. */
export async function formatBlank(path: string, limitBytes: number): Promise<string | undefined> {
  // `env` looks for it on the system's PATH, which the core's own may lack.
  const argv = ['/usr/bin/env', 'mke2fs', ...planImage(path, firstSize(limitBytes))];
  const { ended } = adopt(spawnSilent(argv, { env: MKE2FS_ENV, ownSession: true }));
  return (await ended).code === 0 ? path : undefined;
}
