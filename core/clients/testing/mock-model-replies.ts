// One answer of the mock model, as each API would send it.
import type { Tokens } from '../../../shared/events.ts';

export interface Answer {
  id: string;
  /** The name that it answers under. */
  model: string;
  /** A list is streamed a piece at a time. */
  say?: string | string[];
  /** A tool to use, and its input. For OpenAI's Responses, a string as the input makes it a custom tool. */
  tool?: string;
  namespace?: string;
  input?: unknown;
  /** A web search that the service ran. Only for OpenAI's Responses. */
  search?: string;
  usage: Tokens;
  /** Members to add to the usage, as the API spells them. */
  moreUsage?: object;
}

interface Asked {
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
}

interface Reply {
  whole: object;
  stream?: { first: object[]; last: (object | string)[] };
}

const piecesOf = ({ say = [] }: Answer): string[] => [say].flat();

function anthropic(answer: Answer): Reply {
  const { id, model, tool, input, usage: tokens } = answer;
  const pieces = piecesOf(answer);
  const started = {
    input_tokens: tokens.input ?? 0,
    cache_creation_input_tokens: tokens.cacheWrite ?? 0,
    cache_read_input_tokens: tokens.cacheRead ?? 0,
    output_tokens: 1,
  };
  const ended = { output_tokens: tokens.output ?? 0, ...answer.moreUsage };
  const blocks: { whole: object; empty: object; deltas: object[] }[] = [];
  if (pieces.length > 0) {
    const deltas = pieces.map((text) => ({ type: 'text_delta', text }));
    blocks.push({ whole: { type: 'text', text: pieces.join('') }, empty: { text: '' }, deltas });
  }
  if (tool) {
    const deltas = [{ type: 'input_json_delta', partial_json: JSON.stringify(input) }];
    blocks.push({ whole: { type: 'tool_use', id: `toolu_${id}`, name: tool, input }, empty: { input: {} }, deltas });
  }
  const stop = { stop_reason: tool ? 'tool_use' : 'end_turn' };
  const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model };
  const first = [
    { type: 'message_start', message: { ...message, content: [], usage: started } },
    ...blocks.flatMap(({ whole, empty, deltas }, index) => [
      { type: 'content_block_start', index, content_block: { ...whole, ...empty } },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
  ];
  return {
    whole: { ...message, content: blocks.map(({ whole }) => whole), ...stop, usage: { ...started, ...ended } },
    stream: { first, last: [{ type: 'message_delta', delta: stop, usage: ended }, { type: 'message_stop' }] },
  };
}

/** OpenAI counts cached tokens within the input. */
function openaiUsage({ usage, moreUsage }: Answer, asked: string, answered: string): object {
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } = usage;
  return {
    [`${asked}_tokens`]: input + cacheRead + cacheWrite,
    [`${asked}_tokens_details`]: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
    [`${answered}_tokens`]: output,
    total_tokens: input + cacheRead + cacheWrite + output,
    ...moreUsage,
  };
}

function chat(answer: Answer, asked: Asked): Reply {
  const { id, model, tool, input } = answer;
  const usage = openaiUsage(answer, 'prompt', 'completion');
  const call = {
    index: 0,
    id: `call_${id}`,
    type: 'function',
    function: { name: tool, arguments: JSON.stringify(input) },
  };
  const calls = tool ? { tool_calls: [call] } : undefined;
  const finish_reason = tool ? 'tool_calls' : 'stop';
  const head = { id: `chatcmpl-${id}`, created: 0, model };
  const chunk = (...choices: object[]) => ({ ...head, object: 'chat.completion.chunk', choices });
  const deltas = [
    { role: 'assistant' },
    ...piecesOf(answer).map((content) => ({ content })),
    ...(calls ? [calls] : []),
  ];
  const message = { role: 'assistant', content: piecesOf(answer).join(''), ...calls };
  return {
    whole: { ...head, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage },
    stream: {
      first: deltas.map((delta) => chunk({ index: 0, delta, finish_reason: null })),
      last: [
        chunk({ index: 0, delta: {}, finish_reason }),
        ...(asked.stream_options?.include_usage ? [{ ...chunk(), usage }] : []),
        '[DONE]',
      ],
    },
  };
}

