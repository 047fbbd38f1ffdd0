// The fields of policy.json. To add one, give it a schema with a default here, and read it from `Policy.current`.
import * as z from 'zod/mini';

/** A price above this is surely in the wrong unit. */
const MOST_DOLLARS = 1e9;

/** US dollars for a million tokens. */
const dollars = z.number().check(z.minimum(0), z.maximum(MOST_DOLLARS));

const price = z.strictObject({
  input: dollars,
  output: dollars,
  cacheRead: z.optional(dollars),
  cacheWrite: z.optional(dollars),
});

export const policySchema = z.strictObject({
  prices: z._default(z.record(z.string(), price), () => ({})),
});

export type PolicyFields = z.output<typeof policySchema>;
