import { reviewTask } from '../../state/review/index.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';

export function reviewRoutes({ journal, views }: Parts<'journal' | 'views'>): Route[] {
  return [
    route({
      method: 'get',
      path: '/api/tasks/:id/review',
      summary: 'What a task did, summed up from its events: prompt, cost by model, programs, hosts and files.',
      role: 'viewer',
      launchers: 'ownTask',
      handle: ({ id }) => reviewTask(journal.stored, id, views.spec(views.record(id)).prompt),
    }),
  ];
}
