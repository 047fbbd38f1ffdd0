import { codeOf } from '../../../shared/errors.ts';
import { isLive } from '../../../shared/events.ts';
import { oneLine } from '../one-line.ts';
import type { Change, ReaderBox, Task } from '../types.ts';
import type { Jira } from './client.ts';
import { documentOf, sizeOf } from './text.ts';

const SUMMARY_CHARS = 255;
const FIELD_CHARS = 1500;
const PATH_CHARS = 300;
const CHANGES_CHARS = 12_000;

/** Reading a task's changes may work later after one of these. */
const PASSING_FAULTS = ['unavailable', 'disk_full', 'ENOSPC', 'EMFILE', 'ENFILE', 'ENOMEM', 'EAGAIN'];

const TO_DO = { category: 'new', usualName: 'To Do' };
const IN_PROGRESS = { category: 'indeterminate', usualName: 'In Progress' };
const DONE = { category: 'done', usualName: 'Done' };
/** Workflows name their statuses freely, but each status is in one of three categories. */
const STATUS_OF = { queued: TO_DO, running: IN_PROGRESS, waiting: IN_PROGRESS, done: DONE, failed: DONE, undone: DONE };

interface Status {
  name?: string;
  statusCategory?: { key?: string };
}

export function summaryOf(task: Task): string {
  return oneLine(task.title, SUMMARY_CHARS).trim() || 'A boxlog task';
}

export function headingOf(box: ReaderBox, task: Task): string {
  return `Task ${oneLine(task.id, 64)} of box ${box.id}. The box rewrites this description.`;
}

/** A line for each change, as far as they fit, and then how many are left out. */
export function changeLines(changes: Change[], count = changes.length): string[] {
  const lines: string[] = [];
  let chars = 0;
  for (const { change, path } of changes) {
    const line = `    ${oneLine(change, 8).padEnd(8)} ${oneLine(path, PATH_CHARS)}`;
    chars += sizeOf(line);
    if (chars > CHANGES_CHARS) break;
    lines.push(line);
  }
  return count > lines.length ? [...lines, `    and ${count - lines.length} more`] : lines;
}

/** The diff of a task that has ended. */
export async function diffLines(box: ReaderBox, task: Task): Promise<string[]> {
  if (isLive(task.state) || !(task.workspace || task.folder)) return [];
  try {
    return changeLines(await box.diff(task.id));
  } catch (error) {
    if (PASSING_FAULTS.includes(codeOf(error) ?? '')) throw error;
    // Its files may be gone for good, and then no retry would help.
    return [`    (the changes can no longer be read: ${oneLine(codeOf(error) ?? 'no cause given', 40)})`];
  }
}

/** Makes the issue's summary, description and state label show the task as it stands. */
export async function describe(jira: Jira, issueId: string, box: ReaderBox, task: Task, diff: string[]): Promise<void> {
  const facts = {
    State: task.state,
    Cost: `${task.costCents} of ${task.budgetCents} US cents`,
    Summary: task.summary,
    Error: task.error,
    Keep: task.keep,
    Prompt: task.prompt,
    Command: task.command,
  };
  const lines = Object.entries(facts)
    .filter(([, value]) => value)
    .map(([name, value]) => `${`${name}:`.padEnd(9)}${oneLine(value, FIELD_CHARS)}`);
  if (diff.length > 0) lines.push('Changes:', ...diff);
  const labels = Object.keys(STATUS_OF).map((state) => ({
    [state === task.state ? 'add' : 'remove']: `boxlog-${state}`,
  }));
  await jira.request('PUT', `/issue/${issueId}`, {
    fields: { summary: summaryOf(task), description: documentOf(headingOf(box, task), lines) },
    update: { labels },
  });
}

/** Moves the issue to a status that fits the task's state, if the workflow has a way there. */
export async function move(jira: Jira, issueId: string, task: Task): Promise<void> {
  const fits = (status?: Status) => status?.statusCategory?.key === STATUS_OF[task.state]?.category;
  const issue = await jira.request<{ fields?: { status?: Status }; transitions?: { id: string; to?: Status }[] }>(
    'GET',
    `/issue/${issueId}?fields=status&expand=transitions`,
  );
  if (fits(issue.fields?.status)) return;
  const ways = issue.transitions?.filter(({ to }) => fits(to)) ?? [];
  const way = ways.find(({ to }) => to?.name === STATUS_OF[task.state].usualName) ?? ways[0];
  if (way) await jira.request('POST', `/issue/${issueId}/transitions`, { transition: { id: way.id } });
}
