import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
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

/** What a worker printed longer than this before it failed is not why it failed. */
const LAST_WORDS_MS = 5000;

/** One run of a task's worker, with the tail of what it printed. */
export class Run {
  readonly worker: Worker;
  readonly output = new Tail();
  /** Resolves once the worker is gone and all its output has been read. */
  readonly finished: Promise<Exit>;
  private readonly errors = new Tail();
  /** When it last wrote to standard error, and when it was gone. */
  private errorAt = 0;
  private exitAt = 0;

  constructor(worker: Worker, attachment: Attachment | undefined) {
    this.worker = worker;
    // A worker need not read its input.
    worker.stdin.on('error', () => attachment?.input.resume());
    if (attachment) attachment.input.pipe(worker.stdin);
    else worker.stdin.end();
    const reads = (['stdout', 'stderr'] as const).map(async (stream) => {
      for await (const chunk of worker[stream]) {
        this.output.add(chunk);
        if (stream === 'stderr') {
          this.errors.add(chunk);
          this.errorAt = performance.now();
        }
        await attachment?.output(stream, chunk);
        await sleep(READ_PAUSE_MS);
      }
    });
    this.finished = Promise.allSettled(reads).then(() => worker.exited);
    void worker.exited.then(() => {
      this.exitAt = performance.now();
    });
  }

  /** The end of its standard error, unless it worked on for a while after writing that. */
  lastErrors(scrubber: Scrubber): string {
    return this.exitAt - this.errorAt > LAST_WORDS_MS ? '' : this.errors.text(scrubber);
  }
}
