import type { Response } from 'express';
import * as z from 'zod/mini';
import { Refusal } from '../../../shared/errors.ts';
import { CORE_TRACKS } from '../../../shared/events.ts';
import { writePart } from '../../../shared/http/answer.ts';
import { anyValue } from '../../../shared/requests.ts';
import { validate } from '../../../shared/validate.ts';
import type { Line } from '../../log/line.ts';
import { matchesIn } from '../../log/search/in-thread.ts';
import { type Gap, joinLines, type StoredLine } from '../../log/stored-log.ts';
import type { Caller } from '../../people/caller.ts';
import { Followers, type Wanted } from '../followers.ts';
import { searchTexts, tellMissing, timeRange, whileWanted } from '../history-query.ts';
import type { Parts } from '../parts.ts';
import { Json, type Route, route, wholeNumber } from '../route.ts';

const name = z.optional(z.string());
const selection = z.object({
  after: wholeNumber,
  last: wholeNumber,
  task: name,
  type: name,
  q: searchTexts,
  ...timeRange,
});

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

async function sendJsonLines(response: Response, pages: AsyncIterable<StoredLine[]>, word?: string) {
  response.type('application/jsonl');
  for await (const page of pages) {
    const part =
      word === undefined
        ? Buffer.concat(page.flatMap(({ bytes }) => [bytes, NEWLINE]))
        : (await matchesIn(page, word)).map((match) => `${JSON.stringify(match)}\n`).join('');
    if (!(await writePart(response, part))) return;
  }
  response.end();
}

export function logRoutes({ journal, views }: Parts<'journal' | 'views'>): Route[] {
  const { stored, state } = journal;
  const followers = new Followers(stored);

  function wantedBy({ task, type, since, until, q: words }: z.output<typeof selection>, caller: Caller): Wanted {
    const isOwn = (id: string | undefined): boolean => id !== undefined && caller.owns(state.tasks.peek(id));
    return { task, type, since, until, words, allows: caller.ownOnly ? isOwn : undefined };
  }

  /** The gaps among the lines after line `after` up to line `end`, which may have had something that is wanted. */
  function gapsAmong({ task, allows }: Wanted, after: number, end: number): Gap[] {
    if (task !== undefined && allows?.(task) === false) return [];
    const gaps = task === undefined ? stored.gaps(after) : stored.gapsOf(task);
    return gaps.filter(({ first, last }) => last > after && first <= end);
  }

  /** The line to start after, to get no more than `last` of the lines that are wanted. */
  async function startOfLast(wanted: Wanted, after: number, end: number, last: number, signal: AbortSignal) {
    for await (const [first] of stored.select({ ...wanted, after, end, last, limit: 1 }, signal)) {
      if (first) return first.number - 1;
    }
    return Math.max(after, end);
  }

  return [
    route({
      method: 'get',
      path: '/api/log',
      summary:
        'The events between two seqs or two times that hold each `q`, as stored. `limit` takes the first so many, `last` the last. `as=lines` gives JSON Lines, and `as=matches` a line for each that shows where the first `q` stands.',
      role: 'viewer',
      launchers: 'narrowed',
      query: z.extend(selection, {
        before: wholeNumber,
        limit: wholeNumber,
        as: z.optional(z.enum(['array', 'lines', 'matches'])),
      }),
      async handle({ query, caller, response }) {
        const { before, last, limit, q, as = 'array' } = query;
        if (as === 'matches' && !q) throw new Refusal('bad_request', '"as=matches" needs a "q".');
        const wanted = wantedBy(query, caller);
        const after = stored.lineOfSeq(query.after ?? 0);
        const end = before === undefined ? stored.lines : stored.lineOfSeq(before - 1);
        const pages = stored.select({ ...wanted, after, end, last, limit }, whileWanted(response));
        tellMissing(response, gapsAmong(wanted, after, end));
        if (as === 'array') return sendLines(response, pages, '[', ']');
        return sendJsonLines(response, pages, as === 'matches' ? q?.[0] : undefined);
      },
    }),
    route({
      method: 'get',
      path: '/api/log/stream',
      summary:
        'Server-Sent Events: replays, then follows, with no gap or repeat. `Last-Event-ID` beats `after` and `last`.',
      role: 'viewer',
      launchers: 'narrowed',
      query: selection,
      async handle({ query, caller, request, response }) {
        const resumed = validate(wholeNumber, request.get('last-event-id') || undefined, 'Last-Event-ID');
        const wanted = wantedBy(query, caller);
        let start = stored.lineOfSeq(resumed ?? query.after ?? 0);
        if (resumed === undefined && query.last !== undefined)
          start = await startOfLast(wanted, start, stored.lines, query.last, whileWanted(response));
        tellMissing(response, gapsAmong(wanted, start, stored.lines));
        await followers.follow(response, start, wanted);
      },
    }),
    route({
      method: 'post',
      path: '/api/notes',
      summary: "Write a note. Answers with the event. The core's own tracks are refused.",
      role: 'admin',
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
