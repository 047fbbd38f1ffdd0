// Tells the scrubber where the `.env` files are that a task will see.
import { join } from 'node:path';
import type { Spec } from '../../shared/spec.ts';
import { layerOf, tasksIn } from '../files/layout.ts';
import type { NewEvent } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Settings } from '../system/settings.ts';
import type { EnvPlaces } from '../vault/env-files.ts';
import type { TaskParts } from './lifecycle.ts';

/** `layers` are the ids of the tasks whose changes lie on its workspace, newest first. */
export function envPlaces({ home, isolated }: Settings, spec: Spec, layers: string[]): EnvPlaces {
  const base = spec.workspace === undefined ? spec.folder : join(home.workspaces, spec.workspace);
  if (base === undefined) return {};
  const tasks = tasksIn(home);
  const earlier = new Set(spec.continues === undefined ? layers : [spec.continues, ...layers]);
  return {
    base,
    layers: [...earlier].map((id) => layerOf(tasks, id)),
    shown: isolated ? [base, ...spec.mounts] : ['/'],
  };
}

export function envNotes(missed: string | undefined): NewEvent[] {
  return missed ? [['note', { track: 'vault', data: { envMissed: true }, text: missed }]] : [];
}

/** Before a worker starts: its workspace may have gained layers since the task was admitted. */
export async function readNewLayers(parts: TaskParts, { id, spec, record }: LiveTask): Promise<void> {
  const { settings, views, secrets, pool, journal } = parts;
  if (spec.workspace === undefined) return;
  const before = secrets.scrubber(id);
  const missed = await secrets.readMore(id, { ...envPlaces(settings, spec, views.layers(record)), base: undefined });
  if (secrets.scrubber(id) !== before) await pool.renewSecrets(id);
  if (missed) await journal.retryUntilWritten(() => journal.write(id, ...envNotes(missed)));
}
