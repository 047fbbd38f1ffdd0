import { oneLine } from '../one-line.ts';
import type { LogEvent } from '../types.ts';
import { ACTIVITY_CHARS, Activity, isSummed } from './activity.ts';
import type { Jira } from './client.ts';
import { changeLines } from './description.ts';
import { BODY_CHARS, documentOf, type Node, sizeOf } from './text.ts';

const ENTRY_CHARS = 1000;
const PAGE_COMMENTS = 10;
/** Jira keeps no more on one issue. */
const ISSUE_COMMENTS = 5000;

/**
 * The last event that an issue's comments cover. A log restored from a backup uses the same seqs again, so the time is
 * what tells a new event from one that was posted before.
 */
export interface Mark {
  seq: number;
  timeMs: number;
}

const timeOf = (event: LogEvent) => Date.parse(event.at) || 0;

export function isAfter(event: LogEvent, mark: Mark): boolean {
  return event.seq > mark.seq || timeOf(event) > mark.timeMs;
}

/** The members of events that an issue shows. A tool's input and a step's data, which may be huge, are not among them. */
export const SHOWN_FIELDS = [
  ...['state', 'error', 'summary', 'text', 'approval', 'approved', 'id', 'by', 'result', 'changes', 'conflicts'],
  ...['host', 'count', 'path', 'model', 'upstream', 'status', 'metered', 'cents', 'sentBytes', 'receivedBytes'],
];

/** The line that an issue has for an event, or undefined if it has none of its own. */
export function entryOf(event: LogEvent): string | undefined {
  const join = (...parts: unknown[]) =>
    parts
      .filter((part) => part)
      .map((part) => oneLine(part, ENTRY_CHARS))
      .join(' | ');
  switch (event.type) {
    case 'task.created':
      return 'created';
    case 'task.state':
      return `state: ${join(event.state, event.error ?? event.summary)}`;
    case 'task.step':
      return `step: ${join(event.text)}`;
    case 'approval.asked': {
      const { id, costCents, payee, question } = event.approval ?? {};
      return `approval asked: ${join(id, costCents && `${costCents} US cents`, payee, question)}`;
    }
    case 'approval.answered':
      return `approval ${event.approved ? 'given' : 'denied'}: ${join(event.id, `by ${join(event.by)}`)}`;
    case 'net.blocked':
      return `blocked: ${join(event.host, event.count && `${event.count} times`)}`;
    case 'net.allowed':
      return `reached: ${join(event.host)}`;
    case 'model.result':
      return event.error || event.status >= 400 ? `model call failed: ${join(event.status, event.error)}` : undefined;
    case 'keep':
      return `keep: ${join(event.result, event.conflicts)}`;
    default:
      return undefined;
  }
}

/** The events in as few comments as fit. Each begins with its mark, so the issue itself records what has been posted. */
export function* commentsOf(events: LogEvent[], boxId: string, from: Mark, diff: string[]): Generator<Node> {
  let lines: string[] = [];
  let chars = 0;
  let mark = from;
  let activity = new Activity();
  const comment = () =>
    documentOf(`Log of box ${boxId} up to line ${mark.seq}, ${new Date(mark.timeMs).toISOString()}`, [
      ...lines,
      ...activity.lines(),
    ]);
  for (const event of events) {
    const entry = isSummed(event)
      ? []
      : [`${event.seq} ${oneLine(event.at, 24)} ${entryOf(event)}`, ...filesOf(event, diff)];
    const size = entry.length > 0 ? sizeOf(entry.join('\n')) : 0;
    if (chars + size > BODY_CHARS - ACTIVITY_CHARS) {
      yield comment();
      lines = [];
      chars = 0;
      activity = new Activity();
    }
    if (isSummed(event)) activity.add(event);
    lines.push(...entry);
    chars += size;
    mark = { seq: event.seq, timeMs: Math.max(mark.timeMs, timeOf(event)) };
  }
  if (events.length > 0) yield comment();
}

/**
 * The changed files to list under an event. The task's end lists them too, because an undo removes them from the
 * description.
 */
function filesOf(event: LogEvent, diff: string[]): string[] {
  if (event.type === 'task.state' && (event.state === 'done' || event.state === 'failed')) return diff;
  if (event.type !== 'keep' || event.result !== 'kept' || !Array.isArray(event.changes)) return [];
  return changeLines(
    event.changes.filter((change) => change),
    'count' in event ? Number(event.count) : undefined,
  );
}

/** The mark of this box's newest comment on the issue. Unlike a search, reading an issue's comments does not lag. */
export async function markOf(jira: Jira, issueId: string, boxId: string): Promise<Mark> {
  const heading = new RegExp(`^Log of box ${boxId} up to line (\\d+), (\\S+)$`);
  for (let startAt = 0; startAt < ISSUE_COMMENTS; ) {
    const { comments, total } = await jira.request<{ comments: { body?: Node }[]; total: number }>(
      'GET',
      `/issue/${issueId}/comment?orderBy=-created&startAt=${startAt}&maxResults=${PAGE_COMMENTS}`,
    );
    for (const { body } of comments) {
      const [, seq, time] = heading.exec(body?.content?.[0]?.content?.[0]?.text ?? '') ?? [];
      if (seq && time) return { seq: Number(seq), timeMs: Date.parse(time) || 0 };
    }
    startAt += comments.length;
    if (comments.length === 0 || startAt >= total) break;
  }
  return { seq: 0, timeMs: 0 };
}
