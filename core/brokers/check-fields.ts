// The core puts a broker's bytes in the log as they are, so it first checks that they can be nothing but a worker's event.
import { isUtf8 } from 'node:buffer';
import { BATCH_STEPS, JSON_DEPTH, KIB } from '../../shared/limits.ts';
import type { WorkerEvent } from '../../shared/link/messages.ts';
import { asBuffer } from '../system/json/jobs.ts';
import { pickMembers, skimMembers } from '../system/json/skim.ts';
import { BrokenBroker } from './broken.ts';

const NEWLINE = 0x0a;
/** Room for any key, amount or name. */
const OUTLINE_VALUE_BYTES = 2 * KIB;

/** Each kind of value, by the characters that it can start with. */
const [TEXT, AMOUNT, TRUE, BOOLEAN, OBJECT] = ['"', '0123456789', 't', 'tf', '{'];
const ANY = `${TEXT}${AMOUNT}${BOOLEAN}${OBJECT}-n[`;

type Shape = { needed: string[]; kinds: Map<string, string> };

const shape = (needed: Record<string, string>, optional: Record<string, string> = {}): Shape => ({
  needed: Object.keys(needed),
  kinds: new Map(Object.entries({ ...needed, ...optional })),
});

/** What a worker may say. Without `reported`, a call or a result would pass for one that the core ran. */
const SHAPES: Record<WorkerEvent | 'question', Shape> = {
  'task.step': shape({ text: TEXT }, { data: ANY, key: TEXT }),
  cost: shape({ cents: AMOUNT, what: TEXT }, { model: TEXT, tokens: OBJECT, key: TEXT }),
  'tool.call': shape({ key: TEXT, tool: TEXT, input: ANY, reported: TRUE }),
  'tool.result': shape({ key: TEXT, ok: BOOLEAN, reported: TRUE }, { output: ANY, error: TEXT }),
  question: shape({ question: TEXT }, { payee: TEXT, purpose: TEXT }),
};

/** Throws unless the bytes can stand inside one line of the log, or are several such with a newline between them. */
export function checkText(body: Buffer, newlines: 'between lines' | 'none'): void {
  if (!isUtf8(body) || body.includes(0x0d) || (newlines === 'none' && body.includes(0x0a))) {
    throw new BrokenBroker('it sent text that would break a line of the log');
  }
}

/**
 * Throws unless these are JSON members that this type of event may have, each once. A broker thus cannot slip in a
 * field of the envelope, such as `seq` or `task`.
 */
export function checkFields(
  type: keyof typeof SHAPES,
  fields: Buffer,
  visit?: (field: string, value: Buffer) => void,
): void {
  const { needed, kinds } = SHAPES[type];
  const seen: string[] = [];
  const broken = () => new BrokenBroker(`it sent fields that a worker's ${type} cannot have`);
  try {
    const end = skimMembers(fields, 0, JSON_DEPTH, (field, start, valueEnd) => {
      if (!kinds.get(field)?.includes(String.fromCharCode(fields[start] as number)) || seen.includes(field))
        throw broken();
      seen.push(field);
      visit?.(field, fields.subarray(start, valueEnd));
    });
    if (end < fields.length || !needed.every((field) => seen.includes(field))) throw broken();
  } catch (error) {
    throw error instanceof SyntaxError ? broken() : error;
  }
}

const isSummary = (data: Buffer): boolean =>
  data.includes('"summary"') && pickMembers(data, ['summary']).summary?.toString('latin1', 0, 4) === 'true';

/** The fields of each event in an append's body. */
export function splitEvents(body: Buffer): Buffer[] {
  const events: Buffer[] = [];
  let start = 0;
  for (let end = body.indexOf(NEWLINE); end !== -1; end = body.indexOf(NEWLINE, start)) {
    if (events.push(body.subarray(start, end)) >= BATCH_STEPS) throw new BrokenBroker('it sent too long a batch');
    start = end + 1;
  }
  events.push(start === 0 ? body : body.subarray(start));
  return events;
}

/**
 * As `checkFields`, and gives the event's outline: the same JSON without its large values. The reducer reads that, and
 * so need not parse the whole event.
 */
export function checkedOutline(type: WorkerEvent, fields: Buffer): string {
  const members: string[] = [];
  checkFields(type, fields, (field, value) => {
    if (value.length <= OUTLINE_VALUE_BYTES) members.push(`"${field}":${value}`);
    else if (field === 'data' && isSummary(value)) members.push('"data":{"summary":true}');
  });
  return `{${members.join(',')}}`;
}

/** For a thread: checks a large body, and gives each event's outline. `types` has one for each event. */
export function checkAndOutline(types: WorkerEvent[], bytes: Uint8Array): string[] {
  const body = asBuffer(bytes);
  checkText(body, 'between lines');
  return splitEvents(body).map((fields, at) => checkedOutline(types[at] as WorkerEvent, fields));
}
