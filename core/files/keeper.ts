// Ties keeps and undos to the log: the folder changes, the event makes that final, and a missing event takes it back.
import { existsSync } from 'node:fs';
import { Refusal } from '../../shared/errors.ts';
import type { KeepRequest, UndoRequest } from '../../shared/events.ts';
import { KeyedLock } from '../../shared/semaphore.ts';
import { type FileJobs, failing, refusalOf } from './in-thread.ts';
import type { Logged } from './keep/apply.ts';
import { fitted, type KeepFields } from './keep/event.ts';
import { recordOf } from './keep/record.ts';
import { historyOf } from './keep/task-history.ts';
import type { Layout } from './layout.ts';
import { assertPresent } from './presence.ts';
import type { Actor, FilesLog, FilesRecord } from './types.ts';
import type { Unsettled } from './unsettled.ts';

export interface FileParts {
  log: FilesLog;
  jobs: FileJobs;
  unsettled: Unsettled;
  layout(id: string): Layout;
}

const loggedOf = ({ keep, keepEvents }: FilesRecord): Logged => ({ keep, keepEvents });

export class Keeper {
  private readonly parts: FileParts;
  /** By folder: two tasks may have worked on the same files. */
  private readonly folders = new KeyedLock();
  private readonly underWay = new Map<string, Promise<unknown>>();
  private isClosed = false;

  constructor(parts: FileParts) {
    this.parts = parts;
  }

  isBusy(id: string): boolean {
    return this.underWay.has(id);
  }

  async record(task: FilesRecord, fields: KeepFields): Promise<void> {
    const { log } = this.parts;
    const storedBytes = (some: KeepFields) => log.storedBytes(task.id, some);
    await log.recordKeep(task.id, fitted(fields, await log.roomForKeep(task), storedBytes));
  }

  /** Brings the task's folder and records in line with the log, after a crash or from version 0.1. */
  async catchUp(task: FilesRecord): Promise<void> {
    const [layout, run] = [this.parts.layout(task.id), this.parts.jobs.of(task.id)];
    if (existsSync(layout.keeping)) await run('settle', layout, loggedOf(task));
    const isUnrecorded = task.keep === 'kept' && existsSync(layout.oldChanges) && !existsSync(recordOf(layout, 1));
    if (existsSync(layout.oldKeeping) || isUnrecorded) await run('upgrade', layout, loggedOf(task));
  }

  async keep(task: FilesRecord, request: KeepRequest, { who, isLimited }: Actor): Promise<void> {
    const refuse = (why: string) => new Refusal('conflict', `Task ${task.id} has nothing to keep: ${why}.`);
    if (!task.hasFolder) throw refuse('it did not work on a folder');
    if (task.state !== 'done' && task.state !== 'failed') throw refuse(`it is ${task.state}, not done`);
    if (request.branch !== undefined && request.merge)
      throw new Refusal('bad_request', 'A keep to a branch touches no file, so it has nothing to merge.');
    const [layout, run] = [this.parts.layout(task.id), this.parts.jobs.of(task.id)];
    const { folder, git } = task.spec;
    await this.change(task, 'kept', who, async () => {
      await run('seal', layout).catch((error) => {
        if (!(error instanceof Refusal) || error.code !== 'disk_full') throw error;
        const next = `Free that much, or take single files with: boxlog diff ${task.id} PATH | git apply`;
        throw new Refusal('disk_full', `${error.message} ${next}`);
      });
      const facts = {
        spec: { folder, git },
        history: await historyOf(this.parts.log, task),
        eventsBefore: task.keepEvents,
      };
      return run('keep', layout, { ...request, ...facts, isLimited });
    });
  }

  async revert(task: FilesRecord, { who }: Actor, request: UndoRequest): Promise<void> {
    const layout = this.parts.layout(task.id);
    if (task.keep === undefined || task.keep === 'pending' || task.keep === 'reverted')
      return this.catchUp(task).catch(failing('The changes could not be reverted'));
    await this.change(task, 'reverted', who, async () => {
      if (task.keep === 'kept') assertPresent(layout);
      const fields = await this.parts.jobs.of(task.id)('undo', layout, task.keepEvents, request);
      if (!fields && task.keep === 'kept') throw new Error("the box's record of the keep is missing.");
      return fields;
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled(this.underWay.values());
  }

  /** Changes the real folder and logs it, or does neither. */
  private change(
    task: FilesRecord,
    result: 'kept' | 'reverted',
    who: Actor['who'],
    act: () => Promise<KeepFields | undefined>,
  ): Promise<void> {
    const layout = this.parts.layout(task.id);
    const work = this.folders.run(task.spec.folder ?? '', async () => {
      if (this.isClosed) throw new Refusal('unavailable', 'The core is stopping, and changes no more folders.');
      let logged = loggedOf(task);
      try {
        await this.parts.unsettled.add(task.id);
        await this.catchUp(task);
        const fields = await act();
        if (!fields) return;
        await this.record(task, who ? { ...fields, who } : fields);
        logged = { keep: fields.result, keepEvents: logged.keepEvents + 1 };
      } catch (error) {
        throw refusalOf(error, `The changes could not be ${result}`);
      } finally {
        const settling = existsSync(layout.keeping) && this.parts.jobs.of(task.id)('settle', layout, logged);
        if (settling)
          await settling.catch(
            failing('The folder could not be brought in line with the log; the next keep, undo or boot tries again'),
          );
        this.parts.unsettled.remove(task.id);
      }
    });
    this.underWay.set(task.id, work);
    return work.finally(() => this.underWay.delete(task.id));
  }
}
