// A broker works on a hostile task's bytes, so the core takes nothing that one sends on trust.
import { isUtf8 } from 'node:buffer';
import * as z from 'zod/mini';
import { STATUS } from '../../shared/errors.ts';
import { JSON_DEPTH, KEY_CHARS } from '../../shared/limits.ts';
import { type FromBroker, WORKER_EVENTS, type WorkerEvent } from '../../shared/link/messages.ts';
import { skimMembers } from '../system/json/skim.ts';

/** A broker sent what no working one does. It is replaced. */
export class BrokenBroker extends Error {}

const whole = z.int().check(z.minimum(0));
const key = z.string().check(z.minLength(1), z.maxLength(KEY_CHARS));
/** Masks can make a name longer than the worker's was. */
const name = z.string().check(z.maxLength(4 * KEY_CHARS));
const request = z.object({ id: whole });
const scrubbed = z.extend(request, { version: whole, masks: whole, withheldBytes: z.optional(whole) });

const HEADS: Record<FromBroker['op'], z.ZodMiniType> = {
  append: z.extend(scrubbed, { type: z.enum(WORKER_EVENTS), key: z.optional(key) }),
  call: z.extend(scrubbed, { key, tool: name, digest: name, loggedBytes: whole }),
  ask: z.extend(scrubbed, { key, costCents: z.number().check(z.minimum(0)) }),
  steps: z.extend(request, { afterLine: whole }),
  allowed: z.extend(request, { host: z.string() }),
  blocked: z.extend(request, { host: z.string() }),
  modelCall: z.extend(request, { call: whole }),
  modelResult: z.extend(request, { call: whole }),
  task: request,
  tools: request,
  quota: request,
  listening: z.strictObject({ op: z.string() }),
  traffic: z.strictObject({ op: z.string(), hosts: z.unknown(), last: z.optional(z.boolean()) }),
  pong: z.strictObject({ op: z.string() }),
  failed: z.strictObject({ op: z.string(), error: z.string() }),
  refused: z.strictObject({ op: z.string(), counts: z.partialRecord(z.enum(Object.keys(STATUS)), whole) }),
};

export function checkHead(head: FromBroker): void {
  if (!Object.hasOwn(HEADS, head.op) || !HEADS[head.op].safeParse(head).success) {
    throw new BrokenBroker('it sent a message that the core does not know');
  }
}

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

/** Throws unless these are JSON members, each once, and only those of this type. So none can stand for the envelope's. */
export function checkFields(type: keyof typeof SHAPES, fields: Buffer): void {
  const { needed, kinds } = SHAPES[type];
  const seen: string[] = [];
  const broken = () => new BrokenBroker(`it sent fields that a worker's ${type} cannot have`);
  try {
    const end = skimMembers(fields, 0, JSON_DEPTH, (field, start) => {
      if (!kinds.get(field)?.includes(String.fromCharCode(fields[start] as number)) || seen.includes(field))
        throw broken();
      seen.push(field);
    });
    if (end < fields.length || !needed.every((field) => seen.includes(field))) throw broken();
  } catch (error) {
    throw error instanceof SyntaxError ? broken() : error;
  }
}
