// Anthropic's Messages API.
import type { Beta } from '@anthropic-ai/sdk/resources';
import { MODELS_IN_A_CALL, type ModelUsage } from '../../../shared/link/model.ts';
import { type Loose, listOf, type Members, membersOf, textOf } from '../json.ts';
import { render, toolUse } from '../render.ts';
import { folded } from '../request/folded.ts';
import { countOf, type Tally } from './tally.ts';

type Usage = Loose<Beta.BetaUsage>;
type Iteration = Loose<Beta.BetaMessageIterationUsage>;

const COUNTS = ['input', 'output', 'cacheRead', 'cacheWrite', 'cacheWriteHour'] as const;

/** `input_tokens` leaves out the cached ones. */
function countsOf(usage: Usage | Iteration): ModelUsage {
  return {
    input: countOf(usage.input_tokens),
    output: countOf(usage.output_tokens),
    cacheRead: countOf(usage.cache_read_input_tokens),
    cacheWrite: countOf(usage.cache_creation_input_tokens),
    cacheWriteHour: countOf(membersOf<Beta.BetaCacheCreation>(usage.cache_creation).ephemeral_1h_input_tokens),
  };
}

/**
 * The usage of the other work in a call, by model. The counts at the top of a reply leave out a compaction, an advisor
 * and, after a fallback, the attempts that were declined. Those are only among the iterations.
 */
function helpersIn(iterations: Iteration[], model: string | undefined): ModelUsage[] {
  const counted = iterations.some(({ type }) => type === 'fallback_message') ? 'fallback_message' : 'message';
  const byModel = new Map<string | undefined, ModelUsage>();
  for (const iteration of iterations.filter(({ type }) => type !== counted)) {
    const name = byModel.size < MODELS_IN_A_CALL - 2 ? (textOf(iteration.model) ?? model) : undefined;
    const [sum = { model: name }, more] = [byModel.get(name), countsOf(iteration)];
    for (const kind of COUNTS) sum[kind] = countOf((sum[kind] ?? 0) + (more[kind] ?? 0));
    byModel.set(name, sum);
  }
  return [...byModel.values()];
}

/** Each count is the total so far, so it replaces the last. One that is missing, null or zero leaves the last in force. */
function readUsage(usage: Usage, tally: Tally): void {
  const counts = countsOf(usage);
  for (const kind of COUNTS) tally.usage[kind] = counts[kind] || (tally.usage[kind] ?? counts[kind]);
  const searches = membersOf<Beta.BetaServerToolUsage>(usage.server_tool_use).web_search_requests;
  tally.extras.webSearches = countOf(searches) ?? tally.extras.webSearches;
  if (usage.speed) tally.terms.fast = usage.speed === 'fast';
  if (usage.inference_geo) tally.terms.usOnly = usage.inference_geo === 'us';
  if (!Array.isArray(usage.iterations)) return;
  const iterations = usage.iterations.map(membersOf<Iteration>);
  tally.helpers = helpersIn(iterations, tally.model);
  tally.model = textOf(iterations.findLast(({ type }) => type === 'fallback_message')?.model) ?? tally.model;
}

function readMessage(message: Loose<Beta.BetaMessage>, tally: Tally): void {
  tally.start(message.id, message.model);
  tally.stop = textOf(message.stop_reason);
  tally.add('content', render(folded(listOf(message.content), 'messages')));
  readUsage(membersOf(message.usage), tally);
}

export function readAnthropic(event: Members, tally: Tally): void {
  const { type, index } = event;
  const delta = membersOf(event.delta);
  if (type === 'message_start') {
    readMessage(membersOf(event.message), tally);
  } else if (type === 'content_block_start') {
    const block = membersOf(event.content_block);
    if (block.type === 'thinking' || block.type === 'redacted_thinking') tally.thinking.start();
    tally.add(index, block.name === undefined ? render(folded(block, 'messages')) : toolUse(block.name));
  } else if (type === 'content_block_delta') {
    tally.add(index, delta.text ?? delta.partial_json);
    tally.count(delta.thinking ?? delta.content);
  } else if (type === 'message_delta') {
    const usage = membersOf<Usage>(event.usage);
    readUsage(usage, tally);
    tally.stop = textOf(delta.stop_reason) ?? tally.stop;
    // The count that came with the start is only the first token or so.
    tally.isCounted = countOf(usage.output_tokens) !== undefined;
    tally.isFinished = tally.isCounted && tally.stop !== undefined;
  } else if (type === 'message' || event.content !== undefined || event.usage !== undefined) {
    readMessage(event, tally);
    tally.isFinished = true;
  }
}
