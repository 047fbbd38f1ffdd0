import { messageOf } from '../../../shared/errors.ts';
import { isObject } from '../../../shared/objects.ts';
import { BrokerApi } from '../api.ts';
import { connect } from '../command.ts';
import { ACTIONS, splitWord } from './actions.ts';

/**
 * Runs the task's prompt, starting after the last line that has a step. Rejects with the text of a `fail`, or with
 * the number of a line that can't be run. Blank lines have no `n`, but count in that number as they do in an editor.
 */
export async function runScript(): Promise<void> {
  const connection = connect();
  const box = new BrokerApi(connection);
  const { task, steps } = await box.task();
  const logged = steps.reduce(
    (highest, { data }) => (isObject(data) && typeof data.n === 'number' ? Math.max(highest, data.n) : highest),
    0,
  );

  let n = 0;
  for (const [index, source] of task.prompt.split('\n').entries()) {
    // `trim` also removes a byte order mark, and the CR of a CRLF.
    const text = source.trim();
    if (text === '') continue;
    const [command, rest] = splitWord(text);
    if (++n > logged) {
      try {
        const action = ACTIONS.get(command);
        if (!action) throw new Error(`Unknown command. The commands are ${[...ACTIONS.keys()].join(', ')}.`);
        const line = { n, key: `line-${n}` };
        const log = (step: string, data?: object) => box.step(step, { n: line.n, ...data }, { key: line.key });
        await action({ ...line, text, rest, task: task.id, box, connection, log });
      } catch (error) {
        throw new Error(`Line ${index + 1} of the script: ${messageOf(error)}`);
      }
    }
    // Also when its step is in the log already: a crash just after that must not turn the failure into a success.
    if (command === 'fail') throw new Error(rest || 'The script failed.');
  }
}
