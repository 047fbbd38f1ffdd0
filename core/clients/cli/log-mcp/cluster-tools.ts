import * as z from 'zod';
import type { LogEvent, Task } from '../../../../shared/events.ts';
import { parseWhen, WHEN_HELP } from '../../../../shared/when.ts';
import { Index } from '../../../apps/elastic/cluster.ts';
import { CLUSTER_COST_GROUPS, sumCosts } from '../../../apps/elastic/costs.ts';
import { search } from '../../../apps/elastic/search.ts';
import { eventsOf, findTask, type ShippedTask } from '../../../apps/elastic/shipped-task.ts';
import type { Setting } from '../../../apps/http.ts';
import { Reviewer } from '../../../state/review/index.ts';
import type { TimeRange } from '../history.ts';
import { type Found, outlineOf, rowsOfTask } from './answer.ts';
import { type LogTool, limit, tool, type, when, words } from './tool.ts';

const box = z.string().min(1).optional().describe("A box's id");
const task = z.string().min(1).describe("A task's whole id");

function timesOf(range: TimeRange): { since?: number; until?: number } {
  const [since, until] = (['since', 'until'] as const).map((name) => {
    const given = range[name];
    const time = given === undefined ? undefined : parseWhen(given);
    if (given !== undefined && time === undefined) throw new Error(`"${name}" must be ${WHEN_HELP}.`);
    return time;
  });
  return { since, until };
}

/** What an event tells of its task's outline. */
function newsIn(event: LogEvent): Partial<Task> {
  if (event.type === 'task.created') return { ...event.spec, state: 'queued', who: event.who, createdAt: event.at };
  if (event.type === 'keep') return { keep: event.result };
  if (event.type !== 'task.state') return {};
  const { state, summary, error } = event;
  return { state, ...(summary && { summary }), ...(error && { error }) };
}

const uncountedCaveat = (count: number): string | undefined =>
  count === 0 ? undefined : `Up to ${count} costs are left out of the sums, because the index has no "cents" for them.`;

/** Goes through the task's shipped lines as its own box would go through its log. */
async function showTask(index: Index, found: ShippedTask): Promise<Found> {
  const { id, steps, ...place } = found;
  const outline: Partial<Task> = { id };
  let reviewer: Reviewer | undefined;
  let host: string | undefined;
  let unread = 0;
  for await (const shipped of eventsOf(index, found)) {
    host = shipped.host;
    if (shipped.line === undefined) {
      unread++;
      continue;
    }
    const event: LogEvent = JSON.parse(shipped.line);
    Object.assign(outline, newsIn(event));
    reviewer ??= new Reviewer(outline.prompt);
    await reviewer.take(event.type, Buffer.from(shipped.line));
  }
  const review = (reviewer ?? new Reviewer(undefined)).review();
  if (steps > 0) review.events.push({ type: 'task.step', witness: 'task', count: steps });
  if (unread > 0) review.warnings.push(`Events that are left out, because the index has no line for them: ${unread}.`);
  const { totalCents, uncounted } = await sumCosts(index, 'task', { task: id, box: place.box });
  const shown = { ...outlineOf({ ...outline, costCents: totalCents }), ...place, host };
  return { rows: rowsOfTask(shown, review), caveat: uncountedCaveat(uncounted) };
}

/** The tools that ask the search cluster, about every box that ships to it. */
export function clusterTools(setting: Setting): LogTool[] {
  return [
    tool(
      'search_cluster',
      'The newest events of all boxes that hold every one of these words or phrases. To list tasks, give no words and the type task.created.',
      { words: words.default([]), box, task: task.optional(), type, since: when, until: when, limit },
      async ({ since, until, ...query }) => ({
        rows: await search({ ...query, ...timesOf({ since, until }) }, setting),
      }),
    ),
    tool(
      'show_cluster_task',
      'What one task of any box did: its prompt, costs, programs, hosts and changed files.',
      { task, box },
      async ({ task, box }) => {
        const index = new Index(setting);
        return showTask(index, await findTask(index, task, box));
      },
    ),
    tool(
      'sum_cluster_costs',
      'What the tasks of all boxes spent, in US cents: the total, then each day or the largest groups, with the first and last seq of the boxes that spent most.',
      { by: z.enum(CLUSTER_COST_GROUPS), box, since: when, until: when },
      async ({ by, box, ...range }) => {
        const { totalCents, rows, uncounted } = await sumCosts(new Index(setting), by, { box, ...timesOf(range) });
        return { rows: [{ totalCents }, ...rows], caveat: uncountedCaveat(uncounted) };
      },
    ),
  ];
}
