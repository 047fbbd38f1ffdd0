import { openSync } from 'node:fs';
import { messageOf, Refusal } from '../../shared/errors.ts';
import { isOutOfRoom } from '../system/disk.ts';
import { syncfs } from '../system/libc.ts';

/** Flushes the file system that holds the tasks' folders, on a thread. All who wait meanwhile share the next flush. */
export class Flusher {
  private readonly fd: number;
  private running: Promise<unknown> | undefined;
  private next: Promise<void> | undefined;

  constructor(folder: string) {
    this.fd = openSync(folder, 'r');
  }

  /** Resolves once all that was written before this call is on disk. Rejects with a Refusal. */
  flush(): Promise<void> {
    // A flush under way may have passed over what the caller wrote. With none, those who come in this turn share one.
    this.next ??= (this.running ?? new Promise(setImmediate)).then(() => {
      this.next = undefined;
      return this.start();
    });
    return this.next;
  }

  private start(): Promise<void> {
    const flush = syncfs(this.fd).catch((error) => {
      const message = `The task's files could not be flushed (${messageOf(error)}), so its step was not logged.`;
      throw new Refusal(isOutOfRoom(error) ? 'disk_full' : 'unavailable', message);
    });
    const finish = (): void => {
      this.running = undefined;
    };
    this.running = flush.then(finish, finish);
    return flush;
  }
}
