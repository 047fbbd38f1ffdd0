// The routes that ask something of the core: running a tool, or a person's approval.

import type { EventOf } from '../../shared/events.ts';
import { canonical, encodeFields, NO_SECRETS, sameContent } from '../../shared/fields.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseStored } from '../../shared/json/parse.ts';
import { JsonWriter, quote } from '../../shared/json/write.ts';
import { CALL_AT_ONCE_BYTES } from '../../shared/limits.ts';
import { askBody, callBody, checkKey, keyUsedForOtherCall } from '../../shared/requests.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { CREDENTIAL_MASK } from '../../shared/scrub/spans.ts';
import { route } from '../session.ts';

const PENDING =
  '{"ok":false,"pending":true,"error":"Waiting for approval. Send the same request again to go on waiting."}';

/** A digest is of the scrubbed input, so a retry has another one if part of its input has since become a secret. */
function checkSameCall(firstLine: Buffer, sent: { tool: string; input: unknown }, scrubber: Scrubber): void {
  const event = parseStored<EventOf<'tool.call' | 'approval.asked'>>(firstLine);
  const first = 'approval' in event ? event.approval.call : event;
  // Two inputs that differ in a credential are logged alike, so then only the digest can tell.
  const hidesCredential = firstLine.includes(CREDENTIAL_MASK);
  if (first?.tool !== sent.tool || hidesCredential || !sameContent(first.input, sent.input, scrubber))
    throw keyUsedForOtherCall();
}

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
    // The log hides credentials, and the tool needs them.
    const real = masks > 0 ? new JsonWriter(scrubber.vaultOnly).write(fields.input) : input;
    await session.decoy?.check(`tool ${tool}`, real);
    const digest = sha256(quote(tool) + canonical(fields.input, masks > 0 ? scrubber.vaultOnly : NO_SECRETS)).slice(
      0,
      32,
    );
    const head = { op: 'call', key, tool, loggedBytes: Buffer.byteLength(input), version, masks } as const;
    const send = (digest: string) =>
      core.offer({ ...head, digest }, real === input ? input : input + real, CALL_AT_ONCE_BYTES);
    let answer = await send(digest);
    if (answer.outcome.is === 'otherDigest') {
      checkSameCall(answer.body, { tool, input: fields.input }, core.scrubber);
      answer = await send(answer.outcome.digest);
    }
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
    const { result: text, masks } = scrubber.counting(() => encodeFields('approval', words, scrubber));
    return (await core.ask({ ...head, masks }, text)).body.toString();
  },
});
