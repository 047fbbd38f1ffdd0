import { type Command, Option } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import { isLive, TASK_STATES, type Task } from '../../../../shared/events.ts';
import { TASK_SORTS } from '../../../../shared/history.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCents } from '../../../../shared/text.ts';
import { queryOf } from '../../admin.ts';
import { parseSearchText } from '../history.ts';
import { adminOf, dataCommand, type JsonOption, parseWhole } from '../options.ts';
import { formatTime, print, printFields, printTable, report, shorten } from '../output.ts';
import { show } from '../show/index.ts';

interface ListOptions extends JsonOption {
  state?: string;
  last?: number;
  grep?: string;
  sort?: string;
}

function printTasks(tasks: Task[], isFiltered: boolean): void {
  if (tasks.length === 0) {
    print(isFiltered ? 'No task matches.' : 'No tasks. Start one with: boxlog run -- COMMAND');
    return;
  }
  printTable([
    ['ID', 'STATE', 'CREATED (UTC)', 'COST', 'TITLE', 'LATEST'],
    ...tasks.map(({ id, state, createdAt, costCents, title, error, summary, step }) => [
      ...[id, state, formatTime(createdAt), formatCents(costCents), shorten(String(title), 32)],
      isLive(state) ? step : (error ?? summary ?? step),
    ]),
  ]);
}

function printStatus(status: Status): void {
  const { log, chain, disk } = status;
  const counts = (record: object): string =>
    Object.entries(record)
      .flatMap(([name, count]) => (count > 0 ? [`${count} ${name}`] : []))
      .join(', ') || 'none';
  printFields({
    Core: `pid ${status.pid}, since ${formatTime(status.startedAt)} UTC${status.isolated ? '' : ', without isolation'}`,
    State: status.paused ? 'paused (boxlog resume)' : status.draining ? 'stopping' : 'running',
    Portal: status.url && `${status.url} (boxlog open)`,
    Log: `${log.seq} events, ${formatSize(log.bytes)}`,
    Chain: chain.message ? `${chain.state}: ${chain.message}` : chain.state,
    Disk: `${formatSize(disk.freeBytes)} free of ${formatSize(disk.sizeBytes)}`,
    Tasks: counts(status.tasks),
    Refusals: counts(status.refused),
    Vault: status.vaultProblem,
    Policy: status.policyProblem,
    ...Object.fromEntries(
      status.readers.map(({ name, lagEvents, error }) => [
        `Reader ${name}`,
        `${lagEvents} events behind. ${error ?? ''}`,
      ]),
    ),
  });
}

export function register(program: Command): void {
  dataCommand(program, 'tasks', 'list tasks, oldest first')
    .addOption(new Option('--state <state>', 'only tasks in this state').choices([...TASK_STATES, 'live', 'ended']))
    .option('--last <count>', 'only the newest so many', parseWhole)
    .option(
      '--grep <text>',
      'only tasks whose title, prompt, command, folder, latest step, summary or error holds this',
      parseSearchText,
    )
    .addOption(new Option('--sort <by>', 'put the most costly, the largest or the latest first').choices(TASK_SORTS))
    .action(async ({ state, last, grep, sort, ...options }: ListOptions, command: Command) => {
      const tasks = await adminOf(command).get<Task[]>(`/api/tasks${queryOf({ state, last, q: grep, sort })}`);
      report(options, tasks, () => printTasks(tasks, state !== undefined || grep !== undefined));
    });

  dataCommand(
    program,
    'show <id>',
    'what a task did: its prompt, cost, programs, hosts, files and latest events',
  ).action(show);

  dataCommand(program, 'status', 'the core, the chain, the disk and the log readers').action(
    async (options: JsonOption, command: Command) =>
      report(options, await adminOf(command).get<Status>('/api/status'), printStatus),
  );
}
