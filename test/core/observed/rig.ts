import { expect } from 'chai';
import { ok } from '../../support.ts';

export const PYTHON = '/usr/bin/python3';

export const sh = (script) => ['sh', '-ec', script];
export const python = (source) => [PYTHON, '-c', source];

/** Runs a command to its end. Gives the task as it ended, its events by type, and what it printed. */
export async function run(box, command, spec = {}, state = 'done') {
  const task = await box.spawn({ command, ...spec });
  const ended = await task.ended(20_000);
  const { output } = ok(await box.api('GET', `/api/tasks/${task.id}/output`));
  expect(ended.state, `${ended.error}\n${output}`).to.equal(state);
  const all = await task.events();
  return { ...ended, output, all, of: (type) => all.filter((event) => event.type === type) };
}

export const sum = (events, field) => events.reduce((total, event) => total + (event[field] ?? 1), 0);

/** A shell loop of so many rounds. */
export const repeat = (count, body) => `i=0; while [ $i -lt ${count} ]; do i=$((i+1)); ${body}; done`;

/** Has a worker wait for a file in its task's folder, without starting a program. */
export const WAIT_FOR_GO = `until [ -e /box/task/go ]; do :; done`;
