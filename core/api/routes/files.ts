import type { Response } from 'express';
import * as z from 'zod/mini';
import { writePart } from '../../../shared/http/answer.ts';
import { numeric } from '../../../shared/requests.ts';
import type { Showing } from '../../files/diff/reports.ts';
import { hasLayer } from '../../files/opener.ts';
import type { Parts } from '../parts.ts';
import { type Route, route, wholeNumber, yesOrNo } from '../route.ts';
import { taskActions } from '../task-action.ts';

const CHOSEN_PATHS = 10_000;
const OF_A_TASK = { role: 'viewer', launchers: 'ownTask' } as const;

const word = z.string().check(z.minLength(1), z.regex(/^[^\0]*$/, 'must not hold a zero byte'));
const paths = z.array(word).check(z.maxLength(CHOSEN_PATHS));
const from = z.optional(word.check(z.regex(/^\//, 'must be an absolute path')));
const shown = z.object({ path: z.optional(z.union([word, paths])), from, ignored: yesOrNo, fold: yesOrNo });

const keepRequest = z.prefault(
  z.strictObject({
    paths: z.optional(paths),
    from,
    ignored: z.optional(z.boolean()),
    merge: z.optional(z.boolean()),
    branch: z.optional(word),
  }),
  {},
);
const undoRequest = z.prefault(z.object({ leaveIgnored: z.optional(z.boolean()) }), {});
const pruneRequest = z.prefault(
  z.strictObject({
    unkept: z.optional(z.boolean()),
    olderThanSeconds: z.optional(numeric(z.number().check(z.minimum(0)))),
    dryRun: z.optional(z.boolean()),
  }),
  {},
);

export function fileRoutes({
  journal,
  views,
  files,
  fileControls,
}: Parts<'journal' | 'views' | 'files' | 'fileControls'>): Route[] {
  const action = taskActions(views);
  const task = (id: string) => views.forFiles(views.record(id));
  async function send(id: string, showing: Showing, response: Response): Promise<undefined> {
    const parts = files.report(task(id), showing);
    response.type(showing.form === 'patch' || showing.form === 'stat' ? 'text/plain' : 'json');
    for await (const part of parts) if (!(await writePart(response, part))) return;
    response.end();
  }
  const report = (name: string, form: Showing['form'], summary: string) =>
    route({
      method: 'get',
      path: `/api/tasks/:id/${name}`,
      summary,
      ...OF_A_TASK,
      query: shown,
      handle: ({ id, query: { path = [], from, ignored, fold }, response }) =>
        send(id, { form, paths: [path].flat(), from, ignored: ignored !== 'false', fold: fold === 'true' }, response),
    });

  return [
    action(
      'undo',
      "Take a task's changes out, stopping it first if it is live.",
      (id, request, caller) => fileControls.undo(id, request, caller.who('by')),
      undoRequest,
    ),
    action(
      'keep',
      "Apply an ended task's changes to its folder: all that are chosen or, on a conflict, none.",
      (id, request, caller) => fileControls.keep(id, request, caller.who('by')),
      keepRequest,
    ),
    report('diff', 'list', 'The files that a task added, modified or deleted.'),
    report('patch', 'patch', "A task's changes as a patch that `git apply` takes."),
    report('stat', 'stat', 'How many lines a task changed in each file.'),
    route({
      method: 'get',
      path: '/api/tasks/:id/files',
      summary:
        "Up to 200 of a task's changed files after the first `skip`, and whether each is kept. Each ignored folder is one row, unless `path` names it.",
      ...OF_A_TASK,
      query: z.object({ path: z.optional(word), skip: wholeNumber }),
      handle: ({ id, query: { path = [], skip }, response }) =>
        hasLayer(task(id).spec)
          ? send(id, { form: 'files', paths: [path].flat(), skip }, response)
          : { count: 0, files: [], folders: [] },
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id/changes',
      summary: 'How much a task changed, the commits that it made, and how much of that is not kept.',
      ...OF_A_TASK,
      handle: ({ id }) => files.summary(task(id)),
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id/view',
      summary: 'The commit that a task started from, and warnings about what it sees of its folder.',
      ...OF_A_TASK,
      handle: ({ id }) => files.facts(task(id)),
    }),
    route({
      method: 'get',
      path: '/api/progress',
      summary: "How far the long work on tasks' files has got: saving a view, a diff, a keep.",
      role: 'viewer',
      launchers: 'narrowed',
      handle: ({ caller }) => files.progress().filter(({ task }) => caller.maySee(journal.state.tasks.get(task))),
    }),
    route({
      method: 'post',
      path: '/api/prune',
      summary: 'Free the folders of ended tasks, and saved views, that nothing needs. The log is never touched.',
      role: 'admin',
      body: pruneRequest,
      handle: ({ body }) => files.prune(body),
    }),
  ];
}
