import { type Command, Option } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import { TASK_FILTERS, TASK_SORTS, type TaskSort } from '../../../../shared/history.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { latestOf, type TaskRow } from '../../../../shared/task-standing.ts';
import { formatCents } from '../../../../shared/text.ts';
import { queryOf } from '../../admin.ts';
import { parseSearchText } from '../history.ts';
import { adminOf, dataCommand, type JsonOption, parseWhole } from '../options.ts';
import { formatTime, print, printFields, printJson, printTable, report, shorten } from '../output.ts';
import { show } from '../show/index.ts';

interface ListOptions extends JsonOption {
  state?: string;
  last?: number;
  grep?: string;
  sort?: TaskSort;
}

type ListedTask = TaskRow & { logBytes?: number };

/** The third column, which shows what the list is sorted by, unless that is the cost. */
const ORDER_COLUMNS = {
  created: ['CREATED (UTC)', ({ createdAt }) => formatTime(createdAt)],
  updated: ['UPDATED (UTC)', ({ updatedAt }) => formatTime(updatedAt)],
  quota: ['IN THE LOG', ({ logBytes = 0 }) => formatSize(logBytes)],
} satisfies Record<string, [heading: string, cell: (task: ListedTask) => string]>;

function printTasks(tasks: ListedTask[], isFiltered: boolean, sort: TaskSort = 'cost'): void {
  if (tasks.length === 0) {
    print(isFiltered ? 'No task matches.' : 'No tasks. Start one with: boxlog run -- COMMAND');
    return;
  }
  const [heading, cell] = ORDER_COLUMNS[sort === 'cost' ? 'created' : sort === 'quota' ? sort : 'updated'];
  printTable([
    ['ID', 'STATE', heading, 'COST', 'TITLE', 'LATEST'],
    ...tasks.map((task) => {
      const { id, state, costCents, title } = task;
      return [id, state, cell(task), formatCents(costCents), shorten(String(title), 32), latestOf(task)];
    }),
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
    Writes: status.logProblem,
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
    .addOption(new Option('--state <state>', 'only tasks in this state').choices(TASK_FILTERS))
    .option('--last <count>', 'only the newest so many or, with --sort, the first so many', parseWhole)
    .option(
      '--grep <text>',
      'only tasks whose title, prompt, command, folder, latest step, summary or error holds this',
      parseSearchText,
    )
    .addOption(
      new Option('--sort <by>', 'put the most costly, the largest, the latest or the most urgent first').choices(
        TASK_SORTS,
      ),
    )
    .action(async ({ state, last, grep, sort, json }: ListOptions, command: Command) => {
      const [admin, query] = [adminOf(command), queryOf({ state, last, q: grep, sort })];
      if (json) return printJson(await admin.text(`/api/tasks${query}`));
      printTasks(await admin.get(`/api/task-rows${query}`), state !== undefined || grep !== undefined, sort);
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
