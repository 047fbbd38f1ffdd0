import { setTimeout as sleep } from 'node:timers/promises';
import type { ReaderBox, Task } from '../types.ts';
import { type Jira, statusOf } from './client.ts';
import { headingOf, summaryOf } from './description.ts';
import { documentOf } from './text.ts';

/** The waits between looks for an issue whose creation got no answer. It is made anew only after the last look. */
export const DOUBT_WAITS_MS = [5000, 15_000, 40_000, 240_000];
/** Reading by key stops after this many keys, or this many unused ones in a row. */
const PROBED_KEYS = 500;
const PROBED_GAP_KEYS = 20;

interface Issue {
  id: string;
  key: string;
}

interface IssueNote {
  site?: string;
  issue?: Issue;
  /** Written before the first request to create: the issue's number, if it is made, will be above `after`. */
  creating?: { project: string; after: number };
}

/**
 * Gives each task its one issue. Jira has no idempotency key and its search lags, so the intent goes into the log
 * first, and an intent with no result is settled by reading the project's newest issues by key, which does not lag.
 */
export class Issues {
  private readonly doubtWaitsMs: number[];
  /** The task whose last request to create an issue got a 4xx. Jira made no issue then, so none need be waited for. */
  private turnedDown?: string;

  constructor(doubtWaitsMs: number[]) {
    this.doubtWaitsMs = doubtWaitsMs;
  }

  /** The id of the task's issue, which is created if there is none. */
  async idFor(jira: Jira, box: ReaderBox, task: Task): Promise<string> {
    const notes = ((await box.notes(task.id)) as (IssueNote | null)[]).filter((note) => note?.site === jira.site);
    const known = notes.find((note) => note?.issue)?.issue;
    if (known) return known.id;

    const label = `boxlog-${box.id}-${task.id.replace(/\W/g, '_')}`;
    let intent = notes.findLast((note) => note?.creating)?.creating;
    const retry = intent !== undefined;
    // Even with no intent there may be an issue: a log restored from a backup has lost its latest notes.
    let issue =
      intent && this.turnedDown !== task.id ? await this.settle(jira, label, intent) : await byLabel(jira, label);
    if (!issue) {
      if (intent?.project !== jira.project) {
        const newest = await first(jira, `project = "${jira.project}" ORDER BY key DESC`);
        intent = { project: jira.project, after: Number(newest?.key.split('-').at(-1) ?? 0) };
        await box.note({ site: jira.site, creating: intent } satisfies IssueNote, task.id);
      }
      // A second try leaves out the task's title, so that a title which Jira refuses cannot hold up the reader for
      // ever.
      issue = await this.create(jira, box, task, label, retry ? 'A boxlog task' : summaryOf(task));
    }
    await box.note({ site: jira.site, issue: { id: issue.id, key: issue.key } } satisfies IssueNote, task.id);
    return issue.id;
  }

  private async create(jira: Jira, box: ReaderBox, task: Task, label: string, summary: string): Promise<Issue> {
    this.turnedDown = undefined;
    const fields = {
      project: { key: jira.project },
      issuetype: { name: jira.issueType },
      summary,
      description: documentOf(headingOf(box, task), []),
      labels: ['boxlog', label],
    };
    try {
      const issue = await jira.request<Issue>('POST', '/issue', { fields });
      if (!issue.id) throw new Error('Jira did not name the issue that it created.');
      return issue;
    } catch (error) {
      if (statusOf(error) >= 400 && statusOf(error) < 500) this.turnedDown = task.id;
      throw error;
    }
  }

  /**
   * Finds the issue of an earlier request that got no answer. It looks more than once, because Jira may still be
   * working on that request.
   */
  private async settle(
    jira: Jira,
    label: string,
    intent: NonNullable<IssueNote['creating']>,
  ): Promise<Issue | undefined> {
    for (const waitMs of [0, ...this.doubtWaitsMs]) {
      await sleep(waitMs, undefined, { signal: jira.signal });
      const issue = (await byLabel(jira, label)) ?? (await byKey(jira, label, intent.project, intent.after));
      if (issue) return issue;
    }
    await jira.checkAccess();
    return undefined;
  }
}

async function first(jira: Jira, jql: string): Promise<Issue | undefined> {
  const request = { jql, fields: ['key'], maxResults: 1 };
  return (await jira.request<{ issues: Issue[] }>('POST', '/search/jql', request)).issues[0];
}

/** Takes the oldest, because a clone of an issue has its labels. */
function byLabel(jira: Jira, label: string): Promise<Issue | undefined> {
  return first(jira, `labels = "${label}" ORDER BY created ASC`);
}

async function byKey(jira: Jira, label: string, project: string, after: number): Promise<Issue | undefined> {
  for (let number = after + 1, gap = 0; gap < PROBED_GAP_KEYS && number <= after + PROBED_KEYS; number++) {
    try {
      const path = `/issue/${project}-${number}?fields=labels`;
      const issue = await jira.request<Issue & { fields?: { labels?: string[] } }>('GET', path);
      if (issue.fields?.labels?.includes(label)) return issue;
      gap = 0;
    } catch (error) {
      if (statusOf(error) !== 404) throw error;
      gap++;
    }
  }
  return undefined;
}
