import { CORE_TRACKS, type EventType } from './events.ts';
import { JsonWriter } from './json/write.ts';
import { Scrubber } from './scrub/scrubber.ts';

/**
 * Says which fields are not scrubbed. A field marked `true` is stored as it is. A nested shape applies the same rule to
 * the fields of an object. Every field that is not listed is scrubbed.
 */
interface Shape {
  [field: string]: true | Shape;
}

/** An event, or one of the two things that the APIs show apart from events. */
type Subject = EventType | 'task' | 'approval';

const kept = (...fields: string[]): Shape => Object.fromEntries(fields.map((field) => [field, true]));

const SPEC = kept(
  ...['worker', 'uid', 'resume', 'timeoutSeconds', 'tools', 'budgetCents', 'quota', 'upstreams', 'limits', 'workspace'],
  ...['modelBudgetCents', 'record', 'continues', 'terminal', 'askHosts', 'publish', 'otel', 'home'],
);

const APPROVAL: Shape = {
  ...kept('id', 'task', 'costCents', 'state', 'from', 'spentCents', 'raises'),
  call: kept('key', 'digest'),
};

/**
 * The core's decisions rest on these fields, so they are not scrubbed: a secret that happened to equal one of their
 * values would otherwise change a decision.
 */
const SHAPES: Record<Subject, Shape> = {
  'task.created': { spec: SPEC, user: true, base: true, launcher: true },
  'task.state': kept('state', 'layers', 'refused', 'droppedSpans'),
  'task.step': kept('key'),
  'tool.call': kept('key', 'cents', 'digest'),
  'tool.result': kept('key', 'cents', 'digest'),
  'approval.asked': { approval: APPROVAL },
  'approval.answered': kept('id'),
  cost: kept('cents', 'tokens', 'key', 'tool', 'upstream'),
  'model.call': kept('key', 'upstream', 'bytes', 'sha256', 'worst'),
  'model.result': kept('key', 'status', 'ms'),
  exec: kept('pid', 'parent', 'count'),
  'net.allowed': {},
  'net.traffic': kept('connections', 'sentBytes', 'receivedBytes'),
  'net.blocked': kept('count'),
  keep: kept('result'),
  note: {},
  approval: APPROVAL,
  task: {
    ...SPEC,
    ...kept('id', 'state', 'user', 'base', 'layers', 'costCents', 'createdAt', 'updatedAt', 'keep', 'socket', 'usage'),
  },
};

const CORE_NOTE = kept('track', 'data');

export const NO_SECRETS = new Scrubber([]);
const plain = new JsonWriter(NO_SECRETS);

function encode(fields: Record<string, unknown>, shape: Shape, scrubbing: JsonWriter): string {
  let text = '';
  for (const name in fields) {
    const value = fields[name];
    if (value === undefined) continue;
    const rule = shape[name];
    let json: string;
    if (rule === undefined) json = scrubbing.write(value);
    else if (rule === true) json = plain.write(value);
    else if (typeof value !== 'object' || value === null) json = scrubbing.write(value);
    else json = `{${encode(value as Record<string, unknown>, rule, scrubbing)}}`;
    text += `${text === '' ? '"' : ',"'}${name}":${json}`;
  }
  return text;
}

/** The own fields of an event as they are stored: scrubbed JSON members with no braces. */
export function encodeFields(type: Subject, fields: object, scrubber: Scrubber): string {
  let record = fields as Record<string, unknown>;
  if (type.startsWith('net.')) record = { ...record, host: scrubber.scrubHost(record.host as string) };
  const isCoreNote = type === 'note' && CORE_TRACKS.includes(record.track as string);
  return encode(record, isCoreNote ? CORE_NOTE : SHAPES[type], new JsonWriter(scrubber));
}

/** One spelling for all values that would be logged with the same content, whatever the order of their keys. */
export function canonical(value: unknown, scrubber: Scrubber): string {
  return new JsonWriter(scrubber, true).write(value);
}

export function sameContent(a: unknown, b: unknown, scrubber: Scrubber): boolean {
  return canonical(a, scrubber) === canonical(b, scrubber);
}
