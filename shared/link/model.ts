// What a broker and the core say to each other about a model call. The broker counts; the core prices and decides.
import * as z from 'zod/mini';
import { KIB } from '../limits.ts';
import type { ModelService } from '../upstream.ts';

/** A call's `input` or `output`, as stored. */
export const MODEL_CONTENT_BYTES = 16 * KIB;
/** A model's name, a path, a stop reason or an error. */
export const MODEL_NAME_CHARS = 300;
/** The models that can share one call: a service may hand parts of it to an advisor or a fallback. */
export const MODELS_IN_A_CALL = 8;
/** More than any call uses, and small enough that no sum or price overflows. */
export const MOST_TOKENS = 1e12;
/** The longest answer of a service's current models, for a request that sets no limit. */
export const OUTPUT_TOKENS: Record<ModelService, number> = { anthropic: 128_000, openai: 128_000, google: 65_536 };

/** `call` is the broker's own number for the call. A result for a call that still waits withdraws it. */
export type ModelRequest =
  /** Body: a `CallReport`. */
  | { op: 'modelCall'; call: number }
  /** Body: a `ResultReport`. */
  | { op: 'modelResult'; call: number };

export interface ModelOutcomes {
  modelCall: /** Its `model.call` is on disk, so the request may leave. */
    | { is: 'admitted' }
    /** The cap is spent, and a person has yet to answer (429) or has said no (402). */
    | { is: 'capped'; status: 402 | 429; error: string };
  modelResult: { is: 'noted' };
}

const name = z.string().check(z.maxLength(MODEL_NAME_CHARS));
const content = z.string().check(z.maxLength(MODEL_CONTENT_BYTES));
const count = z.int().check(z.minimum(0), z.maximum(MOST_TOKENS));

/** What changes the price of every token in a call. */
const terms = z.object({ tier: z.optional(name), fast: z.optional(z.boolean()), usOnly: z.optional(z.boolean()) });
export type Terms = z.infer<typeof terms>;

/**
 * What one model used. The first four counts are as in `Tokens`, each of the next four is a part of one of them, and
 * the rest are uses of hosted tools. With no `input`, that of the call's worst case is charged.
 */
const usage = z.partial(
  z.object({
    model: name,
    input: count,
    output: count,
    cacheWrite: count,
    cacheRead: count,
    cacheWriteHour: count,
    inputAudio: count,
    outputAudio: count,
    outputImage: count,
    webSearches: count,
    fileSearches: count,
    images: count,
    containers: count,
  }),
);
export type ModelUsage = z.infer<typeof usage>;

/** What a request says of how much it can use. */
const demand = z.object({
  /** An upper bound. Absent if the request does not show it, so that only the model's window bounds it. */
  input: z.optional(count),
  /** For each answer. Absent if the request sets no limit. */
  output: z.optional(count),
  answers: count,
  /** The longest-lived cache entry that it asks for. */
  caches: z.optional(z.enum(['briefly', 'hour'])),
  /** A hosted tool lets the service run the model again and again within the call. */
  loops: z.optional(z.boolean()),
  /** Other models that the service may run for it. */
  helpers: z.array(name).check(z.maxLength(MODELS_IN_A_CALL)),
  terms,
});
export type Demand = z.infer<typeof demand>;

export const callReport = z.object({
  upstream: name,
  path: name,
  model: z.optional(name),
  bytes: count,
  sha256: z.string().check(z.regex(/^[0-9a-f]{64}$/)),
  input: z.optional(content),
  /** Absent on a route that costs nothing. */
  demand: z.optional(demand),
});
export type CallReport = z.infer<typeof callReport>;

export const resultReport = z.object({
  status: z.int().check(z.minimum(0), z.maximum(999)),
  stop: z.optional(name),
  output: z.optional(content),
  error: z.optional(name),
  /** Empty if nothing was used. Absent if that is unknown, so that the worst case is charged. */
  used: z.optional(z.array(usage).check(z.maxLength(MODELS_IN_A_CALL))),
  estimated: z.optional(z.boolean()),
  terms: z.optional(terms),
});
export type ResultReport = z.infer<typeof resultReport>;
