import type { Response } from 'express';
import * as z from 'zod/mini';
import type { UsageReport } from '../../../shared/admin.ts';
import { Refusal } from '../../../shared/errors.ts';
import type { Approval, Task } from '../../../shared/events.ts';
import { TASK_FILTERS, TASK_SORTS } from '../../../shared/history.ts';
import { pick } from '../../../shared/objects.ts';
import { numeric } from '../../../shared/requests.ts';
import { PLACES, specSchema } from '../../../shared/spec.ts';
import type { Caller } from '../../people/caller.ts';
import type { TaskRecord } from '../../state/records.ts';
import { listTasks, type TaskQuery } from '../../state/task-list.ts';
import { measureTask } from '../../state/usage.ts';
import { checkNoVaultSecret } from '../../tasks/admit.ts';
import { earlierSpec, withDependentDefaults } from '../../tasks/spec-defaults.ts';
import { searchText, tellMissing, whileWanted } from '../history-query.ts';
import type { Parts } from '../parts.ts';
import { type Route, route, sendArray, wholeNumber, yesOrNo } from '../route.ts';
import { taskActions } from '../task-action.ts';
import { approvalJson } from './approvals.ts';
import { sendLines } from './log.ts';

const rowsQuery = z.object({
  state: z.optional(z.enum(TASK_FILTERS)),
  prefix: z.optional(z.string()),
  before: z.optional(z.string()),
  q: z.optional(searchText),
  person: z.optional(z.string()),
  sort: z.optional(z.enum(TASK_SORTS)),
  skip: wholeNumber,
  last: wholeNumber,
});
const listQuery = z.extend(rowsQuery, { brief: yesOrNo });

const BRIEF_CHARS = 300;

/** For a list that is read often: a step or a prompt can be megabytes long. */
function brief(task: Task): Task {
  const cut = <T>(text: T): T => (typeof text === 'string' ? (text.slice(0, BRIEF_CHARS).toWellFormed() as T) : text);
  return {
    ...task,
    title: cut(task.title),
    prompt: cut(task.prompt),
    step: cut(task.step),
    summary: cut(task.summary),
  };
}

