import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { Refusal } from '../../../../shared/errors.ts';
import { type Approval, type Change, isLive, type LogEvent, type Task } from '../../../../shared/events.ts';
import { type Review, witnessOf } from '../../../../shared/review.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { describeWho, formatCents } from '../../../../shared/text.ts';
import type { Admin } from '../../admin.ts';
import { printApproval } from '../approval-text.ts';
import { warnOfMissing } from '../history.ts';
import { adminOf, type JsonOption, taskPath } from '../options.ts';
import { columns, eventLine, formatTime, parseExact, print, printFields, printJson, shorten } from '../output.ts';
import { printChanges, printCosts, printNetwork, printPrograms, printPrompt, printWitnesses } from './sections.ts';

interface TaskView {
  task: Task;
  approvals: Approval[];
  events: LogEvent[];
  eventCount: number;
}

const SHOWN_EVENTS = 20;
const SHOWN_OUTPUT_LINES = 10;
const LATEST_CHARS = 300;

function printTask(task: Task, { costs }: Review): void {
  const { usage, step } = task;
  const cap = costs.metered.rows.length > 0 ? ` and a cap of ${formatCents(task.modelBudgetCents)} for models` : '';
  printFields({
    Task: task.id,
    Title: task.title,
    Started: describeWho(task.who),
    State: task.state,
    Error: task.error,
    ...(isLive(task.state) ? { Latest: step && shorten(String(step), LATEST_CHARS) } : { Summary: task.summary }),
    Worker: task.command ? JSON.stringify(task.command) : task.worker,
    Files: task.folder ?? (task.workspace && `workspace ${task.workspace}, on ${task.layers.length} layers`),
    Keep: task.keep,
    Tools: String(task.tools),
    Hosts: String(task.hosts),
    Upstreams: String(task.upstreams),
    Cost: `${formatCents(task.costCents)}, with a budget of ${formatCents(task.budgetCents)} for tools${cap}`,
    Quota: usage && `${formatSize(usage.usedBytes)} of ${formatSize(usage.totalBytes)}`,
    Socket: task.socket,
    Created: `${formatTime(task.createdAt)} UTC`,
    Updated: `${formatTime(task.updatedAt)} UTC`,
  });
}

/** The log lists a task's changes only once they can be kept. Until then, and in a workspace, its files tell. */
async function printFiles(admin: Admin, task: Task, { files }: Review): Promise<void> {
  if (files) return printChanges(task.id, files.changes, files.count);
  if (task.folder === undefined && task.workspace === undefined) return;
  try {
    const changes = await admin.get<Change[]>(taskPath(task.id, '/diff'));
    printChanges(task.id, changes, changes.length);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    print('', `Files changed: not known. ${error.message}`);
  }
}

function printEvents({ task, events, eventCount }: TaskView): void {
  const some = `Last ${events.length} of ${eventCount} events (boxlog log --task ${task.id}):`;
  print('', events.length < eventCount ? some : 'Events:');
  for (const event of events) {
    const witness = `  ${witnessOf(event).padEnd(4)}`;
    print(witness + eventLine(event, columns() - witness.length));
  }
}

async function printOutput(admin: Admin, id: string): Promise<void> {
  const { output } = await admin.get<{ output: string }>(taskPath(id, '/output'));
  if (!output.trim()) return;
  const lines = output.trimEnd().split('\n').slice(-SHOWN_OUTPUT_LINES);
  print('', 'End of its output:', ...lines.map((line) => shorten(`  ${line}`, columns())));
}

export async function show(id: string, options: JsonOption, command: Command): Promise<void> {
  const admin = adminOf(command);
  const viewJson = await text(
    warnOfMissing(await admin.stream(taskPath(id, options.json ? '' : `?last=${SHOWN_EVENTS}`))),
  );
  const reviewJson = await admin.text(taskPath(id, '/review'));
  // Joined as text, so that the events stay as they are stored.
  if (options.json) return printJson(`{"review":${reviewJson},${viewJson.slice(1)}`);
  const view = parseExact<TaskView>(viewJson);
  const review: Review = JSON.parse(reviewJson);
  printTask(view.task, review);
  printPrompt(review);
  printCosts(review);
  printPrograms(view.task, review);
  printNetwork(review);
  await printFiles(admin, view.task, review);
  printWitnesses(review);
  printEvents(view);
  await printOutput(admin, id);
  for (const approval of view.approvals.filter(({ state }) => state === 'pending')) printApproval(approval);
}
