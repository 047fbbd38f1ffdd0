// OpenAI's Chat Completions, with the older Completions and embeddings, and its Responses.
import type { ChatCompletion, CompletionUsage } from 'openai/resources';
import type { Response, ResponseUsage } from 'openai/resources/responses/responses';
import type { ModelUsage } from '../../../shared/link/model.ts';
import { isMembers, type Loose, listOf, type Members, membersOf, textOf } from '../json.ts';
import { render, toolUse } from '../render.ts';
import { folded } from '../request/folded.ts';
import { countOf, type Tally } from './tally.ts';

type InputDetails = Loose<CompletionUsage.PromptTokensDetails | ResponseUsage.InputTokensDetails>;

/** The input includes what was read from and written to the cache, and the output includes the reasoning. */
function countsOf(asked: unknown, answered: unknown, total: unknown, details: InputDetails): ModelUsage {
  const [input, output] = [countOf(asked), countOf(answered)];
  if (input === undefined) return { output };
  const cacheRead = Math.min(countOf(details.cached_tokens) ?? 0, input);
  const cacheWrite = Math.min(countOf(details.cache_write_tokens) ?? 0, input - cacheRead);
  // Some services that speak this API count reasoning only in the total.
  const withReasoning = output === undefined ? undefined : Math.max(output, (countOf(total) ?? 0) - input);
  return { input: input - cacheRead - cacheWrite, output: withReasoning, cacheRead, cacheWrite };
}

function readHead({ id, model, service_tier: tier }: Loose<ChatCompletion | Response>, tally: Tally): void {
  tally.start(id, model);
  if (typeof tier === 'string' && tier !== 'auto') tally.terms.tier = tier;
}

function readChoice({ index, message, delta, text, finish_reason: stop }: Members, tally: Tally): void {
  const said = membersOf(delta ?? message);
  const part = countOf(index) ?? 0;
  tally.add(part, render(folded(said.content ?? said.refusal ?? text, 'chat')));
  tally.count(said.reasoning_content ?? said.reasoning);
  [...listOf(said.tool_calls), ...listOf(said.function_call)].map(membersOf<Members>).forEach((call, position) => {
    const { name, arguments: json, input } = membersOf(call.function ?? call.custom ?? call);
    const piece = textOf(json ?? input) ?? '';
    tally.add(`${part} ${countOf(call.index) ?? position}`, name ? toolUse(name, piece) : piece);
  });
  tally.stop = textOf(stop) ?? tally.stop;
}

/** The chunk that `include_usage` adds to a stream. */
export function isUsageChunk({ choices, usage }: Members): boolean {
  return isMembers(usage) && listOf(choices).length === 0;
}

export function readChat(chunk: Members, tally: Tally): void {
  if (chunk.choices === undefined && chunk.usage === undefined && chunk.data === undefined) return;
  readHead(chunk, tally);
  for (const choice of listOf(chunk.choices)) readChoice(membersOf(choice), tally);
  if (!isMembers(chunk.usage)) return;
  const usage: Loose<CompletionUsage> = chunk.usage;
  const asked = membersOf<CompletionUsage.PromptTokensDetails>(usage.prompt_tokens_details);
  const answered = membersOf<CompletionUsage.CompletionTokensDetails>(usage.completion_tokens_details);
  tally.usage = {
    ...countsOf(usage.prompt_tokens, usage.completion_tokens, usage.total_tokens, asked),
    inputAudio: countOf(asked.audio_tokens),
    outputAudio: countOf(answered.audio_tokens),
  };
  tally.isCounted = true;
  tally.isFinished ||= tally.stop !== undefined || isUsageChunk(chunk);
}

/** Hosted tools are billed by use, and the usage does not count them. */
const HOSTED_USES = new Map<unknown, 'webSearches' | 'fileSearches' | 'images' | 'containers'>([
  ['web_search_call', 'webSearches'],
  ['file_search_call', 'fileSearches'],
  ['image_generation_call', 'images'],
  ['code_interpreter_call', 'containers'],
]);

function readItem(item: Members, part: unknown, tally: Tally): void {
  tally.set(part, render(folded(item.type === 'message' ? item.content : item, 'responses')));
  const use = HOSTED_USES.get(item.type);
  const opensPage = ['open_page', 'find_in_page'].includes(membersOf(item.action).type as string);
  if (use && !opensPage) tally.extras[use] = (tally.extras[use] ?? 0) + 1;
}

function readResponse(response: Loose<Response>, tally: Tally): void {
  tally.outlivesReply ||= response.background === true || response.status === 'queued';
  readHead(response, tally);
  if (response.status === 'queued' || response.status === 'in_progress') return;
  const output = listOf(response.output).map(membersOf<Members>);
  if (output.length > 0) {
    tally.forgetOutput();
    for (const [index, item] of output.entries()) readItem(item, index, tally);
  }
  if (response.error) tally.fail(response.error);
  tally.stop = textOf(membersOf(response.incomplete_details).reason) ?? textOf(response.status);
  const usage = membersOf<ResponseUsage>(response.usage);
  const details = membersOf<InputDetails>(usage.input_tokens_details);
  tally.usage = countsOf(usage.input_tokens, usage.output_tokens, usage.total_tokens, details);
  tally.isFinished = true;
}

export function readResponses(event: Members, tally: Tally): void {
  const type = textOf(event.type) ?? '';
  const item = membersOf(event.item);
  const part = event.output_index ?? item.id ?? item.call_id ?? event.item_id;
  if (type === 'response.created') readResponse({ ...membersOf(event.response), status: 'in_progress' }, tally);
  else if (isMembers(event.response)) readResponse(event.response, tally);
  else if (type === 'response.output_item.done') readItem(item, part, tally);
  else if (item.type === 'reasoning') tally.thinking.start();
  else if (/^response\.(reasoning|audio).*\.delta$/.test(type)) tally.count(event.delta);
  else if (type.endsWith('.delta')) tally.add(part, event.delta);
  else if (type === 'error' && !event.error) tally.fail(event);
  else if (event.output !== undefined || event.usage !== undefined) readResponse(event, tally);
}
