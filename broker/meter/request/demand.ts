// How much a request can use, and how much it likely does.
import { type Demand, MODELS_IN_A_CALL, MOST_TOKENS, type Terms } from '../../../shared/link/model.ts';
import { listOf, type Members, membersOf, textOf } from '../json.ts';
import type { ModelRoute } from './routes.ts';
import type { Survey } from './survey.ts';

/** The services scale a large image down, and count it by its pixels. */
const MOST_IMAGE_TOKENS = 16_000;
const USUAL_IMAGE_TOKENS = 1600;
/** What a service adds to the prompt to explain tools, those that it defines itself included. */
const MOST_TOOL_TOKENS = 5000;
/** English takes about four. Code and other languages take fewer, and an estimate should err high. */
const BYTES_A_TOKEN = 3;
const MOST_ANSWERS = 10_000;

/** A request as it was written, and with its names folded. */
export interface Asked {
  written: Members;
  body: Members;
  bytes: number;
  survey: Survey;
  /** The tokens of the earlier reply that it goes on from: 0 if there is none, undefined if the box never saw it. */
  carried: number | undefined;
}

function amount(value: unknown): number | undefined {
  const number = typeof value === 'string' ? Number(value) : value;
  return typeof number === 'number' && number >= 1 ? Math.min(Math.ceil(number), MOST_TOKENS) : undefined;
}

/** A limit counts only if it is spelled as this API spells it, since a service may ignore any other. */
function outputLimit({ api, kind }: ModelRoute, { written, body }: Asked): number | undefined {
  if (kind === 'embed') return 0;
  if (api === 'gemini') {
    const config = membersOf(written.generationConfig ?? written.generation_config);
    return amount(config.maxOutputTokens ?? config.max_output_tokens);
  }
  if (api === 'responses') return amount(written.max_output_tokens);
  if (!amount(written.max_tokens) && !(api === 'chat' && amount(written.max_completion_tokens))) return undefined;
  const fallbacks = listOf(body.fallbacks).map((fallback) => membersOf(fallback).maxtokens);
  return [body.maxtokens, body.maxcompletiontokens, ...fallbacks].reduce<number>(
    (most, limit) => Math.max(most, amount(limit) ?? 0),
    0,
  );
}

function answersTo({ n, bestof, prompt, generationconfig }: Members): number {
  const each = Math.max(...[n, bestof, membersOf(generationconfig).candidatecount].map((count) => amount(count) ?? 1));
  // The old Completions API takes several prompts at once.
  const prompts = Array.isArray(prompt) && typeof prompt[0] !== 'number' ? Math.max(prompt.length, 1) : 1;
  return Math.min(each * prompts, MOST_ANSWERS);
}

function termsOf({ api }: ModelRoute, { servicetier, speed, inferencegeo }: Members): Terms {
  const tier = textOf(servicetier)?.toLowerCase();
  if (api === 'messages') return { fast: speed === 'fast', usOnly: inferencegeo === 'us' };
  // The price list has no rates for Google's priority tier, which costs up to twice as much, as Anthropic's fast mode does.
  return api === 'gemini' ? { fast: tier === 'priority' } : { tier };
}

/**
 * The most that a request can use. Its size bounds its input, since no tokenizer makes more than one token of a byte.
 */
export function demandOf(route: ModelRoute, asked: Asked): Demand {
  const { body, bytes, survey, carried } = asked;
  const shown =
    bytes - survey.imageBytes + survey.images * MOST_IMAGE_TOKENS + (survey.hasTools ? MOST_TOOL_TOKENS : 0);
  const isBounded = carried !== undefined && !survey.isOpenEnded && !survey.usesHosted && !survey.hasStoredContext;
  const helpers = [...survey.models];
  if (typeof body.model === 'string') helpers.splice(helpers.indexOf(body.model), 1);
  // With default fallbacks the service chooses the model. An empty name has the core assume the dearest one.
  if (body.fallbacks === 'default') helpers.push('');
  return {
    input: isBounded ? shown + carried : undefined,
    output: outputLimit(route, asked),
    answers: answersTo(body),
    loops: survey.usesHosted,
    // OpenAI writes to its cache without being asked.
    caches: route.api === 'chat' || route.api === 'responses' ? 'briefly' : survey.caches,
    helpers: route.api === 'messages' ? helpers.slice(0, MODELS_IN_A_CALL) : [],
    terms: termsOf(route, body),
  };
}

/**
 * An estimate of the input tokens, for a call whose reply never gave a count. Undefined if the request goes on from
 * something of unknown size.
 */
export function likelyInput({ bytes, survey, carried }: Asked): number | undefined {
  if (carried === undefined || survey.hasStoredContext) return undefined;
  return Math.ceil((bytes - survey.imageBytes) / BYTES_A_TOKEN) + survey.images * USUAL_IMAGE_TOKENS + carried;
}
