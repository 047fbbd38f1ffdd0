// Turns spans that follow OpenTelemetry's conventions for generative AI into the events that a worker would report.
import { Refusal } from '../../shared/errors.ts';
import { parseJson } from '../../shared/json/parse.ts';
import { KEY_CHARS, MIB } from '../../shared/limits.ts';
import { clip, clipText, scrubAndClip } from '../../shared/truncate.ts';
import { type ScrubbedEvent, scrubEvent } from '../append.ts';
import type { Session } from '../session.ts';
import type { Span } from './spans.ts';

const AGENT_OPERATIONS: unknown[] = ['invoke_agent', 'create_agent', 'invoke_workflow'];

/** A longer or deeper value stays the text that it came as. */
const PARSED_CHARS = MIB;
const PARSED_DEPTH = 100;
/** The least that `scrubAndClip` takes. */
const LEAST_CLIP_BYTES = 64;
const NANOSECONDS_PER_MS = 1e6;

/** Most SDKs have no attribute that holds an object, so frameworks send its JSON. */
function structured(value: unknown): unknown {
  if (typeof value !== 'string' || value.length > PARSED_CHARS) return value;
  try {
    return parseJson(value, PARSED_DEPTH);
  } catch {
    return value;
  }
}

const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value !== '' ? value : undefined);

/** An export that is sent again has the same keys, and so writes nothing. */
function keyOf({ traceId, spanId }: Span): string {
  const isValid = (id: string, digits: number) => id.length === digits && /[^0]/.test(id);
  if (isValid(traceId, 32) && isValid(spanId, 16)) return `otel-${traceId}-${spanId}`;
  throw new Refusal('bad_request', 'A span needs a trace id of 16 bytes and a span id of 8, neither all zeros.');
}

function toolEvents(session: Session, span: Span): ScrubbedEvent[] {
  const { scrubber } = session.core;
  const { stepBytes } = session.task;
  const { attributes, error } = span;
  const key = keyOf(span);
  const name = textOf(attributes['gen_ai.tool.name']) ?? textOf(span.name.replace(/^execute_tool /, '')) ?? 'unnamed';
  const tool = scrubber.scrubAndCut(name, KEY_CHARS);
  // The second name of each pair is that of Pydantic AI's older format.
  const input = structured(attributes['gen_ai.tool.call.arguments'] ?? attributes.tool_arguments ?? {});
  const output = structured(attributes['gen_ai.tool.call.result'] ?? attributes.tool_response);
  const call = { key, tool, input: clip(input, stepBytes, scrubber), reported: true };
  const result = {
    key,
    ok: !error,
    output: output === undefined ? undefined : clip(output, stepBytes, scrubber),
    error: error && clipText(error, stepBytes, scrubber),
    reported: true,
  };
  return [scrubEvent(session, 'tool.call', call), scrubEvent(session, 'tool.result', result)];
}

function agentEvents(session: Session, span: Span): ScrubbedEvent[] {
  const { core, task } = session;
  const { attributes } = span;
  /** Cuts a value to one in `parts` of the step limit. The shares below leave room for the names of the fields. */
  const share = (value: unknown, parts: number) =>
    scrubAndClip(value, Math.max(LEAST_CLIP_BYTES, Math.floor(task.stepBytes / parts)), core.scrubber);
  const answer = attributes['gen_ai.output.messages'] ?? attributes.final_result;
  const data = {
    agent: share(textOf(attributes['gen_ai.agent.name']), 16),
    ms: Math.max(0, Math.round(Number(span.end - span.start) / NANOSECONDS_PER_MS)),
    error: share(span.error, 8),
    output: task.otel?.content ? share(structured(answer), 2) : undefined,
  };
  const text = share(span.name || attributes['gen_ai.operation.name'], 16) as string;
  const step = { text, data, key: keyOf(span) };
  return [scrubEvent(session, 'task.step', step)];
}

/**
 * The events for one span. Most spans give none, and neither does a call to a model, since the box meters those itself.
 * Throws a Refusal for a bad id.
 */
export function eventsOf(session: Session, span: Span): ScrubbedEvent[] {
  const { attributes } = span;
  const operation = attributes['gen_ai.operation.name'];
  if (operation === 'execute_tool' || (operation === undefined && attributes['gen_ai.tool.name']))
    return toolEvents(session, span);
  return AGENT_OPERATIONS.includes(operation) ? agentEvents(session, span) : [];
}
