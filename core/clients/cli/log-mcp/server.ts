// `boxlog mcp --log`: the record, for a person's own agent. It only reads, with the rights of whoever runs it.
import type { IncomingMessage } from 'node:http';
import { stringify } from 'node:querystring';
import { json } from 'node:stream/consumers';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';
import type { Task } from '../../../../shared/events.ts';
import { COST_GROUPS, type CostRow, MISSING_HEADER, SEARCH_CHARS } from '../../../../shared/history.ts';
import type { Review } from '../../../../shared/review.ts';
import { WHEN_HELP } from '../../../../shared/when.ts';
import { search } from '../../../apps/elastic/search.ts';
import { type Admin, queryOf } from '../../admin.ts';
import { linesOf } from '../history.ts';
import { taskPath } from '../options.ts';
import { resolveTaskId } from '../task-id.ts';
import { answerWith, type Found } from './answer.ts';

const USUAL_ROWS = 20;
const MOST_ROWS = 200;

const limit = z.int().min(1).max(MOST_ROWS).default(USUAL_ROWS);
const words = z.array(z.string().min(1).max(SEARCH_CHARS));
const task = z.string().min(1).describe('A task\'s id, the start of one, or "last"');
const type = z.string().optional().describe('A type of event, such as exec, model.call, net.allowed or task.step');
const when = z.string().optional().describe(`In UTC: ${WHEN_HELP}`);

const outlineOf = ({ id, title, state, who, folder, createdAt, updatedAt, costCents, summary, error, keep }: Task) => ({
  id,
  title,
  state,
  who,
  folder,
  createdAt,
  updatedAt,
  costCents,
  summary,
  error,
  keep,
});

function logServer(admin: Admin, version: string, cluster: Map<string, string> | undefined): McpServer {
  const server = new McpServer({ name: 'boxlog-log', version });
  const idOf = (given: string | undefined) => given && resolveTaskId(admin, given);

  function offer<Shape extends z.ZodRawShape>(
    name: string,
    description: string,
    shape: Shape,
    find: (input: z.output<z.ZodObject<Shape>>) => Promise<Found>,
  ): void {
    const config = {
      description,
      inputSchema: z.strictObject(shape) as z.ZodObject,
      annotations: { readOnlyHint: true },
    };
    server.registerTool(name, config, async (input) => answerWith(await find(input as Parameters<typeof find>[0])));
  }

  async function ask(path: string, rowsOf: (answer: IncomingMessage) => Promise<Found['rows']> | Found['rows']) {
    const answer = (await admin.stream(path)) as IncomingMessage;
    return { rows: await rowsOf(answer), missingLines: answer.headers[MISSING_HEADER] as string | undefined };
  }

  async function* eventsOf(answer: IncomingMessage): AsyncGenerator<unknown> {
    for await (const lines of linesOf(answer)) for (const line of lines) yield JSON.parse(line);
  }

  offer(
    'list_tasks',
    'The newest tasks of this box, newest first. A task is one run of an agent or a program.',
    { text: words.element.optional().describe('Only tasks whose title, prompt or summary holds this'), limit },
    ({ text, limit }) =>
      ask(`/api/tasks${queryOf({ q: text, last: limit, brief: 'true' })}`, async (answer) =>
        ((await json(answer)) as Task[]).reverse().map(outlineOf),
      ),
  );
  offer(
    'show_task',
    'What one task of this box did: its prompt, costs, programs, hosts and changed files. Use read_events for seqs.',
    { task },
    async ({ task }) => {
      const path = taskPath(await resolveTaskId(admin, task));
      const outline = outlineOf((await admin.get<{ task: Task }>(`${path}?last=0`)).task);
      return ask(`${path}/review`, async (answer) => [
        { task: outline },
        ...Object.entries((await json(answer)) as Review).map(([part, value]) => ({ [part]: value })),
      ]);
    },
  );
  offer(
    'read_events',
    "Events of this box's log, oldest first. For the next ones, give the last seq as `after`.",
    { task: task.optional(), type, after: z.int().min(0).optional(), since: when, until: when, limit },
    async (input) => ask(`/api/log${queryOf({ ...input, task: await idOf(input.task), as: 'lines' })}`, eventsOf),
  );
  offer(
    'search_log',
    "The newest events of this box's log that hold every one of these words or phrases, in any letter case.",
    { words: words.min(1), task: task.optional(), type, since: when, until: when, limit },
    async ({ words, limit, ...filter }) => {
      const query = queryOf({ ...filter, task: await idOf(filter.task), last: limit, as: 'matches' });
      return ask(`/api/log${query}&${stringify({ q: words })}`, eventsOf);
    },
  );
  offer(
    'sum_costs',
    "What this box's tasks spent, in US cents.",
    { by: z.enum(COST_GROUPS), since: when, until: when },
    (input) => ask(`/api/cost${queryOf(input)}`, (answer) => json(answer) as Promise<CostRow[]>),
  );
  if (cluster) {
    offer(
      'search_cluster',
      'The newest events that hold every one of these words or phrases, of all boxes that ship to the cluster.',
      { words: words.min(1), box: z.string().optional(), task: z.string().optional(), type, limit },
      async (query) => ({ rows: await search(query, (name) => cluster.get(name)) }),
    );
  }
  return server;
}

export function serveLog(...parts: Parameters<typeof logServer>): void {
  serveStdio(() => logServer(...parts));
}
