import { once } from 'node:events';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'undici';
import { type TestTask, until } from '../../core/clients/testing/index.ts';
import { wholeLines } from '../../shared/text-streams.ts';
import type { Ledger } from './ledger.ts';
import type { Random } from './random.ts';

const RETRY_MS = 5;
const BATCH_STEPS = 5;
/** A stream has up to this many steps in flight. */
const STREAM_STEPS = 8;
const LARGE_STEP_CHARS = 20_000;

/** One writer of each kind works for every task. A keyed one sends its step again until it gets an answer. */
const KINDS = ['plain', 'keyed', 'batch', 'large'] as const;

const padding = (count: number): string => 'é🚲"\n'.repeat(count);

/** Writers that post steps until stopped, through any fault, and enter every answer in a ledger. */
export class Load {
  /** How many requests got 507. */
  diskFull = 0;
  private readonly ledger: Ledger;
  private readonly random: Random;
  private readonly writers: Promise<void>[];
  private readonly answered = new Set<string>();
  private going = true;

  constructor(tasks: TestTask[], ledger: Ledger, random: Random) {
    this.ledger = ledger;
    this.random = random;
    this.writers = tasks.flatMap((task) => [...KINDS.map((kind) => this.write(task, kind)), this.stream(task)]);
  }

  /** Resolves once every writer has had a step acknowledged since this call: appending still works. */
  async flowing(): Promise<void> {
    this.answered.clear();
    await until('every writer to be acknowledged', () => this.answered.size === this.writers.length, 60_000);
  }

  async stop(): Promise<void> {
    this.going = false;
    await Promise.all(this.writers);
  }

  private async write(task: TestTask, kind: (typeof KINDS)[number]): Promise<void> {
    const client = new Client('http://box', { socketPath: task.socket });
    const writer = `${task.id} ${kind}`;
    while (this.going) {
      const key = crypto.randomUUID();
      const filler = padding(this.random(kind === 'large' ? LARGE_STEP_CHARS / 5 : 40));
      const texts = Array.from({ length: kind === 'batch' ? BATCH_STEPS : 1 }, (_, n) => `${key} ${n} ${filler}`);
      const steps = texts.map((text) => (kind === 'keyed' ? { text, key } : { text }));
      const send = () => (kind === 'batch' ? this.post(client, '/steps', steps) : this.post(client, '/step', steps[0]));
      let answer = await send();
      const wasUnknown = answer.status === 0;
      while (kind === 'keyed' && answer.status === 0 && this.going) answer = await send();
      for (const [n, text] of texts.entries()) {
        if (answer.status === 200) this.ledger.acknowledged.set(text, answer.seq + n);
        else if (!wasUnknown) this.ledger.refused.add(text);
      }
      if (answer.status === 200) this.answered.add(writer);
    }
    await client.destroy();
  }

  /** Keeps a stream open. Every other step has a key, and is sent again on the next stream if it got no answer. */
  private async stream(task: TestTask): Promise<void> {
    let open: { text: string; key?: string; wasUnknown?: true }[] = [];
    for (; this.going; await sleep(RETRY_MS)) {
      const sending = request({ socketPath: task.socket, agent: false, method: 'POST', path: '/stream' });
      const send = (steps: typeof open) => sending.write(steps.map((step) => `${JSON.stringify(step)}\n`).join(''));
      const sendMore = (): void => {
        const steps = Array.from({ length: 1 + this.random(STREAM_STEPS - open.length) }, (_, n) => {
          const key = crypto.randomUUID();
          return { text: `${key} ${padding(this.random(40))}`, key: n % 2 ? key : undefined };
        });
        open.push(...steps);
        send(steps);
      };
      try {
        sending.on('error', () => {});
        if (open.length > 0) send(open);
        else sendMore();
        const [response] = await once(sending, 'response');
        for await (const lines of wholeLines(response.setEncoding('utf8'))) {
          const answers: { seq?: number; code?: string }[] = lines.map((line) => JSON.parse(line));
          for (const { seq, code } of answers) {
            const { text, wasUnknown } = open.shift() as (typeof open)[number];
            if (seq !== undefined) {
              this.ledger.acknowledged.set(text, seq);
              this.answered.add(`${task.id} stream`);
            } else if (!wasUnknown) this.ledger.refused.add(text);
            if (code === 'disk_full') this.diskFull++;
          }
          if (!this.going) break;
          if (answers.some(({ code }) => code)) await sleep(RETRY_MS);
          sendMore();
        }
      } catch {
        // The broker or the core is dead, so the outcome of each open step is unknown.
      }
      sending.destroy();
      open = open.filter(({ key }) => key).map((step) => ({ ...step, wasUnknown: true }));
    }
  }

  /** The status is 0 if there was no answer. */
  private async post(client: Client, path: string, body: unknown): Promise<{ status: number; seq: number }> {
    let answer = { status: 0, seq: 0 };
    try {
      const response = await client.request({ method: 'POST', path, body: JSON.stringify(body) });
      const { seq, first } = (await response.body.json()) as { seq?: number; first: number };
      answer = { status: response.statusCode, seq: seq ?? first };
    } catch {
      // The broker or the core is dead, so the outcome is unknown.
    }
    if (answer.status === 507) this.diskFull++;
    if (answer.status !== 200) await sleep(RETRY_MS);
    return answer;
  }
}
