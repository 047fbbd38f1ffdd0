// The routes that ask something of the core: running a tool, or a person's approval.
import type { EventOf } from '../../shared/events.ts';
import { canonical, encodeFields, NO_SECRETS } from '../../shared/fields.ts';
import { parseStored } from '../../shared/json/parse.ts';
import { JsonWriter, quote } from '../../shared/json/write.ts';
import { askBody, callBody, checkKey } from '../../shared/requests.ts';
import { sha256 } from '../../shared/truncate.ts';
import { route } from '../session.ts';

const PENDING =
  '{"ok":false,"pending":true,"error":"Waiting for approval. Send the same request again to go on waiting."}';

export const call = route({
  method: 'POST',
  path: '/call',
  summary: 'Run a tool in the core. Answers with its result, or `pending` while a person has yet to approve.',
  schema: callBody,
  waits: true,
  large: true,
  async handle(session, fields) {
    const { core, task } = session;
    const { scrubber, secretsVersion: version } = core;
    const key = checkKey(fields.key, scrubber);
    const { result, masks } = scrubber.counting(() => ({
      tool: task.tools.includes(fields.tool) ? fields.tool : scrubber.scrub(fields.tool),
      input: new JsonWriter(scrubber).write(fields.input),
    }));
    const { tool, input } = result;
    const digest = sha256(quote(tool) + canonical(fields.input, masks > 0 ? scrubber : NO_SECRETS)).slice(0, 32);
    const answer = await core.ask({ op: 'call', key, tool, digest, version, masks }, input);
    if (answer.outcome.is === 'pending') return PENDING;
    session.checkBacklog();
    const { ok, output = null, error } = parseStored<EventOf<'tool.result'>>(answer.body);
    return `{${encodeFields('tool.result', ok ? { ok, output } : { ok, error }, core.scrubber)}}`;
  },
});

export const ask = route({
  method: 'POST',
  path: '/ask',
  summary: 'Ask a person. Answers with `approved`, or `pending` while there is no answer.',
  schema: askBody,
  waits: true,
  async handle({ core }, { key, costCents, ...words }) {
    const { scrubber, secretsVersion: version } = core;
    const head = { op: 'ask', key: checkKey(key, scrubber), costCents, version } as const;
    const { result: text, masks } = scrubber.counting(() => `{${encodeFields('approval', words, scrubber)}}`);
    return (await core.ask({ ...head, masks }, text)).body.toString();
  },
});
