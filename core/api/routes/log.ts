import type { Response } from 'express';
import * as z from 'zod/mini';
import { Refusal } from '../../../shared/errors.ts';
import { CORE_TRACKS } from '../../../shared/events.ts';
import { writePart } from '../../../shared/http/answer.ts';
import { anyValue } from '../../../shared/requests.ts';
import { validate } from '../../../shared/validate.ts';
import type { Line } from '../../log/line.ts';
import { type Filter, joinLines, type StoredLine } from '../../log/stored-log.ts';
import { Followers } from '../followers.ts';
import type { Parts } from '../parts.ts';
import { Json, type Route, route, wholeNumber } from '../route.ts';

const name = z.optional(z.string());
const selection = { after: wholeNumber, last: wholeNumber, task: name, type: name };

/** Sends stored lines as the members of a JSON array, byte for byte, as fast as the client reads. */
export async function sendLines(
  response: Response,
  pages: AsyncIterable<StoredLine[]>,
  opening: string,
  closing: string,
) {
  response.type('json');
  let before = opening;
  for await (const page of pages) {
    if (!(await writePart(response, joinLines(page, before)))) return;
    before = ',';
  }
  response.end(before === ',' ? closing : opening + closing);
}

const NEWLINE = Buffer.from('\n');
export function logRoutes({ journal, views }: Parts<'journal' | 'views'>): Route[] {
  const { stored } = journal;
  const followers = new Followers(stored);

  /** The line to start after: past `after`, and no more than `last` matches before line `end`. */
  async function startOf({ after = 0, last }: { after?: number; last?: number }, end: number, filter: Filter) {
    return Math.max(stored.lineOfSeq(after), last === undefined ? 0 : await stored.startOfLast(last, end + 1, filter));
  }

  return [
    route({
      method: 'get',
      path: '/api/log',
      summary:
        'The events between two seqs, as stored. `limit` takes the first so many, `last` the last. `as=lines` gives JSON Lines.',
      query: z.object({
        ...selection,
        before: wholeNumber,
        limit: wholeNumber,
        as: z.optional(z.enum(['array', 'lines'])),
      }),
      async handle({ query, response }) {
        const end = query.before === undefined ? stored.lines : stored.lineOfSeq(query.before - 1);
        const pages = stored.pages(await startOf(query, end, query), end, query, query.limit);
        if (query.as !== 'lines') return sendLines(response, pages, '[', ']');
        response.type('application/jsonl');
        for await (const page of pages) {
          if (!(await writePart(response, Buffer.concat(page.flatMap(({ bytes }) => [bytes, NEWLINE]))))) return;
        }
        response.end();
      },
    }),
    route({
      method: 'get',
      path: '/api/log/stream',
      summary:
        'Server-Sent Events: replays, then follows, with no gap or repeat. `Last-Event-ID` beats `after` and `last`.',
      query: z.object(selection),
      async handle({ query, request, response }) {
        const resumed = validate(wholeNumber, request.get('last-event-id') || undefined, 'Last-Event-ID');
        const start = await startOf(resumed === undefined ? query : { after: resumed }, stored.lines, query);
        await followers.follow(response, start, query);
      },
    }),
    route({
      method: 'post',
      path: '/api/notes',
      summary: "Write a note. Answers with the event. The core's own tracks are refused.",
      body: z.object({
        track: z.string().check(z.minLength(1), z.maxLength(200)),
        data: anyValue,
        text: z.optional(z.string()),
        task: z.optional(z.string()),
      }),
      async handle({ body: { task, ...note } }) {
        if (CORE_TRACKS.includes(note.track))
          throw new Refusal('forbidden', `Only the core writes the ${note.track} track.`);
        if (task !== undefined) views.record(task);
        const [line] = await journal.write(task, ['note', note]);
        return new Json((line as Line).bytes.toString());
      },
    }),
  ];
}
