import * as z from 'zod/mini';
import type { ErrorCode } from '../../shared/errors.ts';
import type { TaskRow } from '../../shared/task-standing.ts';
import { EVENTS, event } from './events.ts';
import { review } from './review.ts';
import * as shape from './shapes.ts';
import { fileList, partners, story } from './story.ts';

const { task, text, whole } = shape;
const homes = z.array(z.object({ name: text, bytes: whole, files: whole }));

export interface Answer {
  /** A name for the route, from which a generated client takes its method's. */
  name: string;
  json?: z.ZodMiniType;
  /** A media type that it answers with besides JSON, or instead. */
  other?: string;
  /** Refusals besides those that follow from its having a body, a parameter or a token. */
  errors?: ErrorCode[];
}

const WRITES: ErrorCode[] = ['disk_full'];
const CHANGES: ErrorCode[] = ['conflict', 'disk_full'];
const LOGS: ErrorCode[] = ['conflict', 'over_quota', 'disk_full'];
const ASKS: ErrorCode[] = [...LOGS, 'too_many_pending'];

const archive = z.object({
  first: whole,
  last: whole,
  file: text,
  bytes: whole,
  packedBytes: z.optional(whole),
  neededBy: z.array(text),
  unreadBy: z.array(text),
  needsRestart: z.optional(z.literal(true)),
});
const verifierKey = z.object({ origin: text, key: text });
const hashes = z.array(text);

const { shape: ofTask } = task as z.ZodMiniObject<Record<keyof TaskRow | 'logBytes', z.ZodMiniType>> & typeof task;
const { id, state, title, costCents, createdAt, updatedAt, logBytes, step, summary, error } = ofTask;
const taskRow = z.object({ id, state, title, costCents, createdAt, updatedAt, logBytes, step, summary, error });

const vaultName = z.object({ name: text });

export const ADMIN_ANSWERS: Record<string, Answer> = {
  'GET /api/health': { name: 'getHealth', json: shape.health },
  'GET /api/status': { name: 'getStatus', json: shape.status },
  'GET /api/history': { name: 'getHistory', json: z.array(shape.sample) },
  'POST /api/pause': { name: 'pause', json: shape.health, errors: WRITES },
  'POST /api/resume': { name: 'resume', json: shape.health, errors: WRITES },
  'POST /api/stop': { name: 'stop', json: shape.status },
  'GET /api/me': { name: 'getMe', json: shape.me },
  'GET /api/people': { name: 'listPeople', json: z.array(shape.person) },
  'POST /api/people': { name: 'addPerson', json: shape.newPerson, errors: CHANGES },
  'DELETE /api/people/{name}': { name: 'removePerson', json: shape.person, errors: WRITES },
  'GET /api/homes': { name: 'listHomes', json: homes },
  'DELETE /api/homes/{name}': { name: 'removeHome', json: homes, errors: ['conflict'] },
  'GET /api/upstreams': {
    name: 'listUpstreams',
    json: z.array(z.object({ name: text, secret: text, hasKey: z.boolean(), allowed: z.boolean() })),
  },
  'GET /api/policy': {
    name: 'getPolicy',
    json: z.object({
      policy: z.record(text, z.unknown()),
      problem: z.optional(text),
      spentToday: z.record(text, z.number()),
      known: z.optional(z.record(text, z.array(text))),
      warnings: z.optional(z.array(text)),
    }),
  },
  'GET /metrics': { name: 'getMetrics', other: 'text/plain' },
  'POST /api/tasks': { name: 'createTask', json: task, errors: WRITES },
  'GET /api/tasks': { name: 'listTasks', json: z.array(task), errors: ['not_found'] },
  'GET /api/task-rows': { name: 'listTaskRows', json: z.array(taskRow), errors: ['not_found'] },
  'GET /api/tasks/{id}': {
    name: 'getTask',
    json: z.object({ task, approvals: z.array(shape.approval), eventCount: whole, events: z.array(event) }),
  },
  'POST /api/tasks/{id}/finish': { name: 'finishTask', json: task, errors: CHANGES },
  'POST /api/tasks/{id}/quota': { name: 'setQuota', json: task, errors: CHANGES },
  'POST /api/tasks/{id}/undo': { name: 'undoTask', json: task, errors: CHANGES },
  'POST /api/tasks/{id}/keep': { name: 'keepTask', json: task, errors: CHANGES },
  'GET /api/tasks/{id}/review': { name: 'getReview', json: review },
  'GET /api/tasks/{id}/story': { name: 'getStory', json: story },
  'GET /api/tasks/{id}/files': { name: 'listFiles', json: fileList, errors: ['conflict'] },
  'GET /api/tasks/{id}/diff': { name: 'getDiff', json: z.array(shape.change), errors: ['conflict'] },
  'GET /api/tasks/{id}/patch': { name: 'getPatch', other: 'text/plain', errors: ['conflict'] },
  'GET /api/tasks/{id}/stat': { name: 'getStat', other: 'text/plain', errors: ['conflict'] },
  'GET /api/tasks/{id}/changes': { name: 'getChanges', json: shape.summary, errors: ['conflict'] },
  'GET /api/tasks/{id}/view': {
    name: 'getView',
    json: z.object({ base: z.optional(text), warnings: z.array(text) }),
    errors: ['conflict'],
  },
  'GET /api/tasks/{id}/places': {
    name: 'getPlaces',
    json: z.object({
      folder: z.optional(text),
      hide: z.array(text),
      mounts: z.array(text),
      toolchains: z.array(text),
      hosts: z.array(text),
    }),
    errors: ['conflict'],
  },
  'GET /api/progress': {
    name: 'listProgress',
    json: z.array(
      z.object({ task: text, folder: z.optional(text), doing: text, done: whole, total: z.optional(whole) }),
    ),
  },
  'GET /api/tasks/{id}/usage': { name: 'getUsage', json: shape.usageReport },
  'GET /api/tasks/{id}/output': {
    name: 'getOutput',
    json: z.object({ output: text, unsaved: z.optional(z.literal(true)) }),
    errors: ['conflict'],
  },
  'POST /api/prune': {
    name: 'prune',
    json: z.object({ tasks: z.array(text), bytes: whole, unkept: z.optional(z.array(text)) }),
    errors: ['conflict'],
  },
  'GET /api/log': { name: 'listEvents', json: z.array(event), other: 'application/jsonl' },
  'GET /api/log/partners': { name: 'findPartners', json: partners },
  'GET /api/log/stream': { name: 'followEvents', other: 'text/event-stream' },
  'GET /api/cost': {
    name: 'getCosts',
    json: z.array(z.object({ key: text, cents: z.number(), firstSeq: z.optional(whole), lastSeq: z.optional(whole) })),
  },
  'GET /api/archives': {
    name: 'listArchives',
    json: z.object({
      archives: z.array(archive),
      progress: z.optional(z.object({ doneBytes: whole, totalBytes: whole })),
      problem: z.optional(text),
    }),
  },
  'POST /api/archive': { name: 'archive', json: z.object({ archive: z.optional(archive) }), errors: CHANGES },
  'POST /api/notes': { name: 'writeNote', json: EVENTS.note, errors: ['not_found', 'disk_full'] },
  'GET /api/checkpoint': {
    name: 'getCheckpoint',
    json: z.extend(verifierKey, { checkpoint: text, size: whole, root: text }),
    errors: ['not_found', ...CHANGES],
  },
  'GET /api/checkpoint/key': { name: 'getVerifierKey', json: verifierKey, errors: CHANGES },
  'POST /api/checkpoint/origin': { name: 'takeNewOrigin', json: verifierKey, errors: CHANGES },
  'GET /api/proofs/inclusion': {
    name: 'getInclusionProof',
    json: z.object({ index: whole, size: whole, hashes }),
    errors: ['not_found', ...CHANGES],
  },
  'GET /api/proofs/consistency': {
    name: 'getConsistencyProof',
    json: z.object({ from: whole, to: whole, hashes }),
    errors: ['not_found', ...CHANGES],
  },
  'GET /api/tasks/{id}/export': {
    name: 'exportTask',
    json: z.object({
      format: text,
      task: text,
      checkpoint: text,
      lines: z.array(text),
      proofs: z.array(z.object({ index: whole, hashes })),
      patch: z.nullable(text),
      statement: text,
    }),
    errors: CHANGES,
  },
  'GET /api/approvals': { name: 'listApprovals', json: z.array(shape.approval) },
  'POST /api/approvals/{id}': { name: 'answerApproval', json: shape.approval, errors: WRITES },
  'GET /api/vault': { name: 'listVault', json: z.array(vaultName) },
  'PUT /api/vault/{name}': { name: 'setVaultValue', json: vaultName, errors: CHANGES },
  'DELETE /api/vault/{name}': { name: 'removeVaultValue', json: vaultName, errors: CHANGES },
  'GET /api/apps': { name: 'listApps', json: z.array(shape.app) },
  'POST /api/apps/{name}': { name: 'setAppEnabled', json: shape.app, errors: CHANGES },
  'POST /api/links': { name: 'createLink', json: z.object({ url: text }), errors: ['conflict'] },
  'POST /api/sign-in': { name: 'signIn', json: z.object({ token: text }), errors: ['unauthorized'] },
};

