import * as z from 'zod/mini';
import { MOST_PARTNERS } from '../../../shared/story.ts';
import { tellStory } from '../../state/story/index.ts';
import { partnersOf } from '../../state/story/partners.ts';
import { Reading } from '../../state/story/read.ts';
import { tellMissing, whileWanted } from '../history-query.ts';
import type { Parts } from '../parts.ts';
import { type Route, route, wholeNumber } from '../route.ts';

const seqList = z.pipe(
  z.string().check(z.regex(/^[1-9]\d{0,14}(,[1-9]\d{0,14})*$/, 'must be seqs with commas between them')),
  z.pipe(
    z.transform((list: string) => list.split(',').map(Number)),
    z.array(z.number()).check(z.maxLength(MOST_PARTNERS)),
  ),
);

export function storyRoutes({ journal, views }: Parts<'journal' | 'views'>): Route[] {
  const { stored, state } = journal;
  return [
    route({
      method: 'get',
      path: '/api/tasks/:id/story',
      summary:
        'A task turn by turn, with the tools, programs and hosts of each: the page that has this `turn`, or else the first.',
      role: 'viewer',
      launchers: 'ownTask',
      query: z.object({ turn: wholeNumber }),
      handle({ id, query, response }) {
        const { prompt } = views.spec(views.record(id));
        tellMissing(response, stored.gapsOf(id));
        return tellStory(new Reading(stored, whileWanted(response)), id, prompt, query.turn);
      },
    }),
    route({
      method: 'get',
      path: '/api/log/partners',
      summary: 'For each of these `seqs` that is a call, its result; for each that is a result, its call.',
      role: 'viewer',
      launchers: 'narrowed',
      query: z.object({ seqs: seqList }),
      handle: ({ query, caller, response }) =>
        partnersOf(new Reading(stored, whileWanted(response)), query.seqs, (task) =>
          caller.maySee(state.tasks.peek(task)),
        ),
    }),
  ];
}
