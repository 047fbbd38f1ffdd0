import * as z from 'zod/mini';
import { Refusal } from '../../../shared/errors.ts';
import type { Approval } from '../../../shared/events.ts';
import { NO_SECRETS } from '../../../shared/fields.ts';
import { JsonWriter } from '../../../shared/json/write.ts';
import { askedHost } from '../../brokers/host-questions.ts';
import type { Caller } from '../../people/caller.ts';
import { mayReach } from '../../people/launchers.ts';
import type { Parts } from '../parts.ts';
import { NAME_CHARS } from '../rights.ts';
import { Json, type Route, route, sendArray } from '../route.ts';

const exact = new JsonWriter(NO_SECRETS);

/** With the numbers of the call's input exact, so that a person sees just what was asked. */
export function approvalJson(approval: Approval): string {
  // The input lies two levels down and may be nested as deep as a request can be, so the depth starts at -2.
  return exact.write(approval, -2);
}

export function approvalRoutes({ journal, approvals, policy }: Parts<'journal' | 'approvals' | 'policy'>): Route[] {
  /** A launcher answers only whether a task of theirs may reach a host, and says yes only to one that they could list. */
  function checkLauncher(caller: Caller, id: string, approved: boolean): void {
    const task = journal.state.approvals.get(id)?.task ?? '';
    const target = caller.owns(journal.state.tasks.get(task)) ? askedHost(id, task) : undefined;
    if (!target) {
      throw new Refusal(
        'forbidden',
        'This takes the role approver. A launcher answers only for hosts of their own tasks.',
      );
    }
    if (approved && !mayReach({ ...target, wildcard: false }, policy.current.launchers)) {
      throw new Refusal(
        'forbidden',
        'This host is not among "launchers.hosts" in policy.json, so a yes takes the role approver.',
      );
    }
  }

  return [
    route({
      method: 'get',
      path: '/api/approvals',
      summary: 'List approvals, oldest first.',
      query: z.object({ state: z.optional(z.enum(['pending', 'approved', 'denied'])) }),
      role: 'viewer',
      launchers: 'narrowed',
      handle({ query: { state }, caller, response }) {
        // A denial that waits for room on the disk is still pending in the log.
        const mayMatch = state && ((label: string) => label === state || label === 'pending');
        const matches = [...journal.state.approvals.entries(mayMatch)].filter(
          ([id, { task }]) =>
            (!state || approvals.stateOf(id) === state) && caller.maySee(journal.state.tasks.peek(task)),
        );
        return sendArray(response, matches, ([id]) => approvalJson(approvals.view(id)));
      },
    }),
    route({
      method: 'post',
      path: '/api/approvals/:id',
      summary:
        "Answer an approval. Only the first answer counts; a later one gets the approval as it stands. Only an admin's `by` counts.",
      body: z.object({ approved: z.boolean(), by: z.optional(z.string().check(z.maxLength(NAME_CHARS))) }),
      role: 'approver',
      launchers: 'narrowed',
      async handle({ id, body, caller }) {
        if (!caller.has('approver')) checkLauncher(caller, id, body.approved);
        await approvals.answer(id, body.approved, caller.signingAs(body.by).who('approver'));
        return new Json(approvalJson(approvals.view(id)));
      },
    }),
  ];
}
