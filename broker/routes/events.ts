// The routes that write a worker's own events: steps, costs and the tools that it runs itself.

import { encodeFields, NO_SECRETS } from '../../shared/fields.ts';
import { envelopeBytes } from '../../shared/line.ts';
import type { WorkerEvent } from '../../shared/link/messages.ts';
import { costBody, reportCallBody, reportResultBody, stepBody, stepsBody } from '../../shared/requests.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { clip, clipText } from '../../shared/truncate.ts';
import { append, checkFits, scrubEvent } from '../append.ts';
import { route, type Session } from '../session.ts';

async function appendOne(session: Session, type: WorkerEvent, fields: { key?: string }): Promise<string | undefined> {
  return (await append(session, [scrubEvent(session, type, fields)]))[0];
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
  const { outcome } = await core.ask({ op: 'append', type: 'task.step', keys: [], version, masks }, text);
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
  handle: (session, body) => session.steps.add(body),
});

export const cost = route({
  method: 'POST',
  path: '/cost',
  summary: 'Log a cost in US cents. Answers with the event as logged.',
  schema: costBody,
  handle: (session, body) => appendOne(session, 'cost', body),
});

export const reportCall = route({
  method: 'POST',
  path: '/report/call',
  summary: 'Log a call of a tool that the worker runs itself. Answers with the event as logged.',
  schema: reportCallBody,
  large: true,
  handle(session, { clipBytes, ...fields }) {
    fields.input = clip(fields.input, clipBytes, session.core.scrubber);
    return appendOne(session, 'tool.call', Object.assign(fields, { reported: true }));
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
    return appendOne(session, 'tool.result', Object.assign(fields, { reported: true }));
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
