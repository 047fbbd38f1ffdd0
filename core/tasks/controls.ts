import { readFileSync } from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { isLive } from '../../shared/events.ts';
import type { Who } from '../../shared/people.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { inForceButUnlogged, isDiskTrouble } from '../state/disk-trouble.ts';
import { hasEnded } from '../state/live-task.ts';
import type { TaskParts } from './lifecycle.ts';
import type { Supervisor } from './supervisor.ts';

/** What an admin can do to tasks, beyond creating and finishing them. */
export class Controls {
  private readonly parts: TaskParts;
  private readonly supervisor: Supervisor;
  private readonly switching = new Semaphore(1);
  private pausedBy: Who | undefined;

  constructor(parts: TaskParts, supervisor: Supervisor) {
    this.parts = parts;
    this.supervisor = supervisor;
  }

  async setTotal(id: string, totalBytes: number, who: Who): Promise<void> {
    const { journal, taskLocks } = this.parts;
    const lifecycle = this.supervisor.get(id);
    await taskLocks.run(id, async () => {
      if (!lifecycle.task.record.live) throw hasEnded(id);
      await journal.write(id, ['note', { track: 'settings', data: { totalBytes }, who }]);
      lifecycle.task.quota.totalBytes = totalBytes;
      lifecycle.broker?.sendConditions();
    });
    await lifecycle.broker?.caughtUp();
  }

  /**
   * Freezes the workers at once, whatever the disk does. Once this settles, no step, call or question is logged until
   * the box is resumed. It rejects if the pause could not be logged yet.
   */
  async pause(who: Who): Promise<void> {
    const { journal } = this.parts;
    const freeze = () => {
      if (!journal.hasUnloggedPause) this.pausedBy = who;
      journal.hasUnloggedPause = true;
      return Promise.all(this.supervisor.all().map((lifecycle) => lifecycle.freeze()));
    };
    await Promise.all([
      freeze(),
      this.switching.run(async () => {
        try {
          // A resume that was under way may have thawed them.
          await Promise.all([freeze(), this.logPause()]);
        } catch (error) {
          if (!isDiskTrouble(error)) throw error;
          void journal.retryUntilWritten(() => this.switching.run(() => this.logPause()));
          throw inForceButUnlogged('The pause', error);
        } finally {
          await journal.settled();
          await this.obeyKillSwitch();
        }
      }),
    ]);
  }

  /** Changes nothing unless it can be logged. */
  resume(who: Who): Promise<void> {
    const { journal } = this.parts;
    return this.switching.run(async () => {
      await this.logPause();
      if (journal.state.paused)
        await journal.write(undefined, ['note', { track: 'kill-switch', data: { paused: false }, who }]);
      await this.obeyKillSwitch();
    });
  }

  /** The tail of what the task's worker printed, scrubbed. `unsaved`: it has ended, and the box has no tail of it. */
  async output(id: string): Promise<{ output: string; unsaved?: true }> {
    const { views, secrets, settings, files } = this.parts;
    const run = this.supervisor.find(views.record(id).id)?.run;
    if (run) return { output: await run.output.text(secrets.scrubber(id)) };
    try {
      return { output: secrets.scrubber(id).scrub(readFileSync(settings.home.output(id), 'utf8')) };
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
      const task = views.forFiles(views.record(id));
      if (task.spec.worker === 'external') return { output: '' };
      files.assertPresent(task);
      return isLive(task.state) ? { output: '' } : { output: '', unsaved: true };
    }
  }

  private async logPause(): Promise<void> {
    const { journal } = this.parts;
    if (journal.hasUnloggedPause && !journal.state.paused) {
      await journal.write(undefined, ['note', { track: 'kill-switch', data: { paused: true }, who: this.pausedBy }]);
    }
    journal.hasUnloggedPause = false;
  }

  private async obeyKillSwitch(): Promise<void> {
    await this.parts.journal.waitBriefly(
      Promise.all(this.supervisor.all().map((lifecycle) => lifecycle.obeyKillSwitch())),
    );
    await this.supervisor.brokersCaughtUp();
  }
}
