import * as z from 'zod/mini';
import type { FileList } from '../../shared/events.ts';
import type { Partner, Story } from '../../shared/story.ts';
import { flag, maybeText, text, whole } from './shapes.ts';

const maybeWhole = z.optional(whole);
const maybeNumber = z.optional(z.number());

const item = z.object({
  seq: whole,
  at: text,
  type: text,
  witness: z.enum(['box', 'task']),
  name: maybeText,
  text: maybeText,
  failed: flag,
  isUnder: flag,
  count: maybeNumber,
  lastSeq: maybeWhole,
  sentBytes: maybeNumber,
  receivedBytes: maybeNumber,
  result: z.optional(z.object({ seq: whole, ok: z.boolean(), ms: whole, text: maybeText })),
});

const part = z.object({ items: z.array(item), more: z.optional(z.object({ count: whole, seq: whole })) });

const turn = z.extend(part, {
  number: whole,
  start: item,
  heard: maybeText,
  said: maybeText,
  ms: whole,
  cents: z.number(),
  estimated: flag,
  tokens: z.optional(
    z.object({ input: maybeNumber, output: maybeNumber, cacheRead: maybeNumber, cacheWrite: maybeNumber }),
  ),
});

export const story: z.ZodMiniType<Story> = z.object({
  prompt: z.optional(z.object({ text, from: z.enum(['spec', 'model.call']), seq: whole })),
  turnType: z.enum(['model.call', 'task.step']),
  turnCount: whole,
  opening: z.optional(part),
  turns: z.array(turn),
  ending: z.optional(part),
});

export const partners: z.ZodMiniType<Partner[]> = z.array(
  z.object({ of: whole, seq: whole, at: text, type: text, name: maybeText, ok: z.optional(z.boolean()) }),
);

export const fileList: z.ZodMiniType<FileList> = z.object({
  count: whole,
  files: z.array(
    z.object({ path: text, change: z.enum(['added', 'modified', 'deleted']), ignored: z.boolean(), kept: z.boolean() }),
  ),
  folders: z.array(z.object({ path: text, count: whole, kept: z.boolean() })),
});
