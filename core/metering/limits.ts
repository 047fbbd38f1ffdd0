// The limits on a model call: the task's own cap, and the policy's daily ones.
import type { Approval } from '../../shared/events.ts';
import type { Approvals } from '../calls/approvals.ts';
import type { DailyLimits } from '../policy/daily-limits.ts';
import type { Policy } from '../policy/policy.ts';
import type { Account } from '../state/daily.ts';
import { addCents } from '../state/ledger.ts';
import type { LiveTask } from '../state/live-task.ts';

/** An approval raises a limit by at least this much, so that a tiny limit does not bring a question for every call. */
const LEAST_GRANT_CENTS = 100;

export interface LimitParts {
  approvals: Approvals;
  dailyLimits: DailyLimits;
  policy: Policy;
}

export interface Limit {
  /** With all that people have added. */
  limitCents: number;
  spentCents: number;
  /** With the worst cases of the calls under way. */
  committedCents: number;
  /** The approval that would raise it next, and by how much. */
  id: string;
  grantCents: number;
  /** Only on a daily limit. */
  raises?: Approval['raises'];
}

/** The questions about one limit are numbered from 1, and the next is asked only after a yes. */
function questions(prefix: string, approvals: Approvals): { grants: number; id: string } {
  let grants = 0;
  while (approvals.stateOf(`${prefix}:${grants + 1}`) === 'approved') grants++;
  return { grants, id: `${prefix}:${grants + 1}` };
}

/** The limits on a call as they stand now. All that they follow from is in the log, so a restart changes nothing. */
export function limitsOn(task: LiveTask, accounts: Account[], { approvals, dailyLimits, policy }: LimitParts): Limit[] {
  const { ledger, spec } = task;
  const { grants, id } = questions(`${task.id}.budget.model`, approvals);
  const grantCents = Math.max(spec.modelBudgetCents, LEAST_GRANT_CENTS);
  const limitCents = addCents(spec.modelBudgetCents, grants * grantCents);
  return [
    { limitCents, spentCents: ledger.spent('models'), committedCents: ledger.committed('models'), id, grantCents },
    ...dailyLimits.over(accounts).map(({ name, day, ...amounts }) => ({
      ...amounts,
      id: questions(`${task.id}.budget.daily.${name}.${day}`, approvals).id,
      grantCents: Math.max(policy.current.dailyCents[name] ?? 0, LEAST_GRANT_CENTS),
      raises: { limit: name, day },
    })),
  ];
}
