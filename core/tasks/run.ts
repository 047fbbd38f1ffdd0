import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Exit, Worker } from '../sandbox/types.ts';
import { Tail } from './output.ts';

/** Someone at the other end of a worker's input and output, as `boxlog run` is. */
export interface Attachment {
  input: Readable;
  /** The worker waits until this resolves. */
  output(stream: 'stdout' | 'stderr', chunk: Buffer): Promise<void>;
}

/** Between reads of a worker's output, so that one that prints without end costs the core little. */
const READ_PAUSE_MS = 1;

/** One run of a task's worker, with the tail of what it printed. */
export class Run {
  readonly worker: Worker;
  readonly output = new Tail();
  readonly errors = new Tail();
  /** Resolves once the worker is gone and all its output has been read. */
  readonly finished: Promise<Exit>;

  constructor(worker: Worker, attachment: Attachment | undefined) {
    this.worker = worker;
    // A worker need not read its input.
    worker.stdin.on('error', () => attachment?.input.resume());
    if (attachment) attachment.input.pipe(worker.stdin);
    else worker.stdin.end();
    const reads = (['stdout', 'stderr'] as const).map(async (stream) => {
      for await (const chunk of worker[stream]) {
        this.output.add(chunk);
        if (stream === 'stderr') this.errors.add(chunk);
        await attachment?.output(stream, chunk);
        await sleep(READ_PAUSE_MS);
      }
    });
    this.finished = Promise.allSettled(reads).then(() => worker.exited);
  }
}
