import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { Semaphore } from '../../../shared/semaphore.ts';
import { syncfs } from '../../system/libc.ts';
import { diskSpace } from '../../system/space.ts';

/** Of libuv's threads, so many are never given to tasks' disks: the log's own flushes run there too. */
const THREADS_LEFT_FREE = 2;

const close = promisify(fs.close);

/** Whatever waits on a task's disk takes one of these. */
export const diskThreads = new Semaphore(
  Math.max((Number(process.env.UV_THREADPOOL_SIZE) || 4) - THREADS_LEFT_FREE, 1),
);

/** Closing the last descriptor on a file system that nothing else shows unmounts it, which takes a while. */
export const unmountBy = (fd: number): Promise<void> => diskThreads.run(() => close(fd));

/** Flushes one file system for its users. All who wait meanwhile share the next flush. */
export class Flusher {
  readonly fd: number;
  /** Set by the first flush that fails. The kernel tells of lost writes once, so a later success would prove nothing. */
  failure: Error | undefined;
  private readonly users = new Set<() => void>();
  private running: Promise<unknown> | undefined;
  private next: Promise<void> | undefined;

  constructor(fd: number) {
    this.fd = fd;
  }

  get hasUsers(): boolean {
    return this.users.size > 0;
  }

  /** `onFailure` is called if a flush fails, until the result is called. The last user to leave closes `fd`. */
  use(onFailure: () => void): () => Promise<void> {
    this.users.add(onFailure);
    return async () => {
      this.users.delete(onFailure);
      if (this.hasUsers) return;
      await this.idle();
      await unmountBy(this.fd);
    };
  }

  /** Resolves once all that was written before this call is on disk. Rejects with `failure`. */
  flush(): Promise<void> {
    // A flush under way may have passed over what the caller wrote. With none, those who come in this turn share one.
    this.next ??= (this.running ?? new Promise(setImmediate)).then(() => {
      this.next = undefined;
      const flush = this.flushNow();
      const finish = () => {
        this.running = undefined;
      };
      this.running = flush.then(finish, finish);
      return flush;
    });
    return this.next;
  }

  /** Resolves once no flush uses the descriptor. */
  async idle(): Promise<void> {
    await Promise.allSettled([this.running, this.next]);
  }

  private async flushNow(): Promise<void> {
    if (this.failure) throw this.failure;
    try {
      await diskThreads.run(() => syncfs(this.fd));
      // A file system that gave up after an error has nothing left to flush, and says that all is well.
      if (diskSpace(this.fd).readOnly) throw new Error('the disk has gone read-only');
    } catch (error) {
      this.failure = error as Error;
      for (const tell of this.users) tell();
      throw error;
    }
  }
}
