import { Refusal } from '../../shared/errors.ts';
import type { Change, KeepRequest, UndoRequest } from '../../shared/events.ts';
import type { Who } from '../../shared/people.ts';
import type { Spec } from '../../shared/spec.ts';
import type { Opened } from '../files/types.ts';
import { resolvePaths } from '../sandbox/resolve.ts';
import { storeUndoneHome } from './lasting-home.ts';
import type { TaskParts } from './lifecycle.ts';
import type { Supervisor } from './supervisor.ts';

/** Fixes what a task will see of its folder and of the task that it continues, unless that is done. */
export async function openFiles(
  { settings, files }: TaskParts,
  id: string,
  spec: Spec,
  launcherUid: number | undefined,
): Promise<Opened> {
  return files.open(id, spec, { ...(await resolvePaths(spec, settings.home, settings.vaultFile)), launcherUid });
}

/** What an admin can do with a task's changes. */
export class FileControls {
  private readonly parts: TaskParts;
  private readonly supervisor: Supervisor;

  constructor(parts: TaskParts, supervisor: Supervisor) {
    this.parts = parts;
    this.supervisor = supervisor;
  }

  async undo(id: string, request: UndoRequest, who?: Who): Promise<void> {
    const { journal, views, files, taskLocks } = this.parts;
    const record = views.record(id);
    try {
      if (record.live) return await this.supervisor.get(id).endOnRequest({ state: 'undone', who });
    } catch (error) {
      // It ended by itself in the meantime, and is undone like any ended task.
      if (!(error instanceof Refusal) || record.live) throw error;
    }
    await taskLocks.run(id, async () => {
      if (record.state !== 'undone') {
        await files.revert(views.forFiles(record), { who }, request);
        await journal.write(id, ['task.state', { state: 'undone', who }]);
      }
      await storeUndoneHome(record, this.parts);
    });
  }

  keep(id: string, request: KeepRequest, who?: Who): Promise<void> {
    const { views, files, taskLocks } = this.parts;
    const record = views.record(id);
    return taskLocks.run(id, () =>
      files.keep(views.forFiles(record), request, { who, isLimited: this.hasLaunchersWork(id) }),
    );
  }

  diff(id: string): Promise<Change[]> {
    const { views, files } = this.parts;
    return files.diff(views.forFiles(views.record(id)));
  }

  /** A keep covers the tasks that this one continues, so one launcher among them limits it. */
  private hasLaunchersWork(id: string): boolean {
    const { views } = this.parts;
    const record = views.record(id);
    const { continues } = views.spec(record);
    return record.launcher !== undefined || (continues !== undefined && this.hasLaunchersWork(continues));
  }
}
