// The routes that write a worker's own events: steps, costs and the tools that it runs itself.

import { Refusal } from '../../shared/errors.ts';
import type { Envelope } from '../../shared/events.ts';
import { encodeFields, NO_SECRETS, sameContent } from '../../shared/fields.ts';
import { parseStored } from '../../shared/json/parse.ts';
import { EVENT_AT_ONCE_BYTES } from '../../shared/limits.ts';
import { envelopeBytes, lineHead, lineTail } from '../../shared/line.ts';
import type { WorkerEvent } from '../../shared/link/messages.ts';
import { checkKey, costBody, reportCallBody, reportResultBody, stepBody, stepsBody } from '../../shared/requests.ts';
import { overQuota, tooLarge } from '../../shared/sizes.ts';
import { clip, clipText } from '../../shared/truncate.ts';
import type { CoreLink } from '../core-link.ts';
import { route, type Session } from '../session.ts';

/** Refuses here what cannot fit, so that a task that floods past its quota costs the core nothing. */
function checkFits({ remainingBytes, conditions }: CoreLink, bytes: number): void {
  if (bytes > remainingBytes) throw overQuota(bytes, remainingBytes, conditions.totalBytes);
}

/** Resolves to the event as logged, or as it was logged before under the same key. */
async function append(session: Session, type: WorkerEvent, fields: { key?: string }): Promise<string> {
  const { core, task } = session;
  const { scrubber, secretsVersion: version } = core;
  if (fields.key !== undefined) fields.key = checkKey(fields.key, scrubber);
  const { result: text, masks } = scrubber.counting(() => encodeFields(type, fields, scrubber));
  // Only the core knows whether a key is a replay, which is free.
  if (fields.key === undefined) checkFits(core, Buffer.byteLength(text) + envelopeBytes(type, task.task));
  const request = { op: 'append', type, key: fields.key, version, masks } as const;
  const { outcome, body } = await (fields.key === undefined
    ? core.ask(request, text)
    : core.offer(request, text, EVENT_AT_ONCE_BYTES));
  const line = ({ seq, at, prev }: Required<Omit<Envelope, 'task'>>, own: string): string =>
    lineHead(seq, at, type, task.task) + own + lineTail(prev);
  if (outcome.is === 'logged') return line(outcome, text);
  if (outcome.is === 'stale') return append(session, type, fields);
  if (outcome.is === 'rewritten') return body.toString();
  session.checkBacklog();
  const {
    seq,
    at,
    type: _type,
    task: _task,
    prev,
    ...logged
  } = parseStored<Required<Envelope> & { type: string }>(body);
  // The core adds `reported` to a cost that it has metered itself.
  if (!sameContent(type === 'cost' ? { ...logged, reported: undefined } : logged, fields, core.scrubber)) {
    throw new Refusal('conflict', `This key was used for other content, at seq ${seq}; use a new key.`);
  }
  return line({ seq, at, prev }, encodeFields(type, logged, core.scrubber));
}

async function appendBatch(session: Session, batch: object[]): Promise<string> {
  const { core, task } = session;
  const { scrubber, secretsVersion: version } = core;
  let masks = 0;
  const lines = batch.map((fields, index) => {
    const { result: text, masks: own } = scrubber.counting(() => encodeFields('task.step', fields, scrubber));
    masks += own;
    // The limit is on the step as it was sent, braces included.
    const sent = own === 0 ? text : encodeFields('task.step', fields, NO_SECRETS);
    if (sent.length * 3 + 2 > task.stepBytes && Buffer.byteLength(sent) + 2 > task.stepBytes) {
      throw tooLarge(`Step ${index + 1} of the batch`, task.stepBytes);
    }
    return text;
  });
  const text = lines.join('\n');
  const bytes = Buffer.byteLength(text) + 1 + lines.length * (envelopeBytes('task.step', task.task) - 1);
  checkFits(core, bytes);
  const { outcome } = await core.ask({ op: 'append', type: 'task.step', version, masks }, text);
  // A batch has no key, so it is either logged or stale.
  if (outcome.is !== 'logged') return appendBatch(session, batch);
  const { seq } = outcome;
  return `{"first":${seq},"last":${seq + lines.length - 1}}`;
}

export const step = route({
  method: 'POST',
  path: '/step',
  summary: 'Log a step. Answers with the event as logged.',
  schema: stepBody,
  handle: (session, body) => append(session, 'task.step', body),
});

export const cost = route({
  method: 'POST',
  path: '/cost',
  summary: 'Log a cost in US cents. Answers with the event as logged.',
  schema: costBody,
  handle: (session, body) => append(session, 'cost', body),
});

export const reportCall = route({
  method: 'POST',
  path: '/report/call',
  summary: 'Log a call of a tool that the worker runs itself. Answers with the event as logged.',
  schema: reportCallBody,
  large: true,
  handle(session, { clipBytes, ...fields }) {
    fields.input = clip(fields.input, clipBytes, session.core.scrubber);
    return append(session, 'tool.call', Object.assign(fields, { reported: true }));
  },
});

export const reportResult = route({
  method: 'POST',
  path: '/report/result',
  summary: 'Log the result of such a call. It spends nothing. Answers with the event as logged.',
  schema: reportResultBody,
  large: true,
  handle(session, { clipBytes, ...fields }) {
    const { scrubber } = session.core;
    if (fields.output !== undefined) fields.output = clip(fields.output, clipBytes, scrubber);
    if (fields.error !== undefined && clipBytes !== undefined)
      fields.error = clipText(fields.error, clipBytes, scrubber);
    return append(session, 'tool.result', Object.assign(fields, { reported: true }));
  },
});

export const steps = route({
  method: 'POST',
  path: '/steps',
  summary: 'Log up to 1,000 steps as adjacent lines, all or none. Answers with the first and last seq.',
  schema: stepsBody,
  large: true,
  handle: appendBatch,
});
