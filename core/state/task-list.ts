import type { Task } from '../../shared/events.ts';
import type { TaskFilter, TaskSort } from '../../shared/history.ts';
import { patternOf } from '../../shared/match.ts';
import { urgencyOf } from '../../shared/task-standing.ts';
import { turns } from '../system/turns.ts';
import type { State, TaskRecord } from './records.ts';
import type { TaskViews } from './views.ts';

export interface TaskQuery {
  state?: TaskFilter;
  prefix?: string;
  /** A task's id. Only those that were created before it. */
  before?: string;
  q?: string;
  /** Who asked for it. */
  person?: string;
  sort?: TaskSort;
  /** With `sort`: how many of the first to leave out. */
  skip?: number;
  /** Only the newest so many or, with `sort`, the first so many. */
  last?: number;
}

const MEASURES: Record<TaskSort, (record: TaskRecord, views: TaskViews) => number> = {
  cost: ({ costCents }) => costCents,
  quota: ({ logBytes }) => logBytes,
  updated: ({ lastLine }) => lastLine,
  // One that was undone while it ran has no line that calls it done or failed.
  ended: ({ live, endLine, lastLine }) => (live ? 0 : endLine || lastLine),
  attention: (record, views) => (record.live ? urgencyOf(views.view(record)) : 0),
};

function textsOf(task: Task): unknown[] {
  const { id, title, prompt, command, folder, workspace, step, summary, error } = task;
  return [id, title, prompt, Array.isArray(command) && command.join(' '), folder, workspace, step, summary, error];
}

/** Oldest first or, with `sort`, with the most first. It takes turns with the rest of the core. */
export async function listTasks(
  { tasks, lastEnded }: State,
  views: TaskViews,
  { state, prefix = '', before, q, person, sort, skip = 0, last = Number.POSITIVE_INFINITY }: TaskQuery,
  allows: (record: TaskRecord) => boolean,
  signal: AbortSignal,
): Promise<TaskRecord[]> {
  const end = before === undefined ? Number.POSITIVE_INFINITY : views.record(before).createdLine;
  const pattern = q === undefined ? undefined : patternOf(q);
  const isWanted = (record: TaskRecord): boolean =>
    record.createdLine < end &&
    record.id.startsWith(prefix) &&
    (person === undefined || record.person === person) &&
    allows(record) &&
    (!pattern || textsOf(views.view(record)).some((text) => typeof text === 'string' && pattern.test(text)));

  // The portal asks for the latest ended tasks whenever the log has grown, so that answer avoids unpacking them all.
  if (sort === 'ended' && state === 'ended' && !pattern) {
    const recent = [...new Set(lastEnded.toReversed())].map((id) => tasks.peek(id) as TaskRecord);
    const wanted = recent.filter((record) => !record.live && isWanted(record));
    if (wanted.length >= skip + last) return wanted.slice(skip, skip + last);
  }

  const found: [record: TaskRecord, measure: number][] = [];
  const turn = turns();
  for (const [, record] of tasks.entries(state && ((label) => label === state), 'newest')) {
    if (signal.aborted || (!sort && found.length >= last)) break;
    if (isWanted(record)) found.push([record, sort ? MEASURES[sort](record, views) : 0]);
    if (turn.isOver()) await turn.next();
  }
  if (!sort) return found.map(([record]) => record).reverse();
  // Of tasks that need as much attention, the costliest comes first.
  found.sort(([a, ofA], [b, ofB]) => ofB - ofA || (sort === 'attention' ? b.costCents - a.costCents : 0));
  return found.slice(skip, skip + last).map(([record]) => record);
}
