// Logs the spans of one export in the order in which they ended, many to a commit.
import { type ErrorCode, Refusal } from '../../shared/errors.ts';
import { LINK_WINDOW_BYTES } from '../../shared/limits.ts';
import { append, type ScrubbedEvent } from '../append.ts';
import type { Session } from '../session.ts';
import { eventsOf } from './events.ts';
import type { Span } from './spans.ts';

const GROUP_SPANS = 128;

/** Refusals that say nothing of the spans, and that will be over later. */
export const TEMPORARY: ErrorCode[] = ['unavailable', 'disk_full'];

export interface Tally {
  /** How many spans are in the log, from this export or an earlier one. */
  logged: number;
  /** The first reason for which a span that would be kept was not. */
  refusal?: Refusal;
}

/** Gives a refusal that the spans caused, and throws any other error. */
function refusalOfSpans(error: unknown): Refusal {
  if (error instanceof Refusal && !TEMPORARY.includes(error.code)) return error;
  throw error;
}

/** Groups that can each be one commit. A group has a list of events for each of its spans. */
function* groupsOf(session: Session, spans: Span[], tally: Tally): Generator<ScrubbedEvent[][]> {
  let group: ScrubbedEvent[][] = [];
  let chars = 0;
  for (const span of spans.sort((a, b) => Number(a.end - b.end))) {
    let events: ScrubbedEvent[] = [];
    try {
      events = eventsOf(session, span);
    } catch (error) {
      const refusal = refusalOfSpans(error);
      tally.refusal ??= refusal;
    }
    if (events.length === 0) continue;
    const spanChars = events.reduce((sum, { text }) => sum + text.length, 0);
    if (group.length === GROUP_SPANS || (group.length > 0 && chars + spanChars > LINK_WINDOW_BYTES)) {
      yield group;
      group = [];
      chars = 0;
    }
    group.push(events);
    chars += spanChars;
  }
  if (group.length > 0) yield group;
}

/** Resolves to the reason, if the events were refused. */
const tryAppend = (session: Session, events: ScrubbedEvent[]): Promise<Refusal | undefined> =>
  append(session, events).then(() => undefined, refusalOfSpans);

/** Rejects if the whole export should be answered with an error: a temporary one, or a quota that took no span. */
export async function recordSpans(session: Session, spans: Span[]): Promise<Tally> {
  const tally: Tally = { logged: 0 };
  for (const group of groupsOf(session, spans, tally)) {
    if (group.length > 1 && !(await tryAppend(session, group.flat()))) {
      tally.logged += group.length;
      continue;
    }
    // Some of a refused group may have been logged before, or only some may fit, so each event gets its own answer.
    for (const events of group) {
      let refusal: Refusal | undefined;
      for (const event of events) refusal ??= await tryAppend(session, [event]);
      if (!refusal) tally.logged++;
      tally.refusal ??= refusal;
      if (refusal?.code !== 'over_quota') continue;
      if (tally.logged === 0) throw refusal;
      return tally;
    }
  }
  return tally;
}
