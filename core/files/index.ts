import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import { isLive } from '../../shared/events.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { isOutOfRoom } from '../system/disk.ts';
import type { Home } from '../system/paths.ts';
import { inThread } from './in-thread.ts';
import type { Direction } from './keep.ts';
import { layoutIn } from './layout.ts';
import { patchOf } from './patch.ts';
import type { Files, FilesLog, FilesRecord } from './types.ts';

/** The paths that one `keep` event lists. The diff has them all. */
const LOGGED_PATHS = 100_000;
const NAMED_PATHS = 10;

const hasLayer = ({ spec }: FilesRecord) => spec.workspace !== undefined || spec.folder !== undefined;

/** A system error as a refusal that quotes no path: the task chose those. */
function refusalOf(error: unknown, what: string): Refusal {
  if (error instanceof Refusal) return error;
  const code = codeOf(error);
  if (isOutOfRoom(error)) return new Refusal('disk_full', `${what}: the disk is full.`);
  return new Refusal(
    'conflict',
    `${what}: ${code === 'ENAMETOOLONG' ? 'a path is too long.' : (code ?? messageOf(error))}`,
  );
}

export function createFiles({ home, log }: { home: Home; isolated: boolean; log: FilesLog }): Files {
  const layout = (id: string) => layoutIn(home, id);
  const subject = (task: FilesRecord) => ({
    layout: layout(task.id),
    realFolder: task.hasFolder,
    sealed: task.state === 'done' || task.state === 'undone',
  });
  const unreadable = (error: unknown): never => {
    throw refusalOf(error, "The task's changes could not be read");
  };

  /** Keeps, reverts and prunes go one at a time: two tasks may have worked on the same files. */
  const oneAtATime = new Semaphore(1);

  /** Changes the real folder and logs it, or does neither. Resolves to the paths in conflict. */
  async function apply(task: FilesRecord, result: Direction): Promise<string[]> {
    const files = layout(task.id);
    let logged = task.keep;
    try {
      await inThread('settle', files, logged);
      const changes = (await inThread('diff', { ...subject(task), sealed: true })).slice(0, LOGGED_PATHS);
      const conflicts = await inThread('apply', files, result);
      if (conflicts.length > 0) return conflicts;
      await log.recordKeep(task.id, { result, changes });
      logged = result;
      return [];
    } catch (error) {
      throw refusalOf(error, `The changes could not be ${result}`);
    } finally {
      await inThread('settle', files, logged);
    }
  }

  async function offer(task: FilesRecord): Promise<void> {
    if (!hasLayer(task)) return;
    if (task.hasFolder && task.keep === undefined) {
      const changes = await inThread('diff', { ...subject(task), sealed: true });
      await log.recordKeep(task.id, { result: 'pending', changes: changes.slice(0, LOGGED_PATHS) });
    }
    // Nothing waits for this, and what a failure or a crash leaves, prune removes.
    inThread('dropWork', layout(task.id)).catch(() => {});
  }

  return {
    offer,
    diff: async (task) => (hasLayer(task) ? inThread('diff', subject(task)).catch(unreadable) : []),

    async recover() {
      for (const task of [...log.tasks()]) {
        if (!task.hasFolder || task.state !== 'done') continue;
        try {
          const files = layout(task.id);
          if (existsSync(files.journal)) await inThread('settle', files, task.keep);
          if (task.keep === undefined && existsSync(files.changes)) await offer(task);
        } catch (error) {
          // A folder that is out of reach must not keep the box down. The next keep, undo or boot tries again.
          console.error(`boxlog: ${refusalOf(error, `The folder of task ${task.id} was not recovered`).message}`);
        }
      }
    },

    async seal(task) {
      if (!hasLayer(task)) return;
      await inThread('seal', layout(task.id), task.hasFolder).catch((error) => {
        throw refusalOf(error, "The task's changes could not be saved");
      });
    },

    async *patch(task) {
      for (const change of hasLayer(task) ? await inThread('fileChanges', subject(task)).catch(unreadable) : []) {
        for await (const text of patchOf(change)) yield Buffer.from(text, 'latin1');
      }
    },

    async keep(task) {
      const refuse = (why: string) => new Refusal('conflict', `Task ${task.id} has nothing to keep: ${why}.`);
      if (!task.hasFolder) throw refuse('it did not work on a folder');
      if (task.state !== 'done') throw refuse(`it is ${task.state}, not done`);
      if (task.keep === 'kept') throw refuse('its changes are kept already');
      const conflicts = await oneAtATime.run(() => apply(task, 'kept'));
      if (conflicts.length === 0) return;
      await log.recordKeep(task.id, { result: 'conflict', conflicts: conflicts.slice(0, LOGGED_PATHS) });
    },

    async revert(task) {
      if (task.keep !== 'kept') return inThread('settle', layout(task.id), task.keep);
      const conflicts = await oneAtATime.run(() => apply(task, 'reverted'));
      if (conflicts.length === 0) return;
      const named = conflicts.slice(0, NAMED_PATHS).map((path) => JSON.stringify(path));
      if (conflicts.length > NAMED_PATHS) named.push(`${conflicts.length - NAMED_PATHS} more`);
      throw new Refusal('conflict', `Undo would destroy what was changed after the keep, in ${named.join(', ')}.`);
    },

    prune: () =>
      oneAtATime.run(async () => {
        const present = new Set(await readdir(home.tasks));
        const tasks = [...log.tasks()];
        const inUse = new Set(tasks.flatMap((task) => (isLive(task.state) ? [task.id, ...task.layers] : [])));
        const ended = tasks
          .filter(({ id }) => present.has(id) && !inUse.has(id))
          .map((task) => ({ id: task.id, needed: task.state === 'done' && hasLayer(task) }));
        let bytes = 0;
        for (const { id, needed } of ended) bytes += await inThread('prune', layout(id), needed);
        return { tasks: ended.filter(({ needed }) => !needed).map(({ id }) => id), bytes };
      }),
  };
}
