// Writes spans in OTLP's protobuf, which every receiver takes. Their ids follow from the log, so they never change.
import { sha256 } from '../../../shared/hash.ts';
import { exportRequest, STATUS_ERROR } from '../../../shared/otlp/protobuf.ts';
import { cut } from '../one-line.ts';

export const VALUE_CHARS = 16_384;
const NAME_CHARS = 200;
const [INTERNAL, CLIENT] = [1, 3];
/** About what a span takes beside its attributes. */
const FRAME_CHARS = 200;

export interface Span {
  task: string;
  /** Of its first event or, for the root, of the task's end. */
  seq: number;
  isRoot?: boolean;
  isClient?: boolean;
  name: string;
  /** As the log writes times. */
  start: string;
  end: string;
  /** What is no text, number, boolean or list of those is left out. */
  attributes: Record<string, unknown>;
  error?: string;
}

export function charsOf({ attributes }: Span): number {
  let chars = FRAME_CHARS;
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === 'string') chars += key.length + value.length;
  }
  return chars;
}

/** What is left of a span that a receiver will not take: its place in the trace, and the seq that leads to its event. */
export function withoutContent(span: Span): Span {
  return { ...span, name: 'refused', attributes: {}, error: span.error === undefined ? undefined : 'It failed.' };
}

function anyValue(key: string, value: unknown): object | undefined {
  if (typeof value === 'boolean') return { boolValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.flatMap((each) => anyValue(key, each) ?? []) } };
  if (typeof value === 'number') {
    // Some receivers give each attribute one type, so an amount is a double even when it is whole.
    return Number.isSafeInteger(value) && !key.endsWith('_cents') ? { intValue: value } : { doubleValue: value };
  }
  // Messages are JSON whose text is cut already.
  return typeof value === 'string'
    ? { stringValue: key.endsWith('.messages') ? value : cut(value, VALUE_CHARS) }
    : undefined;
}

function keyValues(attributes: Span['attributes']): object[] {
  const pairs: object[] = [];
  for (const key in attributes) {
    const value = anyValue(key, attributes[key]);
    if (value) pairs.push({ key, value });
  }
  return pairs;
}

/** In halves of 32 bits, which the library writes far sooner than digits. */
function latestInNanoseconds(...times: string[]): { low: number; high: number } {
  const nanoseconds = BigInt(Math.max(0, ...times.map((at) => Date.parse(at) || 0))) * 1_000_000n;
  return { low: Number(nanoseconds & 0xffff_ffffn), high: Number(nanoseconds >> 32n) };
}

export function encodeExport(spans: Span[], boxId: string): Buffer {
  const idOf = (what: string, bytes: number) => Buffer.from(sha256(`${boxId} ${what}`).slice(0, 2 * bytes), 'hex');
  const tasks = [...new Set(spans.map(({ task }) => task))];
  const taskIds = new Map(tasks.map((task) => [task, [idOf(task, 16), idOf(`${task} root`, 8)]]));
  const messages = spans.map(({ task, seq, isRoot, isClient, name, start, end, attributes, error }) => {
    const [traceId, rootId] = taskIds.get(task) as Buffer[];
    const type = error === undefined ? undefined : (attributes['error.type'] ?? '_OTHER');
    return {
      traceId,
      spanId: isRoot ? rootId : idOf(`${task} ${seq}`, 8),
      parentSpanId: isRoot ? undefined : rootId,
      name: cut(name, NAME_CHARS),
      kind: isClient ? CLIENT : INTERNAL,
      startTimeUnixNano: latestInNanoseconds(start),
      // The clock may have been set back in between.
      endTimeUnixNano: latestInNanoseconds(start, end),
      attributes: keyValues({ 'boxlog.task': task, 'boxlog.seq': seq, ...attributes, 'error.type': type }),
      status: error === undefined ? undefined : { code: STATUS_ERROR, message: cut(String(error), VALUE_CHARS) },
    };
  });
  const resource = { attributes: keyValues({ 'service.name': 'boxlog', 'service.instance.id': boxId }) };
  const scopeSpans = [{ scope: { name: 'boxlog' }, spans: messages }];
  return exportRequest.encode({ resourceSpans: [{ resource, scopeSpans }] }).finish() as Buffer;
}
