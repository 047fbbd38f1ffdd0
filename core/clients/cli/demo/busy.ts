import { setTimeout as sleep } from 'node:timers/promises';
import { isLive } from '../../../../shared/events.ts';
import { KIB, MIB } from '../../../../shared/limits.ts';
import type { TestBox, TestTask } from '../../testing/index.ts';
import { accepted } from '../../testing/request.ts';
import { TemporaryHome } from '../../testing/temporary-home.ts';
import { CHORES, type Chore } from './chores.ts';
import { edit, leak, SPEND, SPENDER, stray } from './scenes.ts';

const LANES = 3;
/** About as many as fill the flooding task's quota. */
const QUICK_JOBS = 50;
const THINK_MS = 4000;
const TOOL_MS = 1200;
const NEXT_SPEND_MS = 15_000;

/** Pretend agents that an admin can pause, cancel or give more quota at any moment. */
class Cast {
  private readonly box: TestBox;
  private readonly signal: AbortSignal;

  constructor(box: TestBox, signal: AbortSignal) {
    this.box = box;
    this.signal = signal;
  }

  /** One chore after another, starting with this one. */
  async work(first: number): Promise<never> {
    for (let n = first; ; n++) {
      await this.whileRunning();
      await this.chore(CHORES[n % CHORES.length] as Chore);
    }
  }

  /** Fills a small quota and keeps trying, so that raising it shows. */
  async flood(): Promise<void> {
    const task = await this.box.spawn({ title: 'Collect the build logs', quota: { totalBytes: MIB } });
    for (let job = 1; await this.isLive(task); job++) {
      const log = 'compiling… ok\n'.repeat(Math.random() * 4.5 * KIB);
      await this.send(task, '/step', { text: `Attaching the log of job ${job}`, data: { log } });
      await this.pause(job < QUICK_JOBS ? TOOL_MS : THINK_MS);
    }
  }

  /** Keeps one question waiting. */
  async spend(): Promise<never> {
    for (;;) {
      await this.whileRunning();
      const script = ['say Comparing registrars', 'cost 3 a model call', 'say Paying the cheapest one', SPEND];
      const task = await this.box.fake(script, { title: 'Register a domain', ...SPENDER });
      while (await this.isLive(task)) await this.pause(THINK_MS);
      await this.pause(NEXT_SPEND_MS);
    }
  }

  private async chore({ title, moves, outcome }: Chore): Promise<void> {
    const task = await this.box.spawn({ title, quota: { totalBytes: 16 * KIB } });
    for (const [n, [text, tool, input, output]] of moves.entries()) {
      const key = `call-${n}`;
      await this.send(task, '/step', { text });
      await this.send(task, '/cost', { cents: Math.ceil(Math.random() * 18), what: 'a model call' });
      await this.send(task, '/report/call', { key, tool, input });
      await this.pause(TOOL_MS);
      await this.send(task, '/report/result', { key, ok: true, output });
      await this.pause(THINK_MS);
    }
    // An admin may have ended it already, which is a 409 and no harm.
    await this.box.api('POST', `/api/tasks/${task.id}/finish`, outcome);
  }

  /** Errors are ignored, because an admin may have cancelled the task, which removes its socket. */
  private async send(task: TestTask, path: string, body: object): Promise<void> {
    await this.whileRunning();
    await task.post(path, body).catch(() => {});
  }

  private async whileRunning(): Promise<void> {
    while (accepted<{ paused: boolean }>(await this.box.api('GET', '/api/health')).paused) await this.pause(TOOL_MS);
  }

  private async isLive(task: TestTask): Promise<boolean> {
    return isLive((await task.now()).state);
  }

  /** Waits about this long. Rejects when the demo ends. */
  private pause(ms: number): Promise<void> {
    return sleep(ms * (0.5 + Math.random()), undefined, { signal: this.signal });
  }
}

/** Runs tasks of every kind until the signal aborts. */
export async function keepBusy(box: TestBox, secret: string, signal: AbortSignal): Promise<void> {
  const folder = new TemporaryHome();
  const ended = new AbortController();
  const cast = new Cast(box, AbortSignal.any([signal, ended.signal]));
  try {
    await Promise.all([
      leak(box, secret, 'Debug the deploy script'),
      stray(box),
      edit(box, folder.path),
      cast.flood(),
      cast.spend(),
      ...Array.from({ length: LANES }, (_, lane) => cast.work(lane)),
    ]);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    ended.abort();
    await folder.remove();
  }
}
