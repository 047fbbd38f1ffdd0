import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { type TestBox, until } from '../../core/clients/testing/index.ts';
import { taskId, writeBigLog } from './big-log.ts';
import { Caller } from './caller.ts';
import { median, time } from './measure.ts';
import type { Stage } from './peers.ts';

/** A box on a log of many ended tasks. */
export class LargeBox {
  readonly box: TestBox;
  readonly log: string;
  readonly admin: Caller;
  private readonly tasks: number;

  static async create(stage: Stage, tasks: number, eventsPerTask = 200): Promise<LargeBox> {
    const home = stage.folder();
    writeBigLog(join(home, 'log.jsonl'), tasks, () => eventsPerTask);
    const box = await stage.box({ home });
    await box.stop();
    return new LargeBox(box, tasks);
  }

  private constructor(box: TestBox, tasks: number) {
    this.box = box;
    this.tasks = tasks;
    this.log = join(box.home, 'log.jsonl');
    this.admin = new Caller(join(box.home, 'api.sock'));
  }

  /** Milliseconds from starting the process until it answers. It is stopped again. */
  async bootMs(withCache: boolean): Promise<number> {
    if (!withCache) rmSync(join(this.box.home, 'cache'), { recursive: true });
    const ms = await time(() => this.box.start());
    await this.box.stop();
    return ms;
  }

  /** Resolves once the check in the background has ended too, so that it takes no time from what is measured. */
  async start(): Promise<void> {
    await this.box.start();
    await until('the audit', async () => (await this.box.api('GET', '/api/health')).json.chain === 'intact', 600_000);
  }

  /** The median over tasks from all over the log, each read for the first time. */
  async readTaskMs(): Promise<number> {
    const samples: number[] = [];
    for (let n = 0; n < 50; n++) {
      const id = taskId(Math.floor(Math.random() * this.tasks));
      samples.push(await time(() => this.admin.send('GET', `/api/tasks/${id}`)));
    }
    return median(samples);
  }
}
