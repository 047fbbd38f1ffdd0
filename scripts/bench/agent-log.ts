// The log of three agents that work at once, with events of the sizes that a coding agent's have.
import { sha256 } from '../../shared/hash.ts';
import { FIRST_PREV } from '../../shared/line.ts';
import { specSchema } from '../../shared/spec.ts';
import { seeded, textOf } from './text.ts';

const TASKS = {
  long: { turns: 2000, programsPerTurn: 25 },
  short: { turns: 5, programsPerTurn: 25 },
  build: { turns: 1, programsPerTurn: 50_000 },
};

type Event = [type: string, fields: object];

function* eventsOf(title: string, { turns, programsPerTurn }: typeof TASKS.long): Generator<Event> {
  const random = seeded(1);
  const [model, tokens] = ['a-model', { input: 300, cacheRead: 40_000, output: 200 }];
  yield ['task.created', { spec: specSchema.parse({ title }) }];
  for (let turn = 0; turn < turns; turn++) {
    const [key, said, input] = [`call-${turn}`, textOf(300, random), { command: textOf(80, random) }];
    const heard = `user: ${turn > 0 ? '[tool result] ' : ''}${textOf(4000, random)}`;
    yield ['model.call', { key, model, worst: { cents: 50, tokens }, input: heard }];
    yield ['model.result', { key, status: 200, output: `${said}\n[tool use: Bash] ${JSON.stringify(input)}` }];
    yield ['cost', { key, cents: 1.5, what: 'model call', model, tokens, metered: true }];
    yield ['task.step', { text: said }];
    yield ['tool.call', { key, tool: 'Bash', input, reported: true }];
    for (let n = 0; n < programsPerTurn; n++) {
      const path = `/usr/bin/program-${n % 40}`;
      yield ['exec', { path, argv: [path, '-c', input.command], cwd: '/work', pid: n + 2, parent: 1 }];
    }
    yield ['tool.result', { key, ok: true, output: { stdout: textOf(2000, random) }, reported: true }];
  }
  yield ['task.state', { state: 'done' }];
}

/** Its tasks are `long`, `short` and `build`. */
export function agentLog(): string {
  const working = new Map(Object.entries(TASKS).map(([task, size]) => [task, eventsOf(task, size)]));
  let [seq, prev, text] = [0, FIRST_PREV, ''];
  while (working.size > 0) {
    for (const [task, own] of working) {
      const next = own.next().value;
      if (next) {
        const line = JSON.stringify({
          seq: ++seq,
          at: new Date(seq * 100).toISOString(),
          type: next[0],
          task,
          ...next[1],
          prev,
        });
        [prev, text] = [sha256(line), `${text}${line}\n`];
      } else working.delete(task);
    }
  }
  return text;
}
