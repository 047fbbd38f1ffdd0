// The bodies of the broker's routes. Each lists its fields in the order in which they are stored.

import * as z from 'zod/mini';
import { Refusal } from './errors.ts';
import { sha256 } from './hash.ts';
import { exactNumber } from './json/parse.ts';
import { BATCH_STEPS, KEY_CHARS } from './limits.ts';
import type { Scrubber } from './scrub/scrubber.ts';

/** Python writes a whole float as `5.0`, which is parsed as an exact number. */
export function numeric<T extends z.ZodMiniType<number>>(schema: T) {
  return z.pipe(
    z.transform<number, number>(
      (value: unknown) => (typeof value === 'symbol' ? Number(exactNumber(value)) : value) as number,
    ),
    schema as z.ZodMiniType<number, number>,
  );
}

const key = z.string().check(z.minLength(1), z.maxLength(KEY_CHARS));
const amount = numeric(z.number().check(z.minimum(0)));
const name = z.string().check(z.minLength(1), z.maxLength(KEY_CHARS));
/** Any JSON value, which must be there. */
export const anyValue = z.unknown().check(z.refine((value) => value !== undefined));

const step = { text: z.string(), data: z.optional(z.unknown()) };

export const stepBody = z.object({ ...step, key: z.optional(key) });

export const stepsBody = z.array(z.object(step)).check(z.minLength(1), z.maxLength(BATCH_STEPS));

export const costBody = z.object({
  cents: amount,
  what: z.string(),
  model: z.optional(z.string()),
  tokens: z.optional(z.partial(z.object({ input: amount, output: amount, cacheWrite: amount, cacheRead: amount }))),
  key: z.optional(key),
});

export const callBody = z.object({ key, tool: name, input: anyValue });

/** Asks the broker to shorten a large value. Only the broker can: a cut made before scrubbing might split a secret. */
const clipBytes = z.optional(numeric(z.int().check(z.minimum(1))));

export const reportCallBody = z.extend(callBody, { clipBytes });

export const askBody = z.object({
  key,
  question: z.string().check(z.minLength(1)),
  costCents: z._default(amount, 0),
  payee: z.optional(z.string()),
  purpose: z.optional(z.string()),
});

export const reportResultBody = z.object({
  key,
  ok: z.boolean(),
  output: z.optional(z.unknown()),
  error: z.optional(z.string()),
  clipBytes,
});

/**
 * Returns the key as it will be stored and compared. One that holds a vault secret is refused. A mask would make
 * different keys alike, so one that holds a credential is replaced by its hash.
 */
export function checkKey(key: string, scrubber: Scrubber): string {
  if (scrubber.spans(key).length === 0) return key.toWellFormed();
  if (scrubber.holdsSecret(key)) throw new Refusal('bad_request', '"key" holds a vault secret; choose another.');
  return `sha256-${sha256(key)}`;
}

export function keyUsedForOtherCall(): Refusal {
  return new Refusal('conflict', 'This key was used for another tool or input; use a new key.');
}
