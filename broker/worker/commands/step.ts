import { parseArgs } from 'node:util';
import { LARGE_BODY_BYTES } from '../../../shared/limits.ts';
import { isObject } from '../../../shared/objects.ts';
import { connect, fromJson, readInput, runCommand, toJson } from '../command.ts';
import type { Connection } from '../connection.ts';
import { freshKey } from '../keys.ts';
import { type LineOptions, logLines } from '../step-lines.ts';

const SHOWN_REFUSALS = 10;

const HELP = `Usage: boxlog step [options] TEXT
       PROGRAM | boxlog step --lines [options]

Log a step from inside a task. Exits 0 once the step is on disk.
With - as TEXT, the text is read from standard input.

Options:
  --lines      log each line of standard input as a step, as it arrives
  --data JSON  a value to log with the text
  --summary    make the text the task's summary
  --key KEY    log this step once, however often the command runs
  --json       print the event as it was logged
  -h, --help   show this help

Examples:
  boxlog step "Tests pass" --data '{"passed": 41}'
  git diff --stat | boxlog step --summary -
  npm test 2>&1 | boxlog step --lines
  boxlog step -- "- a text that starts with a dash"
`;

function asSummary(data: unknown = {}): object {
  if (!isObject(data)) throw new Error('With --summary, --data must be a JSON object.');
  return { ...data, summary: true };
}

/** Goes on past a line that is refused, since stopping would end the program that writes them. */
async function logInput(
  connection: Connection,
  options: Omit<LineOptions, 'onAnswer'>,
  print: (event: string) => void,
) {
  let refused = 0;
  const onAnswer: LineOptions['onAnswer'] = (number, answer) => {
    if (typeof answer === 'string') print(answer);
    else if (++refused <= SHOWN_REFUSALS) process.stderr.write(`Line ${number} was not logged. ${answer.message}\n`);
  };
  await logLines(connection, process.stdin, { ...options, onAnswer });
  if (refused > SHOWN_REFUSALS) throw new Error(`${refused} lines were not logged.`);
  if (refused > 0) process.exitCode = 1;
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
      lines: { type: 'boolean' },
    },
  });
  const words = positionals.join(' ');
  if (values.lines && words !== '' && words !== '-')
    throw new Error('--lines reads standard input, and takes no TEXT.');
  if (!values.lines && positionals.length === 0) {
    throw new Error('Give the text of the step, as in: boxlog step "Tests pass"');
  }
  const given = values.data === undefined ? undefined : fromJson(values.data, '--data');
  const data = values.summary ? asSummary(given) : given;
  const connection = connect();
  const print = (event: string) => values.json && process.stdout.write(`${event.trimEnd()}\n`);

  if (values.lines) return logInput(connection, { data, key: values.key }, print);
  const text = words === '-' ? (await readInput(LARGE_BODY_BYTES)).replace(/\r?\n$/, '') : words;
  print(await connection.send('/step', toJson({ text, data, key: values.key ?? freshKey() })));
});