const pending = z.literal(true);

export const BROKER_ANSWERS: Record<string, Answer> = {
  'POST /step': { name: 'step', json: EVENTS['task.step'], errors: LOGS },
  'POST /stream': { name: 'stream', other: 'application/jsonl' },
  'POST /steps': { name: 'steps', json: z.object({ first: whole, last: whole }), errors: LOGS },
  'POST /cost': { name: 'cost', json: EVENTS.cost, errors: LOGS },
  'POST /call': {
    name: 'call',
    json: z.union([
      z.object({ ok: z.literal(true), output: z.unknown() }),
      z.object({ ok: z.literal(false), pending: z.optional(pending), error: text }),
    ]),
    errors: ASKS,
  },
  'POST /ask': {
    name: 'ask',
    json: z.union([z.object({ approved: z.boolean() }), z.object({ pending })]),
    errors: ASKS,
  },
  'POST /report/call': { name: 'reportCall', json: EVENTS['tool.call'], errors: LOGS },
  'POST /report/result': { name: 'reportResult', json: EVENTS['tool.result'], errors: LOGS },
  'GET /task': {
    name: 'getTask',
    json: z.object({ task, steps: z.array(z.object({ text, data: z.optional(z.unknown()) })) }),
  },
  'GET /quota': { name: 'getQuota', json: shape.usage },
  'GET /tools': {
    name: 'listTools',
    json: z.array(z.object({ name: text, description: text, input: z.record(text, z.unknown()) })),
  },
};

export const ERROR_MEANINGS: Record<ErrorCode, string> = {
  bad_request: 'A field is missing or mistyped, or the body is not JSON.',
  unauthorized: 'The token is missing or wrong.',
  forbidden: 'The caller may not do this.',
  not_found: 'There is no such thing.',
  conflict: 'It cannot be done as things stand, or a key was used for other content.',
  too_large: 'The body is over its limit.',
  over_quota: 'It would take the task past its total. Waiting does not help.',
  too_many_pending: 'The task has too many approvals pending.',
  unavailable: 'The box is paused, stopping or busy. Send the request again.',
  disk_full: "The log's disk is full.",
};
