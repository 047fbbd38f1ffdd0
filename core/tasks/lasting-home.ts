import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/errors.ts';
import { layoutIn } from '../files/layout.ts';
import { inThread } from '../homes/in-thread.ts';
import type { LastingHome } from '../homes/load.ts';
import { homesOf } from '../homes/place.ts';
import { limitOf } from '../sandbox/disk/use.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Settings } from '../system/settings.ts';

const SIGN_INS_EVERY_MS = 1000;

/** The home that a task's spec names, among those of whoever asked for the task. */
export function lastingHomeOf(
  { spec, record }: LiveTask,
  { journal, settings }: { journal: Journal; settings: Settings },
  seed: Uint8Array | undefined,
): LastingHome | undefined {
  if (spec.home === undefined) return undefined;
  const homes = homesOf(settings.home, journal.event<'task.created'>(record.createdLine));
  return { store: join(homes, spec.home), limit: limitOf(spec.limits.diskBytes), seed };
}

/** Keeps the task's sign-ins and the stored ones in step, until its worker has `exited`. Never rejects. */
export async function shareSignIns(
  id: string,
  { store }: LastingHome,
  { settings, warn }: { settings: Settings; warn(text: string): void },
  exited: Promise<unknown>,
): Promise<void> {
  const end = new AbortController();
  void exited.then(() => end.abort());
  let hasWarned = false;
  while (!end.signal.aborted) {
    await sleep(SIGN_INS_EVERY_MS, undefined, { signal: end.signal }).catch(() => {});
    await inThread('shareSignIns', layoutIn(settings.home, id), store).catch((error) => {
      if (!hasWarned) warn(`The sign-ins of task ${id} could not be shared: ${messageOf(error)}`);
      hasWarned = true;
    });
  }
}

/** Once the task's processes are gone. Rejects with a sentence for its `error`. */
export async function storeHome(id: string, { store }: LastingHome, { home }: Settings): Promise<void> {
  const layout = layoutIn(home, id);
  await inThread('saveHome', layout, store).catch(async (error) => {
    // If even this finds no room, the first error still says what happened.
    await writeFile(layout.unstored, '').catch(() => {});
    error.message = `The changes to its home could not be stored. ${messageOf(error)}`;
    throw error;
  });
}
