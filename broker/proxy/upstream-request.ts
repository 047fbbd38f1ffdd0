// From a task's request for an upstream to the request that its service gets.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { unescape as percentDecode } from 'node:querystring';
import { Refusal } from '../../shared/errors.ts';
import type { UpstreamRoute } from '../../shared/upstream.ts';
import { Blocked, dial } from './dial.ts';
import { type Header, onwardHeaders } from './headers.ts';
import type { ProxyPolicy } from './policy.ts';
import { parseResource, type Resource } from './targets.ts';

/** TRACE is missing because it answers with the request, key and all. */
const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];
const AUTH_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key'];
const DROPPED_HEADERS = [
  ...AUTH_HEADERS,
  'cookie',
  // With these a task could ask for a secret in pieces, or in a form that the scrubber does not know.
  ...['range', 'if-range', 'accept-encoding', 'accept-charset'],
  // Some servers let these stand in for the method, the path or the host.
  ...['x-http-method-override', 'x-http-method', 'x-method-override', 'x-original-url', 'x-rewrite-url'],
  ...['forwarded', 'x-forwarded-host'],
];

export function showsPlaceholder(
  { headersDistinct }: IncomingMessage,
  { header, placeholder }: UpstreamRoute,
): boolean {
  const values = [header.toLowerCase(), ...AUTH_HEADERS].flatMap((name) => headersDistinct[name] ?? []);
  return values.some((value) => value.endsWith(placeholder));
}

/** Whether a server could read a `..` segment here. Some take `\` for `/`, stop at `;`, or decode more than once. */
function climbs(path: string): boolean {
  return /[/\\]\.\.(?![\w.-])/.test(percentDecode(percentDecode(percentDecode(path))));
}

/** The service's base URL with the task's path and query added. */
export function resourceAt(route: UpstreamRoute, path: string, query: string): Resource {
  if (climbs(path)) throw new Refusal('bad_request', 'A path below an upstream must not hold a ".." segment.');
  const base = URL.parse(route.url);
  const service = base && parseResource(base.href);
  if (!service) {
    throw new Refusal('forbidden', `The URL of upstream ${route.name} must be http or https, with no user name.`);
  }
  const pathname = path ? base.pathname.replace(/\/+$/, '') + path : base.pathname;
  const search = [base.search.slice(1), query].filter(Boolean).join('&');
  return { ...service, path: search ? `${pathname}?${search}` : pathname };
}

/** The header value that carries the key, if this request may use it. */
export function credentialFor(request: IncomingMessage, route: UpstreamRoute, hasPlaceholder: boolean): string {
  const { name, header, credential } = route;
  if (!hasPlaceholder) {
    throw new Refusal(
      'unauthorized',
      `Upstream ${name} needs the placeholder from the task's key variable in the ${header} header.`,
    );
  }
  if (!METHODS.includes(request.method ?? '')) {
    throw new Refusal('forbidden', `An upstream takes only ${METHODS.join(', ')}.`);
  }
  // Not `unavailable`: clients would retry for minutes before they showed the message.
  if (credential === undefined) {
    throw new Refusal('forbidden', `The vault has no key for upstream ${name}. Add it with: boxlog vault set NAME`);
  }
  if (/[^\t -~]/.test(credential)) {
    throw new Refusal('forbidden', `The vault's key for upstream ${name} has a character that no header can carry.`);
  }
  return credential;
}

export function headersFor(request: IncomingMessage, route: UpstreamRoute, to: Resource, credential: string): Header[] {
  const headers = onwardHeaders(request, to.host, [...DROPPED_HEADERS, route.header.toLowerCase()]);
  return [...headers, ['Accept-Encoding', 'identity'], [route.header, credential]];
}

/** An admin chose this address, which is as good as an exact entry in `hosts`. */
export function dialService({ name }: UpstreamRoute, to: Resource, policy: ProxyPolicy, signal: AbortSignal) {
  return dial(to, 'exact', policy, signal).then(
    ({ socket }) => socket,
    (error) => {
      if (!(error instanceof Blocked)) throw error;
      throw new Refusal('forbidden', `The URL of upstream ${name} leads to an address that no task may reach.`);
    },
  );
}

/** A request below an upstream, on its way in. */
export interface UpstreamRequest {
  route: UpstreamRoute;
  path: string;
  query: string;
  response: ServerResponse;
  policy: ProxyPolicy;
  signal: AbortSignal;
}
