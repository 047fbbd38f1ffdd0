import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { messageOf, Refusal } from '../../shared/errors.ts';
import { answer, refuse } from '../../shared/http/answer.ts';
import { parseBody, readBody } from '../../shared/http/body.ts';
import { ADMIN_BODY_BYTES, KIB } from '../../shared/limits.ts';
import { validate } from '../../shared/validate.ts';
import type { Caller } from '../people/caller.ts';
import type { Parts } from './parts.ts';
import { servePortal } from './portal.ts';
import { admit, type Peer, type RightsParts } from './rights.ts';
import { isOptional, Json, type Route } from './route.ts';

/** The largest body on a route that needs no token, so that a stranger cannot keep the core busy parsing. */
const OPEN_BODY_BYTES = KIB;

async function handle(route: Route, id: string, caller: Caller, request: Request, response: Response): Promise<void> {
  const limit = route.role === 'anyone' ? OPEN_BODY_BYTES : ADMIN_BODY_BYTES;
  // A client that builds its URL from a template sends `state=` for no filter.
  const given = Object.fromEntries(Object.entries(request.query).filter(([, value]) => value !== ''));
  const query = route.query && validate(route.query, given);
  const bytes = route.body && (await readBody(response, limit));
  const isLeftOut = route.body && bytes?.length === 0 && isOptional(route.body);
  const sent = bytes && !isLeftOut ? parseBody(bytes) : undefined;
  const body = route.body && validate(route.body, route.complete ? route.complete(sent, caller) : sent);
  const result = await route.handle({ id, caller, body, query, request, response });
  if (result !== undefined) answer(response, result instanceof Json ? result.text : JSON.stringify(result));
}

/** Express gives a status to the errors that are the caller's fault. Any other is the core's, and is printed. */
function refusalOf(error: unknown, warn: (message: string) => void): Refusal {
  if (error instanceof Refusal) return error;
  const { status } = error as { status?: number };
  if (status === 400) return new Refusal('bad_request', 'The path is not a valid URL.');
  if (status === 412 || status === 416) {
    return new Refusal('bad_request', "The file does not meet the request's range or precondition.");
  }
  warn(`A request failed: ${(error as Error).stack ?? error}`);
  return new Refusal('unavailable', `The core could not answer: ${messageOf(error)}`);
}

/** The admin API for one kind of connection, whose `peer` says who calls with no token. */
export function createApp(
  box: RightsParts & Parts<'vault' | 'warn'>,
  routes: Route[],
  peer: Peer,
  withPortal: boolean,
): Express {
  const app = express().disable('x-powered-by').disable('etag');
  app.use((_request, response, next) => {
    response.set({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
    next();
  });
  for (const route of routes) {
    app[route.method](route.path, (request, response) => {
      const id = String(Object.values(request.params)[0]);
      const caller = admit(request, route, peer, box, id);
      const closed = box.callers.whileValid(caller, () => response.destroy());
      if (closed) response.on('close', closed);
      return handle(route, id, caller, request, response);
    });
  }
  if (withPortal) app.use(servePortal());
  app.use((request: Request) => {
    admit(request, { role: 'person' }, peer, box);
    throw new Refusal('not_found', `There is no route ${request.method} ${request.path}.`);
  });
  app.use((error: unknown, _request: Request, response: Response, _next: NextFunction) => {
    const refusal = refusalOf(error, box.warn);
    if (refusal.code === 'unauthorized' && !response.headersSent) response.setHeader('www-authenticate', 'Bearer');
    refuse(response, refusal, box.vault.scrubber);
  });
  return app;
}
