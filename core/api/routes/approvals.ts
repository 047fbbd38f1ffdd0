import * as z from 'zod/mini';
import type { Approval } from '../../../shared/events.ts';
import { NO_SECRETS } from '../../../shared/fields.ts';
import { JsonWriter } from '../../../shared/json/write.ts';
import type { Parts } from '../parts.ts';
import { Json, type Route, route, sendArray } from '../route.ts';

const exact = new JsonWriter(NO_SECRETS);

/** With the numbers of the call's input exact, so that a person sees just what was asked. */
export function approvalJson(approval: Approval): string {
  // The input may already be nested as deep as a request can be.
  return exact.write(approval, -2);
}

export function approvalRoutes({ journal, approvals }: Parts<'journal' | 'approvals'>): Route[] {
  return [
    route({
      method: 'get',
      path: '/api/approvals',
      summary: 'List approvals, oldest first.',
      query: z.object({ state: z.optional(z.enum(['pending', 'approved', 'denied'])) }),
      handle({ query: { state }, response }) {
        const matches = [...journal.state.approvals].filter(([id]) => !state || approvals.stateOf(id) === state);
        return sendArray(response, matches, ([id]) => approvalJson(approvals.view(id)));
      },
    }),
    route({
      method: 'post',
      path: '/api/approvals/:id',
      summary: 'Answer an approval. Only the first answer counts; a later one gets the approval as it stands.',
      body: z.object({ approved: z.boolean(), by: z._default(z.string().check(z.maxLength(200)), 'admin') }),
      async handle({ id, body }) {
        await approvals.answer(id, body.approved, body.by);
        return new Json(approvalJson(approvals.view(id)));
      },
    }),
  ];
}
