import { readFileSync } from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { hasEnded } from '../state/live-task.ts';
import type { TaskParts } from './lifecycle.ts';
import type { Supervisor } from './supervisor.ts';

/** What an admin can do to tasks, beyond creating and finishing them. */
export class Controls {
  private readonly parts: TaskParts;
  private readonly supervisor: Supervisor;
  private readonly switching = new Semaphore(1);

  constructor(parts: TaskParts, supervisor: Supervisor) {
    this.parts = parts;
    this.supervisor = supervisor;
  }

  async setTotal(id: string, totalBytes: number): Promise<void> {
    const { journal, taskLocks } = this.parts;
    const lifecycle = this.supervisor.get(id);
    await taskLocks.run(id, async () => {
      if (!lifecycle.task.record.live) throw hasEnded(id);
      await journal.write(id, ['note', { track: 'settings', data: { totalBytes } }]);
      lifecycle.task.quota.totalBytes = totalBytes;
      lifecycle.broker?.sendConditions();
    });
  }

  /** Once a pause resolves, workers are frozen and no step, call or question is logged until the box is resumed. */
  setPaused(paused: boolean): Promise<void> {
    const { journal } = this.parts;
    return this.switching.run(async () => {
      if (journal.state.paused !== paused) {
        await journal.write(undefined, ['note', { track: 'kill-switch', data: { paused } }]);
      }
      await journal.settled();
      await journal.waitBriefly(Promise.all(this.supervisor.all().map((lifecycle) => lifecycle.obeyKillSwitch())));
    });
  }

  /** The tail of what the task's worker printed, scrubbed. */
  output(id: string): string {
    const { views, vault, settings } = this.parts;
    const run = this.supervisor.find(views.record(id).id)?.run;
    if (run) return run.output.text(vault.scrubber);
    try {
      return vault.scrubber.scrub(readFileSync(settings.home.output(id), 'utf8'));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return '';
      throw error;
    }
  }
}
