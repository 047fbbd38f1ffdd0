// How a task stands, as every list of tasks tells it.
import { isLive, type Task } from './events.ts';

/** From this share of a limit on, a task needs attention. */
export const NEARLY_FULL = 0.8;

/** The fields of a task that a table of tasks shows. */
export type TaskRow = Pick<
  Task,
  'id' | 'state' | 'title' | 'costCents' | 'createdAt' | 'updatedAt' | 'step' | 'summary' | 'error'
>;

/** The text that a list shows for a task. A live task shows its latest step, since it may set a summary and go on. */
export const latestOf = ({ state, step, summary, error }: TaskRow): string | undefined =>
  isLive(state) ? step : (error ?? summary ?? step);

/** What its cost is measured against. Calls to a model go on past the budget for tools, up to their own cap. */
export const costLimitOf = ({ upstreams, budgetCents, modelBudgetCents }: Task): number =>
  upstreams?.length > 0 ? Math.max(budgetCents, modelBudgetCents) : budgetCents;

/** The greater, the sooner a person should look: a quota that runs out, then a question, then a budget that runs out. */
export function urgencyOf(task: Task): number {
  const { state, usage, costCents } = task;
  if (!usage) return 0;
  const quotaShare = usage.usedBytes / usage.totalBytes;
  if (quotaShare >= NEARLY_FULL) return 3 + quotaShare;
  if (state === 'waiting') return 3;
  return costCents / costLimitOf(task) >= NEARLY_FULL ? 2 : 1;
}
