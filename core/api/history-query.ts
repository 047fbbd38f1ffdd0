// What the routes that look into the log's past have in common.
import type { ServerResponse } from 'node:http';
import * as z from 'zod/mini';
import { MISSING_HEADER, type MissingLines, SEARCH_CHARS, SEARCH_WORDS } from '../../shared/history.ts';
import { parseWhen, WHEN_HELP } from '../../shared/when.ts';

/** Past this many, the header gives the rest as one range, so that it fits any client's limit. */
const NAMED_GAPS = 100;

const when = z.optional(
  z.pipe(
    z.string().check(z.refine((text) => parseWhen(text) !== undefined, `must be ${WHEN_HELP}`)),
    z.transform((text) => parseWhen(text) as number),
  ),
);

export const timeRange = { since: when, until: when };

export const searchText = z.string().check(z.minLength(1), z.maxLength(SEARCH_CHARS));

/** A parameter that may be given several times. */
export const searchTexts = z.optional(
  z.pipe(
    z.pipe(
      z.union([z.string(), z.array(z.string())]),
      z.transform((texts) => [texts].flat()),
    ),
    z.array(searchText).check(z.maxLength(SEARCH_WORDS)),
  ),
);

/** Aborts when the client leaves, or the answer has ended. */
export function whileWanted(response: ServerResponse): AbortSignal {
  const left = new AbortController();
  if (response.destroyed) left.abort();
  response.on('close', () => left.abort());
  return left.signal;
}

/** Says in a header which lines the answer had to do without. */
export function tellMissing(response: ServerResponse, gaps: MissingLines[]): void {
  const ranges: [first: number, last: number][] = [];
  for (const { first, last } of gaps.toSorted((a, b) => a.first - b.first)) {
    const before = ranges.at(-1);
    if (before && (before[1] + 1 === first || ranges.length === NAMED_GAPS)) before[1] = last;
    else ranges.push([first, last]);
  }
  if (ranges.length > 0) response.setHeader(MISSING_HEADER, ranges.map((range) => range.join('-')).join(', '));
}
