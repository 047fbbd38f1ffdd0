import type { Command } from 'commander';
import { drained } from '../../../../shared/drained.ts';
import type { LogEvent } from '../../../../shared/events.ts';
import { findMatch, patternOf } from '../../../../shared/match.ts';
import { queryOf } from '../../admin.ts';
import { followLog } from '../follow.ts';
import { linesOf, parseSearchText, printExcerpt, type TimeRange, withTimeRange } from '../history.ts';
import { adminOf, dataCommand, type JsonOption, parseWhole, taskPath } from '../options.ts';
import { eventLine, parseExact, print, printJson } from '../output.ts';

interface Options extends JsonOption, TimeRange {
  follow?: boolean;
  task?: string;
  type?: string;
  grep?: string;
  after?: number;
  tail?: number;
}

/** In a pipe, `--grep` cuts an event's line at this length, so that the match is easy to find. */
const WHOLE_LINE_CHARS = 400;
/** The seq, the day, the time, the task and the type, with which an event's line begins. */
const ENVELOPE = /^\s*(\S+\s+){5}/;
const INDENT = ' '.repeat(8);

/** An event's usual line and, where that does not show the match, a second line that does. */
function printFound(event: LogEvent, pattern: RegExp, width = WHOLE_LINE_CHARS): void {
  const line = eventLine(event, width);
  const excerpt = findMatch(event, pattern);
  const envelope = ENVELOPE.exec(line)?.[0].length ?? 0;
  const found = pattern.exec(line.slice(envelope));
  if (!found) {
    print(line);
    if (excerpt) printExcerpt(`${INDENT}${excerpt.field}: `, excerpt, width);
    return;
  }
  const [at, match] = [envelope + found.index, found[0]];
  const parts = { field: '', before: '', match, after: line.slice(at + match.length) };
  printExcerpt(line.slice(0, at), parts, Number.POSITIVE_INFINITY);
}

async function log(options: Options, command: Command): Promise<void> {
  const { follow, task, type, grep: q, since, until, after, tail: last, json } = options;
  const admin = adminOf(command);
  // A mistyped id would otherwise look like a quiet task.
  if (task !== undefined) await admin.get(taskPath(task, '?last=0'));
  const selection = { task, type, q, since, until, after, last };
  const batches = follow
    ? followLog(admin, selection)
    : linesOf(await admin.stream(`/api/log${queryOf({ ...selection, as: 'lines' })}`));
  const width = process.stdout.isTTY ? process.stdout.columns || undefined : undefined;
  const pattern = q === undefined ? undefined : patternOf(q);
  for await (const lines of batches) {
    if (json) printJson(lines.join('\n'));
    else if (pattern) for (const line of lines) printFound(parseExact(line), pattern, width);
    else print(...lines.map((line) => eventLine(parseExact(line), width)));
    if (process.stdout.writableNeedDrain) await drained(process.stdout);
  }
}

export function register(program: Command): void {
  withTimeRange(dataCommand(program, 'log', 'print events, one a line; with --json, as they are stored'))
    .option('--grep <text>', 'only those that hold this text, in any letter case', parseSearchText)
    .option('-f, --follow', 'go on printing new events, through restarts of the core')
    .option('--task <id>', "only this task's")
    .option('--type <type>', 'only this type, such as task.step')
    .option('--after <seq>', 'only those after this seq', parseWhole)
    .option('--tail <count>', 'only the last so many', parseWhole)
    .action(log);
}
