import { writePart } from '../../../shared/http/answer.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';
import { taskActions } from '../task-action.ts';

export function fileRoutes({ views, files, fileControls }: Parts<'views' | 'files' | 'fileControls'>): Route[] {
  const action = taskActions(views);
  return [
    action('undo', "Take a task's changes out, stopping it first if it is live.", (id) => fileControls.undo(id)),
    action('keep', "Apply a done task's changes to its folder: all of them or, on a conflict, none.", (id) =>
      fileControls.keep(id),
    ),
    route({
      method: 'get',
      path: '/api/tasks/:id/diff',
      summary: 'The files that a task added, modified or deleted.',
      handle: ({ id }) => fileControls.diff(id),
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id/patch',
      summary: "A task's changes as a patch that `git apply` takes.",
      async handle({ id, response }) {
        const patch = files.patch(views.forFiles(views.record(id)));
        response.type('text/plain');
        for await (const part of patch) if (!(await writePart(response, part))) return;
        response.end();
      },
    }),
    route({
      method: 'post',
      path: '/api/prune',
      summary: 'Free the folders of ended tasks that nothing needs. The log is never touched.',
      handle: () => files.prune(),
    }),
  ];
}
