import { hash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { FIRST_PREV } from '../../shared/line.ts';
import { specSchema } from '../../shared/spec.ts';
import type { Stage } from './peers.ts';
import { seeded, textOf } from './text.ts';

/** How many lines the suites `history` and `proofs` give a long log. At least 20,000. */
export const LINES = Number(process.env.BENCH_LINES ?? 1_000_000);

/** How many tasks are at work at once, so that each task's lines lie scattered among the others'. */
const AT_ONCE = 20;
export const START_MS = Date.parse('2026-01-01T00:00:00Z');

export const taskId = (n: number): string => `t${n.toString(36).padStart(10, '0')}`;

/** One task's events: mostly steps, with a reported tool call, its result and a cost in every 20. */
function* eventsOf(n: number, count: number, texts: string[]): Generator<[type: string, fields: object]> {
  const task = taskId(n);
  const spec = { ...specSchema.parse({ title: `Task number ${n}` }), worker: 'external' };
  yield ['task.created', { spec, user: `box-${task}` }];
  yield ['task.state', { state: 'running', layers: [] }];
  for (let at = 3; at < count; at++) {
    const text = texts[(n + at) % texts.length] as string;
    const key = `call-${Math.floor(at / 20)}`;
    if (at % 20 === 5)
      yield ['tool.call', { key, tool: 'Bash', input: { command: text.slice(0, 120) }, reported: true }];
    else if (at % 20 === 6) yield ['tool.result', { key, ok: true, output: text, reported: true }];
    else if (at % 20 === 7) yield ['cost', { cents: 0.42, what: 'model', tokens: { input: 1200, output: 300 } }];
    else yield ['task.step', { text, data: { n: at } }];
  }
  yield ['task.state', n % 10 === 9 ? { state: 'failed', error: 'The tests still fail.' } : { state: 'done' }];
}

/**
 * Writes a chained log of ended tasks, about 450 bytes an event. Task `n` has the id `taskId(n)` and
 * `eventsPerTask(n)` events.
 */
export function writeBigLog(path: string, tasks: number, eventsPerTask: (n: number) => number = () => 200): void {
  const random = seeded(1);
  const texts = Array.from({ length: 997 }, () => textOf(275, random));
  const fd = openSync(path, 'w', 0o600);
  const working = new Map<number, Generator<[string, object]>>();
  let [started, seq, prev, chunk] = [0, 0, FIRST_PREV, ''];
  while (started < tasks || working.size > 0) {
    if (started < tasks && working.size < AT_ONCE)
      working.set(started, eventsOf(started, eventsPerTask(started++), texts));
    for (const [n, events] of working) {
      const next = events.next().value;
      if (!next) {
        working.delete(n);
        continue;
      }
      const at = new Date(START_MS + ++seq * 1000).toISOString();
      const line = JSON.stringify({ seq, at, type: next[0], task: taskId(n), ...next[1], prev });
      prev = hash('sha256', line);
      chunk += `${line}\n`;
    }
    if (chunk.length < 2 ** 20) continue;
    writeSync(fd, chunk);
    chunk = '';
  }
  writeSync(fd, chunk);
  closeSync(fd);
}

/** A home with such a log. If BENCH_KEEP names a folder, the home stays there for later runs, until it is archived. */
export function bigHome(stage: Stage, tasks: number, eventsPerTask: number): string {
  const kept = process.env.BENCH_KEEP;
  const home = kept ? join(kept, `${tasks}x${eventsPerTask}`) : stage.folder();
  const log = join(home, 'log.jsonl');
  if (existsSync(join(home, 'archive'))) rmSync(home, { recursive: true });
  if (existsSync(log)) return home;
  mkdirSync(home, { recursive: true });
  writeBigLog(`${log}.draft`, tasks, () => eventsPerTask);
  renameSync(`${log}.draft`, log);
  return home;
}
