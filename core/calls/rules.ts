// Whether a call that could run must first be put to a person, and in what words.
import { hash } from 'node:crypto';
import { formatCents } from '../../shared/text.ts';
import { accountsFor, type DailyLimits } from '../policy/daily-limits.ts';
import type { Policy } from '../policy/policy.ts';
import { addCents } from '../state/ledger.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Call } from './plan.ts';

export interface RuleParts {
  policy: Policy;
  dailyLimits: DailyLimits;
}

/** Any change to key, tool, input or cost makes another id, so one approval covers exactly one call. */
export function approvalIdOf(
  kind: 'budget' | 'shadow',
  task: string,
  { key, tool, digest }: Call,
  cents: number,
): string {
  return `${task}.${kind}.${tool}:${hash('sha256', JSON.stringify([key, tool, digest, cents])).slice(0, 16)}`;
}

const withHeld = (spent: number, committed: number): string =>
  formatCents(spent) + (committed > spent ? `, with ${formatCents(committed - spent)} more under way,` : '');

/**
 * Why the cost needs a yes. A person may read these sentences much later, so the sums are said to be those when asked.
 */
function moneyReasons(task: LiveTask, tool: string, cents: number, { policy, dailyLimits }: RuleParts): string[] {
  const { alwaysAskCents = Number.POSITIVE_INFINITY } = policy.current;
  const days = dailyLimits.over(accountsFor(task.record, `tool ${tool}`));
  return [
    ...(cents > alwaysAskCents ? [`The policy asks above ${formatCents(alwaysAskCents)}.`] : []),
    ...days
      .filter((daily) => addCents(daily.committedCents, cents) > daily.limitCents)
      .map(
        ({ name, day, spentCents, committedCents, limitCents }) =>
          `When asked, ${name} had spent ${withHeld(spentCents, committedCents)} of its ${formatCents(limitCents)} for ${day}.`,
      ),
  ];
}

/** The question that this call waits for, if it needs one. */
export function questionFor(task: LiveTask, call: Call, cents: number, parts: RuleParts) {
  const isShadowed = parts.policy.lists('shadow', call.tool);
  if (cents === 0 && !isShadowed) return undefined;
  const [spentCents, committed] = [task.ledger.spent('tools'), task.ledger.committed('tools')];
  const reasons = cents > 0 ? moneyReasons(task, call.tool, cents, parts) : [];
  if (isShadowed) reasons.unshift('The policy has every call of this tool asked first.');
  if (reasons.length === 0 && addCents(committed, cents) <= task.spec.budgetCents) return undefined;
  const id = approvalIdOf(isShadowed ? 'shadow' : 'budget', task.id, call, cents);
  if (cents === 0) return { id, question: `Allow ${call.tool} to run? ${reasons.join(' ')}` };
  const standing = `When asked, the task had spent ${withHeld(spentCents, committed)} of its ${formatCents(task.spec.budgetCents)}.`;
  return {
    id,
    question: [`Allow ${call.tool} to spend ${formatCents(cents)}?`, ...reasons, standing].join(' '),
    spentCents,
  };
}
