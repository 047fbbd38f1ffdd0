import * as z from 'zod/mini';
import { COST_GROUPS } from '../../../shared/history.ts';
import { reportCosts } from '../../state/cost-report.ts';
import { timeRange, whileWanted } from '../history-query.ts';
import type { Parts } from '../parts.ts';
import { type Route, route, sendArray, yesOrNo } from '../route.ts';

export function historyRoutes({ journal, archiver }: Parts<'journal' | 'archiver'>): Route[] {
  return [
    route({
      method: 'get',
      path: '/api/cost',
      summary: 'What was spent, by UTC day, model, task, person or tool. `seqs` adds between which events.',
      role: 'viewer',
      launchers: 'narrowed',
      query: z.object({
        by: z._default(z.enum(COST_GROUPS), 'day'),
        ...timeRange,
        seqs: yesOrNo,
      }),
      async handle({ query, caller, response }) {
        const allows = caller.maySee.bind(caller);
        const rows = await reportCosts(
          journal,
          { ...query, allows, withSeqs: query.seqs === 'true' },
          whileWanted(response),
        );
        return sendArray(response, rows, (row) => JSON.stringify(row));
      },
    }),
    route({
      method: 'get',
      path: '/api/archives',
      summary: 'The archives, those that were taken away too, and how far one that is being written has got.',
      role: 'viewer',
      handle: () => archiver.list(),
    }),
    route({
      method: 'post',
      path: '/api/archive',
      summary:
        'Close the log so far as an archive, while tasks run. `archive` is absent if there was no line to close.',
      role: 'admin',
      handle: async () => ({ archive: await archiver.archive() }),
    }),
  ];
}
