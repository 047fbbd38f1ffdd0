import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import { KeyedLock } from '../../shared/semaphore.ts';
import { layoutIn } from '../files/layout.ts';
import { inThread } from '../homes/in-thread.ts';
import type { LastingHome } from '../homes/load.ts';
import { homesOf } from '../homes/place.ts';
import { limitOf } from '../sandbox/disk/use.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { TaskRecord } from '../state/records.ts';
import type { TaskViews } from '../state/views.ts';
import type { Settings } from '../system/settings.ts';

const SIGN_INS_EVERY_MS = 1000;

const lateStores = new KeyedLock();

interface Parts {
  journal: Journal;
  settings: Settings;
  views: TaskViews;
}

/** Where a home of this name lies, among those of whoever asked for the task. */
const storeOf = ({ createdLine }: TaskRecord, name: string, { journal, settings }: Parts): string =>
  join(homesOf(settings.home, journal.event<'task.created'>(createdLine)), name);

export function lastingHomeOf({ spec, record }: LiveTask, parts: Parts, seed?: Uint8Array): LastingHome | undefined {
  if (spec.home === undefined) return undefined;
  return { store: storeOf(record, spec.home, parts), limit: limitOf(spec.limits.diskBytes), seed };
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

function save(id: string, store: string, { home }: Settings, isLate: boolean, advice = ''): Promise<void> {
  return inThread('saveHome', layoutIn(home, id), store, isLate).catch((error) => {
    const cause = messageOf(error).replace(/\.?$/, '.');
    const code = error instanceof Refusal ? error.code : 'unavailable';
    throw new Refusal(code, `The changes to the home of task ${id} could not be stored. ${cause}${advice}`);
  });
}

/** Once the task's processes are gone. Rejects with a sentence for its `error`. */
export const storeHome = (id: string, { store }: LastingHome, settings: Settings): Promise<void> =>
  save(id, store, settings, false);

export const dropHome = (id: string, { home }: Settings): Promise<void> => inThread('forgetHome', layoutIn(home, id));

/** Where an ended task's changes to its home belong, if they could not be stored at its end. */
function unstoredOf(record: TaskRecord, parts: Parts): string | undefined {
  if (record.state === 'done' || !existsSync(layoutIn(parts.settings.home, record.id).unstored)) return undefined;
  const { home } = parts.views.forFiles(record).spec;
  return home && storeOf(record, home, parts);
}

/** The ended tasks whose changes wait to be stored in this home, the latest first. */
async function waitingFor(store: string, parts: Parts): Promise<TaskRecord[]> {
  return (await inThread('unstoredIn', parts.settings.home.tasks))
    .flatMap((id) => parts.journal.state.tasks.get(id) ?? [])
    .filter((record) => !record.live && unstoredOf(record, parts) === store)
    .sort((one, other) => other.endLine - one.endLine);
}

/** Removes one of a person's homes, with the changes that wait to be stored in it. */
export function removeHome(homes: string, name: string, parts: Parts): Promise<void> {
  const store = join(homes, name);
  return lateStores.run(store, async () => {
    const waiting = (await waitingFor(store, parts)).map(({ id }) => layoutIn(parts.settings.home, id));
    await inThread('removeHome', homes, name, waiting);
  });
}

/** What is stored wins over what comes late, so the changes of tasks that ended later go in first. */
function storeLate(record: TaskRecord, store: string, parts: Parts, advice: string): Promise<void> {
  return lateStores.run(store, async () => {
    for (const { id, endLine } of await waitingFor(store, parts)) {
      if (endLine < record.endLine) return;
      await save(id, store, parts.settings, true, advice).catch((error) => {
        // Another task's changes that can never be stored must not hold up these.
        if (id === record.id || codeOf(error) !== 'too_large') throw error;
      });
    }
  });
}

/** For a task that is undone after its end, which leaves its changes in the home. */
export async function storeUndoneHome(record: TaskRecord, parts: Parts): Promise<void> {
  const store = unstoredOf(record, parts);
  const advice = ' The task is undone all the same. To try again, repeat the undo.';
  if (store) await storeLate(record, store, parts, advice);
}

/**
 * Before a follow-up starts: stores what the tasks that it continues could not, oldest first. Its own copy of the home is
 * filled from the stored one, and only its changes to that copy are stored.
 */
export async function storeEarlierHomes(id: string | undefined, home: LastingHome, parts: Parts): Promise<void> {
  const record = id === undefined ? undefined : parts.journal.state.tasks.get(id);
  if (!record || record.state === 'done') return;
  await storeEarlierHomes(parts.views.spec(record).continues, home, parts);
  const advice = ' To go on all the same, give the follow-up another home with --task-home.';
  if (unstoredOf(record, parts) === home.store) await storeLate(record, home.store, parts, advice);
}