export function taskRoutes(
  box: Parts<'journal' | 'views' | 'secrets' | 'policy' | 'supervisor' | 'controls' | 'approvals' | 'live'>,
): Route[] {
  const { journal, views, supervisor, controls, approvals } = box;
  const { stored } = journal;
  const view = (id: string): Task => views.view(views.record(id));

  const action = taskActions(views);

  async function approvalsOf(task: string): Promise<Approval[]> {
    const found: Approval[] = [];
    for await (const page of stored.pages(0, stored.lines, { task, type: 'approval.asked' })) {
      const ids: unknown[] = page.map(({ bytes }) => JSON.parse(bytes.toString()).approval?.id);
      for (const id of ids) if (typeof id === 'string' && approvals.stateOf(id)) found.push(approvals.view(id));
    }
    return found;
  }

  async function sendList(query: TaskQuery, caller: Caller, response: Response, show: (record: TaskRecord) => object) {
    const allows = caller.maySee.bind(caller);
    if (query.before !== undefined && !allows(journal.state.tasks.peek(query.before)))
      throw new Refusal('forbidden', `${caller.name} has no task ${query.before}.`);
    const records = await listTasks(journal.state, views, query, allows, whileWanted(response));
    return sendArray(response, records, (record) =>
      JSON.stringify(query.sort === 'quota' ? { ...show(record), logBytes: record.logBytes } : show(record)),
    );
  }

  return [
    route({
      method: 'post',
      path: '/api/tasks',
      summary: 'Create a task. Answers with the task once its broker listens.',
      role: 'launcher',
      body: specSchema,
      complete: (spec, caller) => withDependentDefaults(spec, box, caller),
      handle: async ({ body, caller }) => views.view((await supervisor.create(body, { caller })).lifecycle.task.record),
    }),
    route({
      method: 'get',
      path: '/api/tasks',
      summary:
        'List tasks, oldest first. `before` (a task id) and `last` (a count) page backwards. `prefix` is the start of an id. `q` is a text that the task must hold, and `person` who asked for it. The state `unsuccessful` has the failed tasks, and those that failed and were undone. `sort` puts the most first, and `last` then takes the first so many after `skip`. `ended` puts the last to end first, and `attention` the live tasks that near a limit or wait. With `sort=quota`, each task has its `logBytes`. `brief` cuts long texts.',
      role: 'viewer',
      launchers: 'narrowed',
      query: listQuery,
      handle: ({ query, caller, response }) =>
        sendList(query, caller, response, (record) =>
          query.brief === 'true' ? brief(views.view(record)) : views.view(record),
        ),
    }),
    route({
      method: 'get',
      path: '/api/task-rows',
      summary: 'The list of `/api/tasks`, with only the fields that a table shows. It is much quicker to make.',
      role: 'viewer',
      launchers: 'narrowed',
      query: rowsQuery,
      handle: ({ query, caller, response }) => sendList(query, caller, response, (record) => views.row(record)),
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id',
      summary: 'A task with its approvals and all its events. With `last`, only that many of its latest events.',
      role: 'viewer',
      launchers: 'ownTask',
      query: z.object({ last: wholeNumber }),
      async handle({ id, query, response }) {
        const [task, end, eventCount] = [JSON.stringify(view(id)), stored.lines, stored.countOf(id)];
        const asked = (await approvalsOf(id)).map(approvalJson);
        const after = query.last === undefined ? 0 : await stored.startOfLast(query.last, end + 1, { task: id });
        tellMissing(response, stored.gapsOf(id));
        const opening = `{"task":${task},"approvals":[${asked.join(',')}],"eventCount":${eventCount},"events":[`;
        await sendLines(response, stored.pages(after, end, { task: id }), opening, ']}');
      },
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id/places',
      summary:
        "The paths and hosts that the caller's follow-up of an ended task starts with, including any credential that the log hides in them.",
      role: 'admin',
      launchers: 'ownTask',
      handle({ id, caller }) {
        const places = pick(earlierSpec(id, box, caller), PLACES);
        checkNoVaultSecret(places, box.secrets.scrubber());
        return places;
      },
    }),
    action(
      'finish',
      'End a task as done or failed, stopping its worker and broker.',
      (id, { ok, summary, error }, caller) => {
        const lifecycle = supervisor.get(id);
        if (ok && !caller.has('admin') && lifecycle.task.spec.worker !== 'external') {
          throw new Refusal('forbidden', 'A launcher may cancel a task, and only its own worker can make it done.');
        }
        return lifecycle.endOnRequest({ state: ok ? 'done' : 'failed', summary, error, who: caller.who('by') });
      },
      z.object({ ok: z.boolean(), summary: z.optional(z.string()), error: z.optional(z.string()) }),
    ),
    action(
      'quota',
      "Set a live task's total. It lasts across restarts.",
      (id, { totalBytes }, caller) => controls.setTotal(id, totalBytes, caller.who('by')),
      z.object({ totalBytes: numeric(z.int().check(z.minimum(1))) }),
      { role: 'admin' },
    ),
    route({
      method: 'get',
      path: '/api/tasks/:id/usage',
      summary: "A task's bytes by event type and tool, its largest events and its refusals.",
      role: 'viewer',
      launchers: 'ownTask',
      async handle({ id, response }): Promise<UsageReport> {
        const record = views.record(id);
        tellMissing(response, stored.gapsOf(id));
        const measured = await measureTask(stored, id);
        const refused = box.live.get(id)?.refused ?? views.ending(record)?.refused ?? {};
        return { usage: view(id).usage, ...measured, refused };
      },
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id/output',
      summary: "The last 64 KiB that a task's worker printed, scrubbed.",
      role: 'viewer',
      launchers: 'ownTask',
      handle: ({ id }) => controls.output(id),
    }),
  ];
}
