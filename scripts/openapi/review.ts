import * as z from 'zod/mini';
import { change, text, whole } from './shapes.ts';

function ranking<Sums extends z.core.$ZodLooseShape>(sums: Sums) {
  return z.object({ rows: z.array(z.object({ name: text, ...sums })), others: z.optional(z.object(sums)) });
}

const tokens = { input: z.number(), output: z.number(), cacheRead: z.number(), cacheWrite: z.number() };
const byModel = ranking({ cents: z.number(), calls: whole, estimated: whole, ...tokens });

export const review = z.object({
  prompt: z.optional(z.object({ text, from: z.enum(['spec', 'model.call']) })),
  costs: z.object({ metered: byModel, reported: byModel, toolCents: z.number() }),
  programs: ranking({ count: whole }),
  hosts: ranking({ connections: whole, sentBytes: whole, receivedBytes: whole }),
  blocked: ranking({ count: whole }),
  files: z.optional(z.object({ result: text, count: whole, changes: z.array(change) })),
  warnings: z.array(text),
  events: z.array(z.object({ type: text, witness: z.enum(['box', 'task']), count: whole })),
});
