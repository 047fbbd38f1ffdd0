import { setTimeout as sleep } from 'node:timers/promises';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import type { Exit, Worker } from '../sandbox/types.ts';
import type { Attachments } from './attachments.ts';
import { causeOfFailure } from './failure-cause.ts';
import { Tail } from './output.ts';

/** Between reads of a worker's output, so that one that prints without end costs the core little. */
const READ_PAUSE_MS = 1;
/** A terminal's output is searched for its modes, and the pause is longer if that took long. */
const PAUSE_PER_WORK = 4;

/** What a worker printed longer than this before it failed is not why it failed. */
const LAST_WORDS_MS = 5000;

/** One run of a task's worker, with the tail of what it printed. */
export class Run {
  readonly worker: Worker;
  readonly output: Tail;
  /** Resolves once the worker is gone and all its output has been read. */
  readonly finished: Promise<Exit>;
  private readonly errors: Tail;
  /** When it last wrote to standard error, and when it was gone. */
  private errorAt = 0;
  private exitAt = 0;

  constructor(worker: Worker, attachments: Attachments) {
    this.worker = worker;
    this.output = new Tail(worker.resize !== undefined);
    this.errors = worker.resize ? this.output : new Tail();
    attachments.connect(worker);
    const reads = (['stdout', 'stderr'] as const).map(async (stream) => {
      for await (const chunk of worker[stream]) {
        const tookMs = worker.resize ? await attachments.noteModes(chunk) : 0;
        this.output.add(chunk);
        if (stream === 'stderr') this.errors.add(chunk);
        if (stream === 'stderr' || worker.resize) this.errorAt = performance.now();
        await attachments.show(stream, chunk);
        await sleep(Math.max(READ_PAUSE_MS, tookMs * PAUSE_PER_WORK));
      }
    });
    this.finished = Promise.allSettled(reads).then(() => worker.exited);
    void worker.exited.then(() => {
      this.exitAt = performance.now();
    });
  }

  /** Why it exited with this code, as far as its last words tell. */
  async causeOfFailure(code: number, scrubber: Scrubber): Promise<string> {
    const isRecent = this.exitAt - this.errorAt <= LAST_WORDS_MS;
    // If they cannot be read, the task must still end, and the exit code is its cause.
    const cause = causeOfFailure(code, isRecent ? await this.errors.text(scrubber).catch(() => '') : '');
    // On a terminal errors are mixed with all else, so the line may be no cause at all.
    const isUnsure = this.worker.resize && !cause.startsWith('The worker exited');
    return isUnsure ? `The worker exited with code ${code}, after showing: ${cause}` : cause;
  }
}
