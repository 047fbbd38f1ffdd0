// What the tests of the log alone share: no core, no tasks.
import { join } from 'node:path';
import type { Draft } from '../../../core/log/appender.ts';
import type { OutlineRules } from '../../../core/log/archive/outline.ts';
import { writeDrafts } from '../../../core/log/archive/write.ts';
import { Log, type LogOptions } from '../../../core/log/log.ts';
import type { Reducer } from '../../../core/log/replay.ts';
import { realDisk } from '../../../core/system/disk.ts';

/** The state is the seq of every line that was applied. */
export const seqs: Reducer<number[]> = {
  format: 'seqs',
  empty: () => [],
  apply: (state, line) => void state.push(line.seq),
  outlineOf: ({ seq, type, task }) => Buffer.from(JSON.stringify({ seq, type, task })),
  endsTask: () => false,
  isUnfinished: () => false,
  tidy() {},
  save: (state) => state,
  load: (saved) => saved as number[],
};

export function openLog(home: string, options: Partial<LogOptions<number[]>> = {}): Promise<Log<number[]>> {
  return Log.open({
    path: join(home, 'log.jsonl'),
    cacheFolder: join(home, 'cache'),
    reducer: seqs,
    broken(error) {
      throw error;
    },
    ...options,
  });
}

/** Archives on this thread. */
export function archive(log: Log<unknown>, disk = realDisk, rules: OutlineRules = seqs) {
  return log.archive({ write: (order) => writeDrafts(disk, order, rules) });
}

export function draft(type: string, task: string | undefined, fields: object): Draft {
  return { type, task, fields: Buffer.from(JSON.stringify(fields).slice(1, -1)) };
}

export const step = (text: string, task = 'ta'): Draft => draft('task.step', task, { text });

/** Events for `chained`, of three tasks in turn. */
export function steps(count: number, padding = '') {
  return Array.from({ length: count }, (_, n) => ({
    type: 'task.step',
    task: `t${n % 3}`,
    text: `é🚲 ${n + 1} ${padding}`,
  }));
}

/** Opens a damaged log as `serve --accept-damage` does. */
export async function openAccepting(home: string, options: Partial<LogOptions<number[]>> = {}) {
  const log = await openLog(home, { ...options, acceptDamage: true });
  const note = (data: object) => log.append('', [draft('note', undefined, { track: 'security', data })]);
  if (log.damage.unaccepted) await log.acceptDamage(note);
  return log;
}

/** The text of every line that the reader gives. */
export async function readAll({ reader }: Log<number[]>, filter = {}, after = 0, last = reader.lines, limit?: number) {
  const texts: string[] = [];
  for await (const page of reader.pages(after, last, filter, limit)) texts.push(...page.map(({ bytes }) => `${bytes}`));
  return texts;
}

/** Resolves to the message of the error that `promise` must reject with. */
export function failureOf(promise: Promise<unknown>): Promise<string> {
  return promise.then(
    () => Promise.reject(new Error('It should have failed.')),
    (error) => error.message,
  );
}
