import type { Task, TaskState } from '../../shared/events.ts';
import type { TaskSort } from '../../shared/history.ts';
import { patternOf } from '../../shared/match.ts';
import { turns } from '../system/turns.ts';
import type { State, TaskRecord } from './reducer.ts';
import type { TaskViews } from './views.ts';

export interface TaskQuery {
  state?: TaskState | 'live' | 'ended';
  prefix?: string;
  /** A task's id. Only those that were created before it. */
  before?: string;
  q?: string;
  sort?: TaskSort;
  /** Only the newest so many or, with `sort`, the first so many. */
  last?: number;
}

const MEASURES: Record<TaskSort, (record: TaskRecord) => number> = {
  cost: ({ costCents }) => costCents,
  quota: ({ logBytes }) => logBytes,
  updated: ({ lastLine }) => lastLine,
};

function textsOf(task: Task): unknown[] {
  const { id, title, prompt, command, folder, workspace, step, summary, error } = task;
  return [id, title, prompt, Array.isArray(command) && command.join(' '), folder, workspace, step, summary, error];
}

/** Oldest first or, with `sort`, with the most first. It takes turns with the rest of the core. */
export async function listTasks(
  { tasks }: State,
  views: TaskViews,
  { state, prefix = '', before, q, sort, last = Number.POSITIVE_INFINITY }: TaskQuery,
  allows: (record: TaskRecord) => boolean,
  signal: AbortSignal,
): Promise<TaskRecord[]> {
  const end = before === undefined ? Number.POSITIVE_INFINITY : views.record(before).createdLine;
  const pattern = q === undefined ? undefined : patternOf(q);
  const holdsText = (record: TaskRecord): boolean =>
    !pattern || textsOf(views.view(record)).some((text) => typeof text === 'string' && pattern.test(text));
  const found: TaskRecord[] = [];
  const turn = turns();
  for (const [id, record] of tasks.entries(state && ((label) => label === state), 'newest')) {
    if (signal.aborted || (!sort && found.length >= last)) break;
    if (record.createdLine < end && id.startsWith(prefix) && allows(record) && holdsText(record)) found.push(record);
    if (turn.isOver()) await turn.next();
  }
  if (!sort) return found.reverse();
  const measure = MEASURES[sort];
  return found.sort((a, b) => measure(b) - measure(a)).slice(0, last);
}
