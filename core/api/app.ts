import { hash, timingSafeEqual } from 'node:crypto';
import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { messageOf, Refusal } from '../../shared/errors.ts';
import { answer, refuse } from '../../shared/http/answer.ts';
import { parseBody, readBody } from '../../shared/http/body.ts';
import { ADMIN_BODY_BYTES, KIB } from '../../shared/limits.ts';
import { validate } from '../../shared/validate.ts';
import type { BearerTokens } from '../vault/tokens.ts';
import type { Parts } from './parts.ts';
import { servePortal } from './portal.ts';
import { Json, type Route } from './route.ts';

/** Whoever has no token gets no more of the core's time than this. */
const OPEN_BODY_BYTES = KIB;

function isSame(given: string, token: string): boolean {
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', token, 'buffer'));
}

/** Loopback gets no exception, since tasks run on this machine too. */
function checkToken(request: Request, access: Route['access'], tokens: BearerTokens): void {
  if (access === 'anyone') return;
  const given = /^Bearer +(\S+)$/i.exec(request.get('authorization') ?? '')?.[1] ?? '';
  if (isSame(given, tokens.admin)) return;
  if (!isSame(given, tokens.metrics)) {
    request.res?.setHeader('www-authenticate', 'Bearer');
    throw new Refusal(
      'unauthorized',
      'On TCP, send "Authorization: Bearer" with the token from admin.token in BOX_HOME.',
    );
  }
  if (access !== 'metrics') throw new Refusal('forbidden', 'The metrics token opens only /metrics.');
}

async function handle(route: Route, request: Request, response: Response): Promise<void> {
  const limit = route.access === 'anyone' ? OPEN_BODY_BYTES : ADMIN_BODY_BYTES;
  // A client that builds its URL from a template sends `state=` for no filter.
  const given = Object.fromEntries(Object.entries(request.query).filter(([, value]) => value !== ''));
  const query = route.query && validate(route.query, given);
  const sent = route.body && parseBody(await readBody(response, limit));
  const body = route.body && validate(route.body, route.complete ? route.complete(sent) : sent);
  const id = String(Object.values(request.params)[0]);
  const result = await route.handle({ id, body, query, request, response });
  if (result !== undefined) answer(response, result instanceof Json ? result.text : JSON.stringify(result));
}

/** Express reports a path that it cannot decode as an error with a status. */
function refusalOf(error: unknown, warn: (message: string) => void): Refusal {
  if (error instanceof Refusal) return error;
  if ((error as { status?: number }).status === 400) return new Refusal('bad_request', 'The path is not a valid URL.');
  warn(`A request failed: ${(error as Error).stack ?? error}`);
  return new Refusal('unavailable', `The core could not answer: ${messageOf(error)}`);
}

/** The admin API. With `tokens`, as on TCP, each request must show one, and the portal is served too. */
export function createApp(box: Parts<'vault' | 'warn'>, routes: Route[], tokens: BearerTokens | undefined): Express {
  const app = express().disable('x-powered-by').disable('etag');
  app.use((_request, response, next) => {
    response.set({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
    next();
  });
  for (const route of routes) {
    app[route.method](route.path, (request, response) => {
      if (tokens) checkToken(request, route.access, tokens);
      return handle(route, request, response);
    });
  }
  if (tokens) app.use(servePortal());
  app.use((request: Request) => {
    if (tokens) checkToken(request, undefined, tokens);
    throw new Refusal('not_found', `There is no route ${request.method} ${request.path}.`);
  });
  app.use((error: unknown, _request: Request, response: Response, _next: NextFunction) => {
    refuse(response, refusalOf(error, box.warn), box.vault.scrubber);
  });
  return app;
}
