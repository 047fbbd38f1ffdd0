import { messageOf } from '../../shared/errors.ts';
import type { Observer, SeenProgram, Watch } from '../sandbox/watch/types.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { loggedArguments } from './arguments.ts';
import { NetworkRecord } from './network.ts';
import { Recorder } from './recorder.ts';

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
  /** Resolves once all that was seen so far has reached the recorder. */
  private waiting: Promise<void> | undefined;
  private readonly task: LiveTask;

  constructor(task: LiveTask, { journal }: ObserverParts) {
    this.task = task;
    this.wantsPrograms = task.spec.record.programs;
    this.mustStop = new Promise((resolve) => {
      this.stop = resolve;
    });
    this.recorder = new Recorder(task, journal, { holdChanged: () => this.holdIfNeeded(), stop: this.stop });
    this.network = new NetworkRecord(task, this.recorder);
  }

  /** A step must wait for this: it resolves once all that was seen before is on disk. Undefined if it is there. */
  beforeStep(): Promise<void> | undefined {
    this.watch?.catchUp();
    return this.waiting ? this.waiting.then(() => this.recorder.flush()) : this.recorder.flush();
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

  sawProgram(program: SeenProgram): void {
    const { path, cwd, pid, parent } = program;
    const add = (argv?: string[]) => this.recorder.add(['exec', { path, argv, cwd, pid, parent }]);
    this.inOrder(() => {
      const keepsContent = this.task.spec.record.content && !this.recorder.isShort('programs');
      const argv = keepsContent ? loggedArguments(program, this.task.scrubber) : undefined;
      if (!(argv instanceof Promise)) return void add(argv);
      return argv.then(add, (error) => {
        add();
        this.watchFailed(`the arguments of a program could not be scrubbed: ${messageOf(error)}`);
      });
    });
  }

  sawBlocked(host: string): void {
    this.inOrder(() => void this.network.skippedProxy(host));
  }

  /** Runs `record` after all that was seen earlier. While any of it waits for a thread, the task is held. */
  private inOrder(record: () => Promise<void> | undefined): void {
    const waiting = this.waiting ? this.waiting.then(record) : record();
    if (!waiting) return;
    this.waiting = waiting;
    this.holdIfNeeded();
    void waiting.then(() => {
      if (this.waiting === waiting) this.waiting = undefined;
      this.holdIfNeeded();
    });
  }

  private holdIfNeeded(): void {
    this.watch?.hold(this.recorder.mustHold || this.waiting !== undefined);
  }
}
