import { type Command, Option } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import { type Approval, type LogEvent, TASK_STATES, type Task } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCents } from '../../../../shared/text.ts';
import { queryOf } from '../../admin.ts';
import { adminOf, dataCommand, type JsonOption, parseWhole, taskPath } from '../options.ts';
import {
  columns,
  eventLine,
  formatTime,
  parseExact,
  print,
  printFields,
  printJson,
  printTable,
  report,
  shorten,
} from '../output.ts';
import { printApproval } from './decide.ts';

interface TaskView {
  task: Task;
  approvals: Approval[];
  events: LogEvent[];
  eventCount: number;
}

const SHOWN_EVENTS = 20;
const SHOWN_OUTPUT_LINES = 10;

function printTasks(tasks: Task[]): void {
  if (tasks.length === 0) {
    print('No tasks. Start one with: boxlog run -- COMMAND');
    return;
  }
  printTable([
    ['ID', 'STATE', 'CREATED (UTC)', 'COST', 'TITLE', 'LATEST'],
    ...tasks.map(({ id, state, createdAt, costCents, title, error, summary, step }) => [
      ...[id, state, formatTime(createdAt), formatCents(costCents), shorten(String(title), 32)],
      error ?? summary ?? step,
    ]),
  ]);
}

function printTask(task: Task): void {
  const { usage } = task;
  printFields({
    Task: task.id,
    Title: task.title,
    State: task.state,
    Error: task.error,
    Summary: task.summary,
    Worker: task.command ? JSON.stringify(task.command) : task.worker,
    Files: task.folder ?? (task.workspace && `workspace ${task.workspace}, on ${task.layers.length} layers`),
    Keep: task.keep,
    Tools: String(task.tools),
    Hosts: String(task.hosts),
    Cost: `${formatCents(task.costCents)} of a budget of ${formatCents(task.budgetCents)}`,
    Quota: usage && `${formatSize(usage.usedBytes)} of ${formatSize(usage.totalBytes)}`,
    Socket: task.socket,
    Created: `${formatTime(task.createdAt)} UTC`,
    Updated: `${formatTime(task.updatedAt)} UTC`,
  });
}

async function show(id: string, options: JsonOption, command: Command): Promise<void> {
  const admin = adminOf(command);
  if (options.json) return printJson(await admin.text(taskPath(id)));
  const view = await admin.text(taskPath(id, `?last=${SHOWN_EVENTS}`));
  const { task, approvals, events, eventCount } = parseExact<TaskView>(view);
  printTask(task);
  print(
    '',
    events.length < eventCount ? `Last ${events.length} of ${eventCount} events (boxlog log --task ${id}):` : 'Events:',
  );
  print(...events.map((event) => eventLine(event, columns())));
  const { output } = await admin.get<{ output: string }>(taskPath(id, '/output'));
  if (output.trim())
    print(
      '',
      'End of its output:',
      ...output
        .trimEnd()
        .split('\n')
        .slice(-SHOWN_OUTPUT_LINES)
        .map((line) => shorten(`  ${line}`, columns())),
    );
  for (const approval of approvals.filter(({ state }) => state === 'pending')) printApproval(approval);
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
    .action(async ({ state, last, ...options }: JsonOption & { state?: string; last?: number }, command: Command) => {
      report(options, await adminOf(command).get<Task[]>(`/api/tasks${queryOf({ state, last })}`), printTasks);
    });

  dataCommand(program, 'show <id>', 'a task, its latest events and the end of its output').action(show);

  dataCommand(program, 'status', 'the core, the chain, the disk and the log readers').action(
    async (options: JsonOption, command: Command) =>
      report(options, await adminOf(command).get<Status>('/api/status'), printStatus),
  );
}
