// Flushes the views that tasks have started on: soon, and at once when something durable is to depend on one.
import { messageOf } from '../../shared/errors.ts';
import type { FileJobs } from './in-thread.ts';
import type { Layout } from './layout.ts';

/** Long enough to keep the flush out of the way of the task's start. */
const WAIT_MS = 1000;

export class ViewFlushes {
  private readonly jobs: FileJobs;
  /** A flush that has failed stays here, so that every later step of its task is refused too. */
  private readonly waiting = new Map<string, () => Promise<void>>();

  constructor(jobs: FileJobs) {
    this.jobs = jobs;
  }

  add(layout: Layout): void {
    let flushed: Promise<void> | undefined;
    const flush = async () => {
      clearTimeout(timer);
      await this.jobs.of('views')('flushView', layout);
      this.waiting.delete(layout.id);
    };
    const once = () => (flushed ??= flush());
    const report = (error: unknown) =>
      console.error(`boxlog: The view of task ${layout.id} was not flushed: ${messageOf(error)}`);
    const timer = setTimeout(() => once().catch(report), WAIT_MS).unref();
    this.waiting.set(layout.id, once);
  }

  /** Undefined if the task's view is on disk already. */
  flush(id: string): Promise<void> | undefined {
    return this.waiting.get(id)?.();
  }

  async flushAll(): Promise<void> {
    await Promise.allSettled([...this.waiting.values()].map((flush) => flush()));
  }
}
