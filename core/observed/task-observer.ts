import { KIB } from '../../shared/limits.ts';
import { scrubAndClipList } from '../../shared/truncate.ts';
import type { Observer, SeenProgram, Watch } from '../sandbox/watch/types.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { NetworkRecord } from './network.ts';
import { Recorder } from './recorder.ts';

const ARGV_BYTES = 16 * KIB;

export interface ObserverParts {
  journal: Journal;
}

/** All that the box sees of one live task for itself, on its way to the log. */
export class TaskObserver implements Observer {
  readonly recorder: Recorder;
  readonly network: NetworkRecord;
  readonly wantsPrograms: boolean;
  /** Resolves, with a sentence for the task's `error`, if the task must stop because it can't be recorded any more. */
  readonly mustStop: Promise<string>;
  private stop!: (error: string) => void;
  private watch: Watch | undefined;
  private readonly task: LiveTask;

  constructor(task: LiveTask, { journal }: ObserverParts) {
    this.task = task;
    this.wantsPrograms = task.spec.record.programs;
    this.mustStop = new Promise((resolve) => {
      this.stop = resolve;
    });
    this.recorder = new Recorder(task, journal, { hold: (held) => this.watch?.hold(held), stop: this.stop });
    this.network = new NetworkRecord(task, this.recorder);
  }

  /** A step must wait for this: it resolves once all that was seen before is on disk. Undefined if it is there. */
  beforeStep(): Promise<void> | undefined {
    this.watch?.catchUp();
    return this.recorder.flush();
  }

  /** Puts what was seen so far ahead of the task's next event, without waiting for the disk. */
  beforeEvent(): void {
    this.watch?.catchUp();
    this.recorder.hurry();
  }

  /**
   * For when the worker is gone. `hangUp` sends the broker that message. Resolves once all that was seen is on disk;
   * rejects with the log's refusal, and may then be called again.
   */
  async finish(hangUp: () => void): Promise<void> {
    await this.network.finish(hangUp);
    await this.beforeStep();
  }

  watchBegan(watch: Watch): void {
    this.watch = watch;
  }

  watchFailed(reason: string): void {
    this.stop(`The task was stopped: the box can no longer see what it does (${reason}).`);
  }

  sawProgram({ path, argv: words, unread, cwd, pid, parent }: SeenProgram): void {
    const keepsContent = this.task.spec.record.content && !this.recorder.isShort('programs');
    const argv = keepsContent ? scrubAndClipList(words, ARGV_BYTES, this.task.scrubber, unread) : undefined;
    this.recorder.add(['exec', { path, argv, cwd, pid, parent }]);
  }

  sawBlocked(host: string): void {
    this.network.skippedProxy(host);
  }
}
