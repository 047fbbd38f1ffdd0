// Events as spans, named as OpenTelemetry's conventions for generative AI have them.
// An event of a log from elsewhere may lack any field.
import type { EventOf, EventType, Tokens } from '../../../shared/events.ts';
import { pickMembers } from '../../system/json/skim.ts';
import { cut } from '../one-line.ts';
import type { LogEvent, ReaderBox } from '../types.ts';
import { type Span, VALUE_CHARS } from './encode.ts';

/** Inputs, outputs and a step's data are not among them: those are taken as the JSON that is stored, never parsed. */
export const READ_FIELDS = [
  ...['key', 'tool', 'reported', 'ok', 'error', 'cents', 'model', 'upstream', 'path', 'worst', 'status', 'stop'],
  ...['charged', 'metered', 'tokens', 'text', 'what', 'state', 'summary', 'approval', 'id', 'approved', 'by', 'host'],
  'track',
];

const PROVIDERS: Record<string, string> = { google: 'gcp.gemini' };
const NO_RESULT = 'The task ended before this had a result.';
/** The most bytes that UTF-8 takes for one of a string's characters. */
const CHAR_BYTES = 3;

type Described = Pick<Span, 'name' | 'attributes' | 'error' | 'isClient'>;

const find = <T extends EventType>(events: LogEvent[], type: T) =>
  events.find((event) => event.type === type) as EventOf<T> | undefined;

function storedJson(event: LogEvent | undefined, member: string, box: ReaderBox): string | undefined {
  if (!event) return undefined;
  const json = pickMembers(Buffer.from(box.line(event)), [member])[member];
  return json && cut(json.toString('utf8', 0, (VALUE_CHARS + 1) * CHAR_BYTES), VALUE_CHARS);
}

/** The box keeps a model's text within a bound, so this one is parsed. */
const storedText = (event: LogEvent | undefined, member: string, box: ReaderBox): unknown =>
  event && JSON.parse(box.line(event))[member];

function messages(role: string, text: unknown, stop?: string): string | undefined {
  if (typeof text !== 'string' || text === '') return undefined;
  return JSON.stringify([{ role, parts: [{ type: 'text', content: cut(text, VALUE_CHARS) }], finish_reason: stop }]);
}

/** The conventions count cached tokens among the input, and the log does not. */
function usageOf(tokens: Tokens | undefined): Span['attributes'] {
  if (!tokens) return {};
  const { input = 0, output, cacheRead, cacheWrite } = tokens;
  return {
    'gen_ai.usage.input_tokens': input + (cacheRead ?? 0) + (cacheWrite ?? 0),
    'gen_ai.usage.output_tokens': output,
    'gen_ai.usage.cache_read.input_tokens': cacheRead,
    'gen_ai.usage.cache_creation.input_tokens': cacheWrite,
  };
}

function operationOf(call: EventOf<'model.call'> | undefined): string | undefined {
  // A request that costs nothing, such as one that counts tokens, runs no model.
  if (call && !call.worst) return undefined;
  if (/(embeddings|embedContents?)$/i.test(call?.path ?? '')) return 'embeddings';
  return /generateContent$/i.test(call?.path ?? '') ? 'generate_content' : 'chat';
}

function modelCall(events: LogEvent[], box: ReaderBox): Described {
  const [call, result, cost] = [find(events, 'model.call'), find(events, 'model.result'), find(events, 'cost')];
  const operation = operationOf(call);
  const upstream = call?.upstream ?? cost?.upstream;
  const failed = result && (result.error !== undefined || !(result.status >= 200 && result.status < 300));
  return {
    name: [operation ?? call?.path, call?.model ?? cost?.model].filter(Boolean).join(' '),
    isClient: true,
    error: result ? (failed ? (result.error ?? `The service answered ${result.status}.`) : undefined) : NO_RESULT,
    attributes: {
      'gen_ai.operation.name': operation,
      'gen_ai.provider.name': PROVIDERS[upstream ?? ''] ?? upstream,
      'gen_ai.request.model': call?.model,
      'gen_ai.response.model': cost?.model,
      'gen_ai.response.finish_reasons': result?.stop && [result.stop],
      'gen_ai.input.messages': messages('user', storedText(call, 'input', box)),
      'gen_ai.output.messages': messages('assistant', storedText(result, 'output', box), result?.stop ?? 'stop'),
      ...usageOf(cost?.tokens),
      'error.type': failed && result.status >= 400 ? String(result.status) : undefined,
      'boxlog.cost_cents': cost?.cents,
    },
  };
}

