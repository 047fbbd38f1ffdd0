import { parseArgs } from 'node:util';
import { LARGE_BODY_BYTES } from '../../../shared/limits.ts';
import { isObject } from '../../../shared/objects.ts';
import { connect, fromJson, readInput, runCommand, toJson } from '../command.ts';
import { freshKey } from '../keys.ts';

const HELP = `Usage: boxlog step [options] TEXT

Log a step from inside a task. Exits 0 once the step is on disk.
With - as TEXT, the text is read from standard input.

Options:
  --data JSON  a value to log with the text
  --summary    make the text the task's summary
  --key KEY    log this step once, however often the command runs
  --json       print the event as it was logged
  -h, --help   show this help

Examples:
  boxlog step "Tests pass" --data '{"passed": 41}'
  git diff --stat | boxlog step --summary -
  boxlog step -- "- a text that starts with a dash"
`;

function asSummary(data: unknown = {}): object {
  if (!isObject(data)) throw new Error('With --summary, --data must be a JSON object.');
  return { ...data, summary: true };
}

runCommand(HELP, async (args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      data: { type: 'string' },
      key: { type: 'string' },
      summary: { type: 'boolean' },
      json: { type: 'boolean' },
    },
  });
  if (positionals.length === 0) throw new Error('Give the text of the step, as in: boxlog step "Tests pass"');
  const given = values.data === undefined ? undefined : fromJson(values.data, '--data');
  const data = values.summary ? asSummary(given) : given;
  const connection = connect();

  const words = positionals.join(' ');
  const text = words === '-' ? (await readInput(LARGE_BODY_BYTES)).replace(/\r?\n$/, '') : words;
  const event = await connection.send('/step', toJson({ text, data, key: values.key ?? freshKey() }));
  if (values.json) process.stdout.write(`${event.trimEnd()}\n`);
});