function responses(answer: Answer): Reply {
  const { id, model, search, tool, namespace, input } = answer;
  const pieces = piecesOf(answer);
  const output: { type: string; [member: string]: unknown }[] = [];
  if (search) {
    output.push({
      type: 'web_search_call',
      id: `ws_${id}`,
      status: 'completed',
      action: { type: 'search', query: search },
    });
  }
  if (pieces.length > 0) {
    const content = [{ type: 'output_text', text: pieces.join(''), annotations: [] }];
    output.push({ type: 'message', id: `msg_${id}`, role: 'assistant', content });
  }
  if (tool) {
    const call = { call_id: `call_${id}`, name: tool, namespace };
    if (typeof input === 'string') output.push({ type: 'custom_tool_call', ...call, input });
    else output.push({ type: 'function_call', ...call, arguments: JSON.stringify(input) });
  }
  const head = { id: `resp_${id}`, object: 'response', model };
  const whole = { ...head, status: 'completed', output, usage: openaiUsage(answer, 'input', 'output') };
  const events = output.flatMap((item, output_index) => {
    const done = { type: 'response.output_item.done', output_index, item };
    if (item.type !== 'message') return [done];
    const at = { item_id: item.id, output_index, content_index: 0 };
    return [
      { type: 'response.output_item.added', output_index, item: { ...item, content: [] } },
      { type: 'response.content_part.added', ...at, part: { type: 'output_text', text: '', annotations: [] } },
      ...pieces.map((delta) => ({ type: 'response.output_text.delta', ...at, delta })),
      done,
    ];
  });
  const created = { type: 'response.created', response: { ...head, status: 'in_progress', output: [], usage: null } };
  return { whole, stream: { first: [created, ...events], last: [{ type: 'response.completed', response: whole }] } };
}

function gemini(answer: Answer): Reply {
  const { model: modelVersion, tool, input: args, moreUsage } = answer;
  const { input = 0, output = 0, cacheRead = 0 } = answer.usage;
  const prompt = { promptTokenCount: input + cacheRead, cachedContentTokenCount: cacheRead };
  const usage = { ...prompt, candidatesTokenCount: output, ...moreUsage };
  const chunk = (parts: object[], usageMetadata: object, finishReason?: string) => ({
    candidates: [{ content: { role: 'model', parts }, finishReason }],
    usageMetadata,
    modelVersion,
  });
  const texts = piecesOf(answer).map((text) => ({ text }));
  const calls = tool ? [{ functionCall: { name: tool, args } }] : [];
  return {
    whole: chunk([...texts, ...calls], usage, 'STOP'),
    stream: { first: texts.map((part) => chunk([part], prompt)), last: [chunk(calls, usage, 'STOP')] },
  };
}

/** Undefined for a path that calls no model. `stream` is there only if the request asked for one. */
export function replyFor(url: string, asked: Asked, answer: Answer): Reply | undefined {
  const [path = ''] = url.split('?');
  const asAsked = (reply: Reply): Reply => (asked.stream || url.includes('alt=sse') ? reply : { whole: reply.whole });
  if (path.endsWith('/messages')) return asAsked(anthropic(answer));
  if (path.endsWith('/chat/completions')) return asAsked(chat(answer, asked));
  if (path.endsWith('/responses')) return asAsked(responses(answer));
  if (/generateContent$/i.test(path)) return asAsked(gemini(answer));
  if (/embedContents?$/i.test(path)) return { whole: { embeddings: [{ values: [0] }] } };
  if (!path.endsWith('/embeddings')) return undefined;
  const { input = 0 } = answer.usage;
  const data = [{ object: 'embedding', index: 0, embedding: [0] }];
  return { whole: { object: 'list', model: answer.model, data, usage: { prompt_tokens: input, total_tokens: input } } };
}

export function errorFor(path: string, status: number, message: string): object {
  if (path.includes('/models/')) return { error: { code: status, message, status: 'UNKNOWN' } };
  const type = { 401: 'authentication_error', 429: 'rate_limit_error', 529: 'overloaded_error' }[status];
  return { type: 'error', error: { type: type ?? 'invalid_request_error', message } };
}
