// The shape of each line of the log. The compiler holds each to its type.

import * as z from 'zod/mini';
import type { EventFields, EventType } from '../../shared/events.ts';
import { costBody } from '../../shared/requests.ts';
import {
  approval,
  change,
  flag,
  keepResult,
  maybeText,
  named,
  refused,
  spec,
  state,
  text,
  time,
  who,
  whole,
} from './shapes.ts';

const ofCall = { key: text, reported: flag, cents: z.optional(z.number()), digest: maybeText };

const FIELDS = {
  'task.created': z.object({
    spec,
    user: text,
    base: maybeText,
    app: maybeText,
    launcher: z.optional(z.object({ name: text, uid: z.optional(whole), tokenId: text, privateHosts: z.array(text) })),
    who,
  }),
  'task.state': z.object({
    state,
    layers: z.optional(z.array(text)),
    error: maybeText,
    summary: maybeText,
    refused: z.optional(refused),
    droppedSpans: z.optional(whole),
    who,
  }),
  'task.step': z.object({ text, data: z.optional(z.unknown()), key: maybeText }),
  'tool.call': z.object({ ...ofCall, tool: text, input: z.unknown() }),
  'tool.result': z.object({
    ...ofCall,
    ok: z.boolean(),
    output: z.optional(z.unknown()),
    error: maybeText,
    tool: maybeText,
  }),
  'approval.asked': z.object({ approval }),
  'approval.answered': z.object({ id: text, approved: z.boolean(), by: text, who }),
  cost: z.extend(costBody, {
    metered: flag,
    estimated: flag,
    reported: flag,
    tool: maybeText,
    upstream: maybeText,
    pricedAs: maybeText,
  }),
  'model.call': z.object({
    key: text,
    upstream: text,
    path: text,
    model: maybeText,
    bytes: whole,
    sha256: text,
    worst: z.optional(z.object({ cents: z.number(), tokens: costBody.shape.tokens.def.innerType })),
    input: maybeText,
  }),
  'model.result': z.object({
    key: text,
    status: whole,
    ms: z.number(),
    stop: maybeText,
    charged: flag,
    output: maybeText,
    error: maybeText,
  }),
  // With `count`, it stands for that many programs, and has only their `path`.
  exec: z.object({
    path: text,
    argv: z.optional(z.array(text)),
    cwd: maybeText,
    pid: z.optional(whole),
    parent: z.optional(whole),
    count: z.optional(whole),
  }) as z.ZodMiniObject & z.ZodMiniType<EventFields['exec']>,
  'net.allowed': z.object({ host: text }),
  'net.traffic': z.object({ host: text, connections: whole, sentBytes: whole, receivedBytes: whole }),
  'net.blocked': z.object({ host: text, count: z.optional(whole) }),
  keep: z.object({
    result: keepResult,
    changes: z.optional(z.array(change)),
    conflicts: z.optional(z.array(text)),
    count: z.optional(whole),
    branches: z.optional(z.array(z.object({ name: text, commit: text, repository: maybeText }))),
    left: z.optional(whole),
    saved: maybeText,
    rebuild: flag,
    who,
  }),
  note: z.object({ track: text, data: z.unknown(), text: maybeText, log: maybeText, who }),
} satisfies { [T in EventType]: z.ZodMiniType<EventFields[T]> };

const envelope = { seq: whole, at: time, task: maybeText, prev: maybeText };

export const EVENTS = Object.fromEntries(
  Object.entries(FIELDS).map(([type, { shape }]) => {
    const id = `${type.replace(/(?:^|\.)(\w)/g, (_, letter) => letter.toUpperCase())}Event`;
    return [
      type,
      named(id, `A \`${type}\` line of the log.`, z.object({ ...envelope, type: z.literal(type), ...shape })),
    ];
  }),
) as unknown as Record<EventType, z.ZodMiniType>;

export const event = named(
  'Event',
  'A line of the log, as stored. A log from elsewhere may hold other types and fields, which are served untouched.',
  z.union(Object.values(EVENTS)),
);
