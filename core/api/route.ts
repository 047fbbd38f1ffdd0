import type { Request, Response } from 'express';
import * as z from 'zod/mini';
import { writePart } from '../../shared/http/answer.ts';
import { KIB } from '../../shared/limits.ts';
import type { Caller } from '../people/caller.ts';
import { turns } from '../system/turns.ts';
import type { Rights } from './rights.ts';

export interface RouteRequest<Body, Query> {
  /** The path's one parameter, if it has one. */
  id: string;
  caller: Caller;
  body: Body;
  query: Query;
  request: Request;
  response: Response;
}

/** JSON that is ready to send. */
export class Json {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** One route of the admin API. The schemas both validate its requests and describe it in OpenAPI. */
export interface Route<Body = unknown, Query = unknown> extends Rights {
  method: 'get' | 'post' | 'put' | 'delete';
  path: string;
  summary: string;
  body?: z.ZodMiniType<Body>;
  /** Adds to the body before it is validated. */
  complete?(body: unknown, caller: Caller): unknown;
  query?: z.ZodMiniType<Query>;
  /** Resolves to the answer, or to undefined after writing the answer itself. */
  handle(request: RouteRequest<Body, Query>): unknown;
}

export function route<Body, Query>(definition: Route<Body, Query>): Route {
  return definition;
}

/** A query parameter that is a whole number. */
export const wholeNumber = z.optional(
  z.pipe(z.string().check(z.regex(/^\d{1,15}$/, 'must be a whole number of 0 or more')), z.transform(Number)),
);

/** A query parameter that is `true` or `false`. */
export const yesOrNo = z.optional(z.enum(['true', 'false']));

/** Whether a request may leave out the body that has this schema. */
export const isOptional = (body: z.ZodMiniType): boolean => body.safeParse(undefined).success;

/** A long answer is sent in parts of about this size. */
export const PART_CHARS = 64 * KIB;

/** Sends a JSON array of any length without holding it, and without holding up the appender. */
export async function sendArray<Item>(
  response: Response,
  items: Iterable<Item>,
  json: (item: Item) => string,
): Promise<undefined> {
  response.type('json');
  let part = '[';
  let separator = '';
  const turn = turns();
  for (const item of items) {
    if (turn.isOver()) await turn.next();
    part += separator + json(item);
    separator = ',';
    if (part.length < PART_CHARS) continue;
    if (!(await writePart(response, part))) return;
    part = '';
  }
  response.end(`${part}]`);
}
