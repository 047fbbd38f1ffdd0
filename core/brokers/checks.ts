// A broker works on a hostile task's bytes, so the core takes nothing that one sends on trust.

import * as z from 'zod/mini';
import { STATUS } from '../../shared/errors.ts';
import { BATCH_STEPS, KEY_CHARS } from '../../shared/limits.ts';
import { type FromBroker, WORKER_EVENTS } from '../../shared/link/messages.ts';
import { BrokenBroker } from './broken.ts';

const whole = z.int().check(z.minimum(0));
const key = z.string().check(z.minLength(1), z.maxLength(KEY_CHARS));
/** Masks can make a name longer than the worker's was. */
const name = z.string().check(z.maxLength(4 * KEY_CHARS));
const request = z.object({ id: whole });
const scrubbed = z.extend(request, { version: whole, masks: whole, withheldBytes: z.optional(whole) });

const HEADS: Record<FromBroker['op'], z.ZodMiniType> = {
  append: z.extend(scrubbed, {
    type: z.enum(WORKER_EVENTS),
    types: z.optional(z.array(z.enum(WORKER_EVENTS)).check(z.maxLength(BATCH_STEPS))),
    keys: z.array(key).check(z.maxLength(BATCH_STEPS)),
  }),
  call: z.extend(scrubbed, { key, tool: name, digest: name, loggedBytes: whole }),
  ask: z.extend(scrubbed, { key, costCents: z.number().check(z.minimum(0)) }),
  steps: z.extend(request, { afterLine: whole }),
  allowed: z.extend(request, { host: z.string() }),
  blocked: z.extend(request, { host: z.string() }),
  askHost: z.extend(request, { host: name }),
  tripped: z.extend(request, { where: z.string() }),
  droppedSpans: z.extend(request, { count: whole }),
  modelCall: z.extend(request, { call: whole }),
  modelResult: z.extend(request, { call: whole }),
  task: request,
  tools: request,
  quota: request,
  listening: z.strictObject({ op: z.string() }),
  traffic: z.strictObject({ op: z.string(), hosts: z.unknown(), last: z.optional(z.boolean()) }),
  connectInside: z.strictObject({ op: z.string(), ticket: whole, address: name, port: whole }),
  pong: z.strictObject({ op: z.string() }),
  failed: z.strictObject({ op: z.string(), error: z.string() }),
  refused: z.strictObject({ op: z.string(), counts: z.partialRecord(z.enum(Object.keys(STATUS)), whole) }),
};

export function checkHead(head: FromBroker): void {
  if (!Object.hasOwn(HEADS, head.op) || !HEADS[head.op].safeParse(head).success) {
    throw new BrokenBroker('it sent a message that the core does not know');
  }
}
