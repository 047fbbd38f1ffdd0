import type * as z from 'zod/mini';
import type { Caller } from '../people/caller.ts';
import type { TaskViews } from '../state/views.ts';
import type { Rights } from './rights.ts';
import { route } from './route.ts';

/** Gives a maker of routes that do something to a task and answer with the task. */
export function taskActions(views: TaskViews) {
  return <Body>(
    name: string,
    summary: string,
    act: (id: string, body: Body, caller: Caller) => Promise<void>,
    body?: z.ZodMiniType<Body>,
    rights: Rights = { role: 'admin', launchers: 'ownTask' },
  ) =>
    route({
      method: 'post',
      path: `/api/tasks/:id/${name}`,
      summary,
      ...rights,
      body,
      async handle(call) {
        await act(call.id, call.body, call.caller);
        return views.view(views.record(call.id));
      },
    });
}
