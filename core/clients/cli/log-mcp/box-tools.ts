import type { IncomingMessage } from 'node:http';
import { stringify } from 'node:querystring';
import type { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import type { Task } from '../../../../shared/events.ts';
import { COST_GROUPS, type CostRow, MISSING_HEADER } from '../../../../shared/history.ts';
import { parseJson } from '../../../../shared/json/parse.ts';
import type { Review } from '../../../../shared/review.ts';
import { type Admin, queryOf } from '../../admin.ts';
import { linesOf } from '../history.ts';
import { taskPath } from '../options.ts';
import { resolveTaskId } from '../task-id.ts';
import { type Found, outlineOf, rowsOfTask } from './answer.ts';
import { type LogTool, limit, tool, type, when, words } from './tool.ts';

const task = z.string().min(1).describe('A task\'s id, the start of one, or "last"');

async function* eventsOf(answer: Readable): AsyncGenerator<object> {
  for await (const lines of linesOf(answer)) {
    for (const line of lines) yield parseJson(line, Number.POSITIVE_INFINITY) as object;
  }
}

/** The tools that ask one box's admin API. */
export function boxTools(admin: Admin): LogTool[] {
  const idOf = (given: string | undefined) => given && resolveTaskId(admin, given);

  async function ask(path: string, rowsOf: (answer: Readable) => Promise<Found['rows']> | Found['rows']) {
    const answer = (await admin.stream(path)) as IncomingMessage;
    const missing = answer.headers[MISSING_HEADER];
    const caveat = missing && `Lines ${missing} are left out, because their archive was taken away.`;
    return { rows: await rowsOf(answer), caveat };
  }

  async function showTask(id: string): Promise<Found> {
    type Seqs = { seq: number }[];
    const { task, events } = await admin.get<{ task: Task; events: Seqs }>(`${taskPath(id)}?last=1`);
    const [first] = await admin.get<Seqs>(`/api/log${queryOf({ task: id, limit: 1 })}`);
    const outline = { ...outlineOf(task), firstSeq: first?.seq, lastSeq: events[0]?.seq };
    return ask(`${taskPath(id)}/review`, async (answer) => rowsOfTask(outline, (await json(answer)) as Review));
  }

  return [
    tool(
      'list_tasks',
      'The newest tasks of this box, newest first. A task is one run of an agent or a program. Long texts are cut short.',
      { text: words.element.optional().describe('Only tasks whose title, prompt or summary holds this'), limit },
      ({ text, limit }) =>
        ask(`/api/tasks${queryOf({ q: text, last: limit, brief: 'true' })}`, async (answer) =>
          ((await json(answer)) as Task[]).reverse().map(outlineOf),
        ),
    ),
    tool(
      'show_task',
      'What one task of this box did: its prompt, costs, programs, hosts and changed files.',
      { task },
      async ({ task }) => showTask(await resolveTaskId(admin, task)),
    ),
    tool(
      'read_events',
      "Events of this box's log, oldest first. For the next ones, give the last seq as `after`.",
      { task: task.optional(), type, after: z.int().min(0).optional(), since: when, until: when, limit },
      async (input) => ask(`/api/log${queryOf({ ...input, task: await idOf(input.task), as: 'lines' })}`, eventsOf),
    ),
    tool(
      'search_log',
      "The newest events of this box's log that hold every one of these words or phrases, in any letter case.",
      { words: words.min(1), task: task.optional(), type, since: when, until: when, limit },
      async ({ words, limit, ...filter }) => {
        const query = queryOf({ ...filter, task: await idOf(filter.task), last: limit, as: 'matches' });
        return ask(`/api/log${query}&${stringify({ q: words })}`, eventsOf);
      },
    ),
    tool(
      'sum_costs',
      "What this box's tasks spent, in US cents. The events of each sum lie from its firstSeq to its lastSeq.",
      { by: z.enum(COST_GROUPS), since: when, until: when },
      (input) => ask(`/api/cost${queryOf({ ...input, seqs: 'true' })}`, (answer) => json(answer) as Promise<CostRow[]>),
    ),
  ];
}
