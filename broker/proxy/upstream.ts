import type { ServerResponse } from 'node:http';
import { Refusal, STATUS } from '../../shared/errors.ts';
import { Capped, errorBody } from '../meter/refusals.ts';
import { send } from './forward.ts';
import type { ProxyPolicy } from './policy.ts';
import { refuseWith, unreachable } from './refusals.ts';
import { serveMetered } from './upstream-model.ts';
import { relayScrubbed } from './upstream-reply.ts';
import {
  credentialFor,
  dialService,
  headersFor,
  resourceAt,
  showsPlaceholder,
  type UpstreamRequest,
} from './upstream-request.ts';

export const UPSTREAM_PATH = /^\/upstream\/([^/?#]*)([^?#]*)\??([^#]*)/;

async function servePlain({ route, path, query, response, policy, signal }: UpstreamRequest): Promise<void> {
  const request = response.req;
  const credential = credentialFor(request, route, showsPlaceholder(request, route));
  const to = resourceAt(route, path, query);
  const headers = headersFor(request, route, to, credential);
  const reply = await send(
    request,
    await dialService(route, to, policy, signal),
    to.path,
    headers,
    policy.decoy?.guardBody(`upstream ${route.name}`),
  );
  await relayScrubbed(reply, response, () => policy.scrubber());
}

/** Answers a request for `url`, a path below `/upstream/`, by asking that service with the vault's key. */
export async function serveUpstream(response: ServerResponse, url: string, policy: ProxyPolicy, signal: AbortSignal) {
  const [, name, path = '', query = ''] = UPSTREAM_PATH.exec(url) ?? [];
  const route = policy.upstreams().find((candidate) => candidate.name === name);
  if (!route) throw new Refusal('not_found', 'The task has no such upstream. Give it one with --upstream NAME');
  const { meter: rules } = route;
  const asked = { route, path, query, response, policy, signal };
  try {
    await (rules ? serveMetered(asked, rules) : servePlain(asked));
  } catch (error) {
    const refusal = error instanceof Capped ? error : unreachable(`The service of upstream ${route.name}`, error);
    if (!rules) throw refusal;
    const [status, code] =
      refusal instanceof Capped ? [refusal.status, 'boxlog_cap'] : [STATUS[refusal.code], refusal.code];
    // Codex tries again after a 429 only if it is told when. The request has waited already, and will again.
    if (refusal instanceof Capped && status === 429) response.setHeader('Retry-After', '1');
    refuseWith(response, status, errorBody(rules.service, status, refusal.message, code));
  }
}
