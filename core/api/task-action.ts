import type * as z from 'zod/mini';
import type { TaskViews } from '../state/views.ts';
import { route } from './route.ts';

/** Gives a maker of routes that do something to a task and answer with the task. */
export function taskActions(views: TaskViews) {
  return <Body>(
    name: string,
    summary: string,
    act: (id: string, body: Body) => Promise<void>,
    body?: z.ZodMiniType<Body>,
  ) =>
    route({
      method: 'post',
      path: `/api/tasks/:id/${name}`,
      summary,
      body,
      async handle(call) {
        await act(call.id, call.body);
        return views.view(views.record(call.id));
      },
    });
}
