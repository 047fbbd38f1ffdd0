// How a worker's own events get from the broker into the log.

import { Refusal } from '../shared/errors.ts';
import type { Envelope } from '../shared/events.ts';
import { encodeFields, sameContent } from '../shared/fields.ts';
import { parseStored } from '../shared/json/parse.ts';
import { EVENT_AT_ONCE_BYTES } from '../shared/limits.ts';
import { envelopeBytes, FIRST_PREV, lineHead, lineTail } from '../shared/line.ts';
import type { WorkerEvent } from '../shared/link/messages.ts';
import { checkKey } from '../shared/requests.ts';
import type { Scrubber } from '../shared/scrub/scrubber.ts';
import { overQuota } from '../shared/sizes.ts';
import type { CoreLink } from './core-link.ts';
import type { Session } from './session.ts';

const HASH_CHARS = FIRST_PREV.length;

/** An event's own fields: as the worker sent them, and as `text`, which is how they will be stored. */
export interface ScrubbedEvent {
  type: WorkerEvent;
  fields: { key?: string };
  text: string;
  masks: number;
  scrubber: Scrubber;
}

/** Refuses here what cannot fit, so that a task that floods past its quota costs the core nothing. */
export function checkFits({ remainingBytes, conditions }: CoreLink, bytes: number): void {
  if (bytes > remainingBytes) throw overQuota(bytes, remainingBytes, conditions.totalBytes);
}

/** Throws a Refusal if the broker can tell by itself that the event will not be logged. */
export function scrubEvent({ core, task }: Session, type: WorkerEvent, fields: { key?: string }): ScrubbedEvent {
  const { scrubber } = core;
  if (fields.key !== undefined) fields.key = checkKey(fields.key, scrubber);
  const { result: text, masks } = scrubber.counting(() => encodeFields(type, fields, scrubber));
  // An event with a key may be a retry, which takes no quota. Only the core can tell, so it is not refused here.
  if (fields.key === undefined) checkFits(core, Buffer.byteLength(text) + envelopeBytes(type, task.task));
  return { type, fields, text, masks, scrubber };
}

/** The answer to an event whose key was used before, given the line that was logged then. */
function replay(session: Session, { type, fields }: ScrubbedEvent, line: Buffer): string {
  const { scrubber } = session.core;
  session.checkBacklog();
  const { seq, at, type: _, task, prev, ...logged } = parseStored<Required<Envelope> & { type: string }>(line);
  // The core adds `reported` to a cost that it has metered itself.
  if (!sameContent(type === 'cost' ? { ...logged, reported: undefined } : logged, fields, scrubber)) {
    throw new Refusal('conflict', `This key was used for other content, at seq ${seq}; use a new key.`);
  }
  return lineHead(seq, at, type, task) + encodeFields(type, logged, scrubber) + lineTail(prev);
}

/**
 * Logs all of the events, as adjacent lines, or none of them. Resolves to each as logged. An event whose key was used
 * before must come alone, and then resolves to the line that was logged under that key. Events of several types
 * must each have a key.
 */
export async function append(session: Session, given: ScrubbedEvent[]): Promise<string[]> {
  const { core, task } = session;
  const events = given.map((each) =>
    each.scrubber === core.scrubber ? each : scrubEvent(session, each.type, each.fields),
  );
  const { type } = events[0] as ScrubbedEvent;
  const types = events.some((each) => each.type !== type) ? events.map((each) => each.type) : undefined;
  const keys: string[] = [];
  let masks = 0;
  let text = '';
  for (const event of events) {
    if (event.fields.key !== undefined) keys.push(event.fields.key);
    masks += event.masks;
    text += text === '' ? event.text : `\n${event.text}`;
  }
  const request = { op: 'append', type, types, keys, version: core.secretsVersion, masks } as const;
  const { outcome, body } = await (keys.length > 0 && events.length === 1
    ? core.offer(request, text, EVENT_AT_ONCE_BYTES)
    : core.ask(request, text));
  if (outcome.is === 'stale') return append(session, events);
  if (outcome.is === 'rewritten') return [body.toString()];
  if (outcome.is === 'logged') {
    const prevs = body.toString('latin1');
    return events.map(
      (event, index) =>
        lineHead(outcome.seq + index, outcome.at, event.type, task.task) +
        event.text +
        lineTail(prevs.slice(index * HASH_CHARS, (index + 1) * HASH_CHARS)),
    );
  }
  return events.map((event) => replay(session, event, body));
}