function toolCall(events: LogEvent[], box: ReaderBox): Described {
  const [call, result] = [find(events, 'tool.call'), find(events, 'tool.result')];
  const tool = call?.tool ?? result?.tool;
  return {
    name: `execute_tool ${tool ?? ''}`.trim(),
    error: result ? (result.ok ? undefined : (result.error ?? 'The tool failed.')) : NO_RESULT,
    attributes: {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.id': (call ?? result)?.key,
      'gen_ai.tool.call.arguments': storedJson(call, 'input', box),
      'gen_ai.tool.call.result': storedJson(result, 'output', box),
      'boxlog.reported': (call ?? result)?.reported,
      'boxlog.cost_cents': result?.cents,
    },
  };
}

function approval(events: LogEvent[]): Described {
  const [asked, answer] = [find(events, 'approval.asked'), find(events, 'approval.answered')];
  const attributes = { 'boxlog.text': asked?.approval?.question, 'boxlog.approved': answer?.approved };
  return { name: 'approval', attributes: { ...attributes, 'boxlog.by': answer?.by } };
}

function describe(events: LogEvent[], box: ReaderBox): Described | undefined {
  const first = events[0] as LogEvent;
  switch (first.type) {
    case 'tool.call':
    case 'tool.result':
      return toolCall(events, box);
    case 'model.call':
    case 'model.result':
      return modelCall(events, box);
    case 'approval.asked':
    case 'approval.answered':
      return approval(events);
    case 'cost':
      if (first.metered) return modelCall(events, box);
      // The task's own word on a call that the box has metered would count it twice.
      if (first.reported) return undefined;
      return { name: 'cost', attributes: { 'boxlog.text': first.what, 'boxlog.cost_cents': first.cents } };
    case 'task.step':
      return { name: 'step', attributes: { 'boxlog.text': first.text, 'boxlog.data': storedJson(first, 'data', box) } };
    case 'net.blocked':
      return { name: 'blocked', attributes: { 'boxlog.text': first.host } };
    case 'note':
      return first.track === 'security' ? { name: 'security', attributes: { 'boxlog.text': first.text } } : undefined;
    default:
      return undefined;
  }
}

/** The span of a call's events, or of one event, if it has one. It lasts until the event `last`. */
export function spanOf(events: LogEvent[], last: LogEvent, box: ReaderBox): Span | undefined {
  const [first] = events;
  const described = first && describe(events, box);
  return described && { ...described, task: last.task as string, seq: first.seq, start: first.at, end: last.at };
}

/** The span of a whole task, from the event that ends it. */
export function rootOf(end: EventOf<'task.state'>, box: ReaderBox): Span {
  const id = end.task as string;
  const task = box.task(id);
  return {
    task: id,
    seq: end.seq,
    isRoot: true,
    name: `invoke_agent ${task?.title ?? id}`,
    start: task?.createdAt ?? end.at,
    end: end.at,
    error: end.state === 'done' ? undefined : (end.error ?? `The task is ${end.state}.`),
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': task?.title,
      'gen_ai.input.messages': messages('user', task?.prompt),
      'gen_ai.output.messages': messages('assistant', end.summary, end.state === 'done' ? 'stop' : 'error'),
      'boxlog.state': end.state,
      'boxlog.person': task?.who?.asked,
      'boxlog.total_cents': task?.costCents,
    },
  };
}
