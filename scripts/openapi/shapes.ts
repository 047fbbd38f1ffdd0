// What the APIs answer with. Nothing validates an answer at run time, so the compiler holds each shape to its type.

import * as z from 'zod/mini';
import type { AppInfo, Health, Sample, Status, UsageReport } from '../../shared/admin.ts';
import { type ErrorCode, STATUS } from '../../shared/errors.ts';
import type { Summary } from '../../shared/events/files.ts';
import { type Approval, type Change, TASK_STATES, type Task, type Usage } from '../../shared/events.ts';
import { type Me, type Person, ROLES, type Who } from '../../shared/people.ts';
import { specSchema, WORKERS } from '../../shared/spec.ts';

/** The shapes that stand under `components`, by name. */
export const NAMED = z.registry<{ id: string; description: string }>();

export function named<T>(id: string, description: string, schema: z.ZodMiniType<T>): z.ZodMiniType<T> {
  NAMED.add(schema, { id, description });
  return schema;
}

export const text = z.string();
export const whole = z.int().check(z.minimum(0));
export const maybeText = z.optional(text);
export const flag = z.optional(z.literal(true));
export const time = z.iso.datetime();
const code = z.enum(Object.keys(STATUS) as ErrorCode[]);
export const refused = z.partialRecord(code, whole);
export const state = z.enum(TASK_STATES);
export const keepResult = z.enum(['pending', 'kept', 'conflict', 'reverted']);
const chainState = z.enum(['intact', 'checking', 'unchecked', 'damaged', 'accepted']);
export const spec = z.object({ ...specSchema.shape, worker: z.enum(WORKERS) });

export const refusal = named(
  'Error',
  'A request that was turned down. It wrote nothing.',
  z.object({ error: text, code }),
);

export const who = z.optional(
  named<Who>(
    'Who',
    'Who caused an event.',
    z.partial(z.object({ asked: text, trigger: text, approver: text, by: text, via: text })),
  ),
);

const personFields = { name: text, roles: z.array(z.enum(ROLES)), uid: z.optional(whole), expiresAt: z.optional(time) };

export const person = named<Person>('Person', 'Someone whom an admin gave roles.', z.object(personFields));
export const newPerson = z.object({ ...personFields, token: text });
export const me = named<Me>('Me', 'The caller of this request.', z.object({ ...personFields, ownOnly: z.boolean() }));

export const usage = named<Usage>(
  'Usage',
  "A live task's quota. The count starts again when the core restarts.",
  z.object({ usedBytes: whole, totalBytes: whole, remainingBytes: whole, stepBytes: whole }),
);

export const task = named<Task>(
  'Task',
  'A spec with its defaults, and how the task stands. `socket`, `brokerPid` and `usage` are there while it is live, and `logBytes` in a list that is sorted by `quota`.',
  z.extend(spec, {
    id: text,
    state,
    user: text,
    base: maybeText,
    who,
    layers: z.array(text),
    costCents: z.number(),
    createdAt: time,
    updatedAt: time,
    logBytes: z.optional(whole),
    step: maybeText,
    summary: maybeText,
    error: maybeText,
    keep: z.optional(keepResult),
    socket: maybeText,
    brokerPid: z.optional(whole),
    usage: z.optional(usage),
  }),
);

export const approval = named<Approval>(
  'Approval',
  'A question for a person. `from` says whose words it is, and `call` what it covers.',
  z.object({
    id: text,
    task: text,
    question: text,
    costCents: z.number(),
    payee: maybeText,
    purpose: maybeText,
    state: z.enum(['pending', 'approved', 'denied']),
    from: z.enum(['task', 'box', 'tool']),
    call: z.optional(z.object({ key: text, tool: text, input: z.unknown(), digest: text })),
    spentCents: z.optional(z.number()),
    nowSpentCents: z.optional(z.number()),
    raises: z.optional(z.object({ limit: text, day: text })),
    by: maybeText,
  }),
);

export const change = named<Change>(
  'Change',
  'A file that a task changed.',
  z.object({ path: text, change: z.enum(['added', 'modified', 'deleted']), sha256: maybeText }),
);

export const summary = named<Summary>(
  'Summary',
  'How much a task changed. `leftOut` tells of work of its that a keep does not bring to the folder.',
  z.object({
    count: whole,
    ignored: whole,
    branches: z.array(
      z.object({
        name: text,
        commit: text,
        commits: whole,
        subject: text,
        earlier: z.array(z.object({ commit: text, subject: text })),
        repository: maybeText,
      }),
    ),
    unkept: whole,
    leftOut: z.array(text),
  }),
);

const condition = { ok: z.boolean(), startedAt: time, paused: z.boolean() };

export const health = named<Health>(
  'Health',
  '`ok` is false if the log has damage that no admin has accepted.',
  z.object({ ...condition, chain: chainState }),
);

export const status = named<Status>(
  'Status',
  'The whole box at a glance. `refused` and `secretsScrubbed` count since the core started.',
  z.object({
    ...condition,
    now: time,
    pid: whole,
    isolated: z.boolean(),
    draining: z.boolean(),
    url: maybeText,
    log: z.object({ seq: whole, hash: text, bytes: whole }),
    chain: z.object({ state: chainState, line: z.optional(whole), message: maybeText }),
    disk: z.object({ freeBytes: whole, sizeBytes: whole, reserveBytes: whole }),
    tasks: z.record(text, whole),
    unsuccessful: whole,
    refused,
    secretsScrubbed: whole,
    readers: z.array(z.object({ name: text, lagEvents: whole, error: maybeText })),
    logProblem: maybeText,
    vaultProblem: maybeText,
    policyProblem: maybeText,
  }),
);

export const sample = named<Sample>(
  'Sample',
  'Running totals at one moment.',
  z.object({ at: time, seq: whole, logBytes: whole, refused: whole }),
);

const shares = z.array(z.object({ name: text, events: whole, calls: z.optional(whole), bytes: whole }));

export const usageReport = named<UsageReport>(
  'UsageReport',
  "Where one task's bytes went, over its whole life.",
  z.object({
    usage: z.optional(usage),
    byType: shares,
    byTool: shares,
    largest: z.array(z.object({ seq: whole, type: text, bytes: whole })),
    refused,
  }),
);

export const app = named<AppInfo>(
  'App',
  'An app, and the names of what it brings.',
  z.object({
    name: text,
    builtIn: z.boolean(),
    enabled: z.boolean(),
    tools: z.array(text),
    readers: z.array(text),
    upstreams: z.array(text),
  }),
);
