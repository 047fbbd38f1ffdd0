/** Faster than the services' large models write, since an estimate should err high. */
const TOKENS_A_SECOND = 200;
/** A shorter silence is only the way to the service, and its reading of the prompt. */
const LEAST_SILENCE_MS = 2000;

/**
 * Estimates thinking by the time that it takes. The services bill all of it, but stream only a summary or nothing, and
 * count it only in a reply's last event. A task could otherwise take its answer and hang up before that.
 */
export class ThinkingClock {
  private readonly now: () => number;
  private since: number | undefined;
  private earlierMs = 0;

  constructor(now = () => performance.now()) {
    this.now = now;
  }

  get tokens(): number {
    return ((this.earlierMs + this.runningMs()) / 1000) * TOKENS_A_SECOND;
  }

  start(): void {
    this.since ??= this.now();
  }

  stop(): void {
    this.earlierMs += this.runningMs();
    this.since = undefined;
  }

  private runningMs(): number {
    const ms = this.since === undefined ? 0 : this.now() - this.since;
    return ms < LEAST_SILENCE_MS ? 0 : ms;
  }
}
