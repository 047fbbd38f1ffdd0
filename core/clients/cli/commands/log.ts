import type { Command } from 'commander';
import { drained } from '../../../../shared/drained.ts';
import { wholeLines } from '../../../../shared/text-streams.ts';
import { queryOf } from '../../admin.ts';
import { followLog } from '../follow.ts';
import { adminOf, dataCommand, type JsonOption, parseWhole, taskPath } from '../options.ts';
import { eventLine, parseExact, print, printJson } from '../output.ts';

interface Options extends JsonOption {
  follow?: boolean;
  task?: string;
  type?: string;
  after?: number;
  tail?: number;
}

async function log({ follow, task, type, after, tail: last, json }: Options, command: Command): Promise<void> {
  const admin = adminOf(command);
  // A mistyped id would otherwise look like a quiet task.
  if (task !== undefined) await admin.get(taskPath(task, '?last=0'));
  const selection = { task, type, after, last };
  const batches = follow
    ? followLog(admin, selection)
    : wholeLines((await admin.stream(`/api/log${queryOf({ ...selection, as: 'lines' })}`)).setEncoding('utf8'));
  const width = process.stdout.isTTY ? process.stdout.columns || undefined : undefined;
  for await (const lines of batches) {
    if (json) printJson(lines.join('\n'));
    else print(...lines.map((line) => eventLine(parseExact(line), width)));
    if (process.stdout.writableNeedDrain) await drained(process.stdout);
  }
}

export function register(program: Command): void {
  dataCommand(program, 'log', 'print events, one a line; with --json, as they are stored')
    .option('-f, --follow', 'go on printing new events, through restarts of the core')
    .option('--task <id>', "only this task's")
    .option('--type <type>', 'only this type, such as task.step')
    .option('--after <seq>', 'only those after this seq', parseWhole)
    .option('--tail <count>', 'only the last so many', parseWhole)
    .action(log);
}
