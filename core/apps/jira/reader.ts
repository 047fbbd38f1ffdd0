import { setTimeout as sleep } from 'node:timers/promises';
import { isLive } from '../../../shared/events.ts';
import type { LogEvent, LogReader, ReaderBox, Task } from '../types.ts';
import { isSummed } from './activity.ts';
import { Jira, statusOf } from './client.ts';
import { commentsOf, entryOf, isAfter, markOf, SHOWN_FIELDS } from './comments.ts';
import { describe, diffLines, move } from './description.ts';
import { DOUBT_WAITS_MS, Issues } from './issues.ts';

const BATCH_SECONDS = 30;
const LONGEST_BATCH_SECONDS = 3600;
/** How far before the app's first run a task may have ended and still get an issue. */
const LOOK_BACK_MS = 24 * 3_600_000;
/** How long one issue may answer 500, while Jira otherwise works, before the reader goes on without it. */
const PATIENCE_MS = 3_600_000;
/**
 * While the account works, these statuses are about one issue: it is deleted, locked or full, or cannot take this text.
 */
const FINAL_STATUSES = [400, 403, 404, 410, 413, 422];

/** Keeps one issue per task. Given the same events again, it writes nothing more. */
export class JiraReader implements LogReader {
  readonly name = 'jira';
  readonly fields = SHOWN_FIELDS;
  private readonly issues: Issues;
  private readonly patienceMs: number;
  /** When each request of the batch in hand first got a 500. */
  private readonly failingSince = new Map<string, number>();
  private firstRunSince?: string;

  constructor({ doubtWaitsMs = DOUBT_WAITS_MS, patienceMs = PATIENCE_MS } = {}) {
    this.issues = new Issues(doubtWaitsMs);
    this.patienceMs = patienceMs;
  }

  readonly readBatch = async (events: LogEvent[], box: ReaderBox): Promise<void> => {
    const startedMs = Date.now();
    const work = eventsByTask(events, box, await this.sinceMs(box));
    if (work.length === 0) return;
    const batchMs = batchMsOf(box);
    const jira = new Jira(box);
    await jira.checkAccess();
    for (const [task, own] of work) await this.update(jira, box, task, own);
    this.failingSince.clear();
    // Once caught up, let the next steps gather in the log, where a crash cannot lose them.
    const caughtUp = startedMs - Date.parse(events.at(-1)?.at ?? '') < batchMs;
    if (caughtUp) await sleep(batchMs, undefined, { signal: box.signal }).catch(() => {});
  };

  private async update(jira: Jira, box: ReaderBox, task: Task, events: LogEvent[]): Promise<void> {
    const id = await this.issues.idFor(jira, box, task);
    const attempt = <T>(what: string, request: () => Promise<T>) => this.unlessFinal(jira, box, task, what, request);
    const mark = await attempt('read', () => markOf(jira, id, box.id));
    const fresh = mark ? events.filter((event) => isAfter(event, mark)) : [];
    if (!mark || fresh.length === 0) return;

    let diff: string[] = [];
    // This comes before the comments, because a posted comment marks these events as dealt with.
    if (fresh.some(({ type }) => type === 'task.created' || type === 'task.state' || type === 'keep')) {
      diff = await diffLines(box, task);
      await attempt('describe', () => describe(jira, id, box, task, diff));
      await attempt('move', () => move(jira, id, task));
    }
    for (const body of commentsOf(fresh, box.id, mark, diff)) {
      await attempt('comment', () => jira.request('POST', `/issue/${id}/comment`, { body }));
    }
  }

  /** The request's result, or undefined if this issue will never take it; that is noted once. Other failures reject. */
  private async unlessFinal<T>(jira: Jira, box: ReaderBox, task: Task, what: string, request: () => Promise<T>) {
    try {
      return await request();
    } catch (error) {
      const status = statusOf(error);
      const final = status === 500 ? this.outOfPatience(`${task.id} ${what}`) : FINAL_STATUSES.includes(status);
      if (!final) throw error;
      await jira.checkAccess();
      const notes = (await box.notes(task.id)) as ({ skipped?: string; status?: number } | null)[];
      if (!notes.some((note) => note?.skipped === what && note.status === status)) {
        await box.note({ problem: (error as Error).message, skipped: what, status }, task.id);
      }
      return undefined;
    }
  }

  private outOfPatience(request: string): boolean {
    const sinceMs = this.failingSince.get(request) ?? Date.now();
    this.failingSince.set(request, sinceMs);
    return Date.now() - sinceMs >= this.patienceMs;
  }

  /** Tasks that ended before this time get no issue, or an old box would flood the project with its history. */
  private async sinceMs(box: ReaderBox): Promise<number> {
    this.firstRunSince ??= ((await box.notes()) as ({ since?: string } | null)[]).find((note) => note?.since)?.since;
    if (!this.firstRunSince) {
      const since = new Date(Date.now() - LOOK_BACK_MS).toISOString();
      await box.note({ since });
      this.firstRunSince = since;
    }
    const since = box.setting('JIRA_SINCE') || this.firstRunSince;
    const sinceMs = /^\d{4}-\d\d-\d\d/.test(since) ? Date.parse(since) : Number.NaN;
    if (Number.isNaN(sinceMs)) throw new Error('JIRA_SINCE must be a date, such as 2026-01-31.');
    return sinceMs;
  }
}

/**
 * Groups the events that an issue shows by their task. Notes are not shown, so the app's own notes never cause more
 * work.
 */
function eventsByTask(events: LogEvent[], box: ReaderBox, sinceMs: number): [Task, LogEvent[]][] {
  const groups = new Map<string, LogEvent[]>();
  for (const event of events) {
    if (typeof event.task !== 'string' || (!isSummed(event) && entryOf(event) === undefined)) continue;
    if (!groups.has(event.task)) groups.set(event.task, []);
    groups.get(event.task)?.push(event);
  }
  return [...groups].flatMap(([id, own]): [Task, LogEvent[]][] => {
    const task = box.task(id);
    return !task || (!isLive(task.state) && Date.parse(task.updatedAt) < sinceMs) ? [] : [[task, own]];
  });
}

function batchMsOf(box: ReaderBox): number {
  const seconds = Number(box.setting('JIRA_BATCH_SECONDS') || BATCH_SECONDS);
  if (seconds >= 0 && seconds <= LONGEST_BATCH_SECONDS) return seconds * 1000;
  throw new Error(`JIRA_BATCH_SECONDS must be a number from 0 to ${LONGEST_BATCH_SECONDS}.`);
}
