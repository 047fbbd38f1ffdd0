import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type TestBox, until } from '../../core/clients/testing/index.ts';
import { bigHome, taskId } from './big-log.ts';
import { Caller } from './caller.ts';
import { median, time } from './measure.ts';
import type { Stage } from './peers.ts';

const SETTLE_MS = 1_200_000;

/** A box on a log of many ended tasks. */
export class LargeBox {
  readonly box: TestBox;
  readonly log: string;
  readonly admin: Caller;
  /** How many the log began with. */
  readonly events: number;
  private readonly tasks: number;

  static async create(stage: Stage, tasks: number, eventsPerTask = 200): Promise<LargeBox> {
    const box = await stage.box({ home: bigHome(stage, tasks, eventsPerTask) });
    await box.stop();
    return new LargeBox(box, tasks, tasks * eventsPerTask);
  }

  private constructor(box: TestBox, tasks: number, events: number) {
    this.box = box;
    this.events = events;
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

  /** Resolves once the work in the background has ended too, so that it takes no time from what is measured. */
  async start(): Promise<void> {
    await this.box.start();
    await this.admin.send('GET', '/api/checkpoint');
    const { box } = this;
    const isChecked = async () => (await box.api('GET', '/api/health')).json.chain === 'intact';
    const isSketching = () => spawnSync('pgrep', ['-P', String(box.pid), '-f', 'audit.js']).status === 0;
    const isQuiet = async () => (await sleep(200, true)) && (await isChecked()) && !isSketching();
    await until('the audit and the sketches', isQuiet, SETTLE_MS);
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
