/** Shares out a fixed amount, first come first served. With a capacity of 1 it runs jobs one after another. */
export class Semaphore {
  private free: number;
  private readonly waiting: { amount: number; admit: () => void }[] = [];

  constructor(capacity: number) {
    this.free = capacity;
  }

  get hasWaiters(): boolean {
    return this.waiting.length > 0;
  }

  /**
   * Runs `job` once `amount`, which must not exceed the capacity, is free, and holds it until the job settles.
   * A job that turns out to need less says so with `keepOnly`.
   */
  async run<T>(job: (keepOnly: (amount: number) => void) => T | Promise<T>, amount = 1): Promise<T> {
    if (this.waiting.length === 0 && amount <= this.free) this.free -= amount;
    else await new Promise<void>((admit) => this.waiting.push({ amount, admit }));
    let held = amount;
    const keepOnly = (kept: number): void => {
      this.free += held - kept;
      held = kept;
      for (let next = this.waiting[0]; next && next.amount <= this.free; next = this.waiting[0]) {
        this.waiting.shift();
        this.free -= next.amount;
        next.admit();
      }
    };
    try {
      return await job(keepOnly);
    } finally {
      keepOnly(0);
    }
  }
}

/** A lock for each key: runs the jobs of one key one after another. A key with no jobs takes no memory. */
export class KeyedLock {
  private readonly queues = new Map<string, { semaphore: Semaphore; jobs: number }>();

  async run<T>(key: string, job: () => T | Promise<T>): Promise<T> {
    const queue = this.queues.get(key) ?? { semaphore: new Semaphore(1), jobs: 0 };
    if (queue.jobs++ === 0) this.queues.set(key, queue);
    try {
      return await queue.semaphore.run(job);
    } finally {
      if (--queue.jobs === 0) this.queues.delete(key);
    }
  }
}
