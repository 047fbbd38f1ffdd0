import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import type { FileProgress } from '../../shared/events.ts';
import { KeyedLock } from '../../shared/semaphore.ts';
import { isOutOfRoom } from '../system/disk.ts';
import type { JobProgress } from '../system/job.ts';
import { jobRunner, jobStreamer } from '../system/threads.ts';
import type * as jobs from './jobs.ts';

type Jobs = typeof jobs;

/** Turns a system error into a refusal. It quotes no path, since the task chose those. */
export function refusalOf(error: unknown, what: string): Refusal {
  if (error instanceof Refusal) return error;
  const code = codeOf(error);
  if (isOutOfRoom(error)) return new Refusal('disk_full', `${what}: the disk is full.`);
  return new Refusal(
    'conflict',
    `${what}: ${code === 'ENAMETOOLONG' ? 'a path is too long.' : (code ?? messageOf(error))}`,
  );
}

export const failing =
  (what: string) =>
  (error: unknown): never => {
    throw refusalOf(error, what);
  };

/** A second queue for a task's cleanup, so that the task's other jobs need not wait for that. */
export const afterwards = (task: string): string => `${task} afterwards`;

/** Runs the jobs of tasks on threads, and knows how far each has got. */
export class FileJobs {
  private readonly running = new Map<object, FileProgress>();
  /** One job of a task at a time, so that no task takes more than one thread from the others. */
  private readonly turns = new KeyedLock();

  progress(): FileProgress[] {
    return [...this.running.values()];
  }

  /** Resolves once the jobs that have been asked for this task are over. */
  async idle(task: string): Promise<void> {
    for (const key of [task, afterwards(task)]) await this.turns.run(key, () => {});
  }

  of(task: string, folder?: string) {
    return <Name extends keyof Jobs>(
      name: Name,
      ...args: Parameters<Jobs[Name]>
    ): Promise<Awaited<ReturnType<Jobs[Name]>>> =>
      this.turns.run(task, () => {
        const listener = this.listener(task, folder);
        return jobRunner<Jobs>(listener)(name, ...args).finally(() => this.running.delete(listener));
      });
  }

  async *report(task: string, ...args: Parameters<Jobs['report']>): AsyncIterable<Buffer> {
    const listener = this.listener(task);
    let isOver = false;
    try {
      yield* jobStreamer<Jobs>((progress) => isOver || listener(progress))('report', ...args);
    } finally {
      isOver = true;
      this.running.delete(listener);
    }
  }

  private listener(task: string, folder?: string) {
    const listener = (progress: JobProgress) => void this.running.set(listener, { task, folder, ...progress });
    return listener;
  }
}
