import type { MeterRules, UpstreamRoute } from '../../shared/upstream.ts';
import { Closed } from '../meter/refusals.ts';
import { routeFor } from '../meter/request/routes.ts';
import type { ProxyPolicy } from './policy.ts';
import type { Resource } from './targets.ts';
import {
  credentialFor,
  dialService,
  headersFor,
  resourceAt,
  showsPlaceholder,
  type UpstreamRequest,
} from './upstream-request.ts';

/** The meter describes the body itself, as it has read it. The last two could leave the usage out of a reply. */
const REPLACED_HEADERS = /^(content-.*|transfer-encoding|x-goog-fieldmask|x-codex-exclude)$/i;

/** The connection outlives the request that it was opened for, so that request's end must not close it. */
function dialer(route: UpstreamRoute, to: Resource, policy: ProxyPolicy) {
  return () => dialService(route, to, policy, new AbortController().signal);
}

/** Hands a request for a model upstream to the meter, and logs one that is closed to the task. */
export async function serveMetered(
  { route, path, query, response, policy, signal }: UpstreamRequest,
  rules: MeterRules,
): Promise<void> {
  const request = response.req;
  const { method = '' } = request;
  // Google's examples put the key in the query.
  const parameters = query.split('&');
  const others = parameters.filter((parameter) => parameter !== `key=${route.placeholder}`);
  const credential = credentialFor(
    request,
    route,
    others.length < parameters.length || showsPlaceholder(request, route),
  );
  try {
    const modelRoute = routeFor(rules.service, method, path, others.join('&'));
    const to = resourceAt(route, path, others.join('&'));
    const headers = headersFor(request, route, to, credential).filter(([name]) => !REPLACED_HEADERS.test(name));
    const onward = { to, method, headers, dial: dialer(route, to, policy) };
    const finder = () => policy.scrubber();
    await policy.meter.serve({
      upstream: route.name,
      rules,
      route: modelRoute,
      path,
      onward,
      response,
      finder,
      inspect: (body) => policy.decoy?.check(`upstream ${route.name}`, body),
      signal,
    });
  } catch (error) {
    if (error instanceof Closed) {
      const { host, path: base } = resourceAt(route, '', '');
      const where = policy.meter.fitForLog(host + base.replace(/\/*(\?.*)?$/, '') + path);
      // The answer is the same if the log has no room for the event.
      await policy.blocked(`${where} [${error.what}]`).catch(() => {});
    }
    throw error;
  }
}
