import { existsSync, writeFileSync } from 'node:fs';
import { type Change, isLive } from '../../shared/events.ts';
import { MIB } from '../../shared/limits.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { isOutOfRoom } from '../system/disk.ts';
import type { Home } from '../system/paths.ts';
import { afterwards, FileJobs, failing, refusalOf } from './in-thread.ts';
import { Keeper } from './keeper.ts';
import { isSealed } from './layer.ts';
import { layoutOf, tasksIn } from './layout.ts';
import { hasLayer, Opener } from './opener.ts';
import { assertPresent } from './presence.ts';
import { pruneTasks } from './pruner.ts';
import type { Files, FilesLog, FilesRecord } from './types.ts';
import { Unsettled } from './unsettled.ts';

/** `diff` holds its list in the core's memory, so it stops after this much. `report` streams all of the changes. */
const LISTED_BYTES = 4 * MIB;
const UNREADABLE = "The task's changes could not be read";

export function createFiles({ home, isolated, log }: { home: Home; isolated: boolean; log: FilesLog }): Files {
  const tasks = tasksIn(home);
  const layout = (id: string) => layoutOf(tasks, id);
  const jobs = new FileJobs();
  const unsettled = new Unsettled(tasks);
  const parts = { log, jobs, unsettled, layout };
  const keeper = new Keeper(parts);
  const opener = new Opener(parts, keeper, isolated);
  const pruning = new Semaphore(1);

  async function offer(task: FilesRecord): Promise<void> {
    const files = layout(task.id);
    opener.forget(task.id);
    const isOffered = task.keep !== undefined || existsSync(files.unoffered);
    if (task.hasFolder && task.state === 'done' && !isOffered && isSealed(files)) {
      const fields = await jobs.of(task.id)('offerOf', files).catch(failing(UNREADABLE));
      if (fields) await keeper.record(task, fields);
      else writeFileSync(files.unoffered, '');
    }
    unsettled.remove(task.id);
    // Nothing waits for this cleanup. If it fails or the core crashes, a later prune removes what is left.
    if (!isOffered && isSealed(files))
      jobs
        .of(afterwards(task.id))('dropWork', files)
        .catch(() => {});
  }

  async function recover(): Promise<void> {
    const marked = unsettled.list()?.flatMap((id) => log.task(id) ?? []);
    const failed: string[] = [];
    for (const task of marked ?? [...log.tasks('offered')]) {
      if (!task.hasFolder || isLive(task.state)) continue;
      try {
        const files = layout(task.id);
        if (existsSync(files.keeping) || existsSync(files.oldKeeping)) await keeper.catchUp(task);
        await offer(task);
      } catch (error) {
        // A folder that is out of reach must not keep the box down. The next keep, undo or boot tries again.
        console.error(`boxlog: ${refusalOf(error, `The folder of task ${task.id} was not recovered`).message}`);
        failed.push(task.id);
      }
    }
    try {
      if (!marked) unsettled.begin(failed);
    } catch (error) {
      // Until there is room for the marks, each boot looks at every task.
      if (!isOutOfRoom(error)) throw error;
    }
  }

  const report: Files['report'] = async function* (task, showing) {
    try {
      if (hasLayer(task.spec)) yield* jobs.report(task.id, layout(task.id), showing, task.spec.folder);
      else if (showing.form === 'list') yield Buffer.from('[]');
    } catch (error) {
      throw refusalOf(error, UNREADABLE);
    }
  };

  return {
    recover,
    offer,
    report,
    keep: (task, request = {}, actor = {}) => keeper.keep(task, request, actor),
    revert: (task, actor = {}, request = {}) => keeper.revert(task, actor, request),
    close: async () => void (await Promise.all([keeper.close(), opener.flushes.flushAll()])),
    flushView: (id) => opener.flushes.flush(id)?.catch(failing("The task's view could not be saved")),
    progress: () => jobs.progress(),
    assertPresent: ({ id }) => assertPresent(layout(id)),
    open: (id, spec, place) => opener.open(id, spec, place).catch(failing("The task's view could not be saved")),

    async abandon(id) {
      opener.forget(id);
      await jobs.of(id)('removeTask', layout(id));
    },

    async facts({ id }) {
      assertPresent(layout(id));
      return jobs.of(id)('factsOf', layout(id)).catch(failing("The task's view could not be read"));
    },

    async seal({ id, spec, hasFolder }) {
      if (!hasLayer(spec)) return;
      await Promise.all([hasFolder && unsettled.add(id), jobs.of(id)('seal', layout(id))]).catch(
        failing("The task's changes could not be saved"),
      );
    },

    async summary({ id, spec }) {
      if (!hasLayer(spec)) return { count: 0, ignored: 0, branches: [], unkept: 0, leftOut: [] };
      return jobs.of(id)('summarize', layout(id)).catch(failing(UNREADABLE));
    },

    async diff(task) {
      const changes: Change[] = [];
      let [bytes, rest] = [0, Buffer.alloc(0)];
      for await (const part of report(task, { form: 'lines' })) {
        rest = Buffer.concat([rest, part]);
        const end = rest.lastIndexOf('\n') + 1;
        for (const line of rest.toString('utf8', 0, end).split('\n').slice(0, -1)) changes.push(JSON.parse(line));
        rest = rest.subarray(end);
        bytes += end;
        if (bytes > LISTED_BYTES) break;
      }
      return changes;
    },

    prune: (request = {}) =>
      pruning
        .run(async () => {
          const { isAllKnown, ...pruned } = await pruneTasks({ ...parts, tasks, keeper, opener }, request);
          // A task that cannot be read may need any of the views.
          if (!isAllKnown) return pruned;
          const views = await opener.alone(() =>
            jobs.of('views')('pruneViews', tasks, pruned.tasks, request.dryRun === true),
          );
          return { ...pruned, bytes: pruned.bytes + views };
        })
        .catch(failing('Not all could be pruned')),
  };
}
