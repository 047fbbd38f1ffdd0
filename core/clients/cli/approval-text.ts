// How the command line shows an approval.
import type { Approval } from '../../../shared/events.ts';
import { formatCents } from '../../../shared/text.ts';
import { print, printFields, writeExact } from './output.ts';

const ASKED_BY = {
  box: 'the box, because of a budget or the policy',
  tool: 'the tool, while it runs',
  task: 'the task, in its own words: nothing below is checked by the box',
};

/** A key is the task's choice and ends up in an id, which a person may paste into a shell. */
export function shellWord(id: string): string {
  return /^[\w.:-]+$/.test(id)
    ? id
    : encodeURIComponent(id).replace(/[!'()*~]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);
}

/** All that the task chose stands in quotes on one line, so it cannot pass for another field. */
export function approvalFields({ id, task, from, question, costCents, payee, purpose, call, state, by }: Approval) {
  const quoted = (value: unknown): string | undefined => (value === undefined ? undefined : writeExact(value));
  return {
    Approval: shellWord(id),
    State: by === undefined ? state : `${state} by ${quoted(by)}`,
    Task: task,
    'Asked by': ASKED_BY[from],
    Tool: call?.tool,
    Amount: Number(costCents) > 0 ? `${formatCents(costCents)} (${costCents} cents)` : undefined,
    Payee: quoted(payee),
    Purpose: quoted(purpose),
    Input: quoted(call?.input),
    Question: quoted(question),
  };
}

export function printApproval(approval: Approval): void {
  print('');
  printFields(approvalFields(approval));
}
