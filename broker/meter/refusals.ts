import { Refusal } from '../../shared/errors.ts';
import type { ModelService } from '../../shared/upstream.ts';

/** A request that a model upstream does not pass. `what` goes in the `net.blocked` event. */
export class Closed extends Refusal {
  readonly what: string;

  constructor(what: string, reason: string, code: 'forbidden' | 'bad_request' = 'forbidden') {
    super(code, `boxlog refused this model request: ${reason}`);
    this.what = what;
  }
}

/** The task's cap on model spending holds the call back. No code of the box's own has status 402. */
export class Capped extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** What Anthropic, OpenAI and Google call each status. */
const KINDS: Record<number, [string, string, string]> = {
  400: ['invalid_request_error', 'invalid_request_error', 'INVALID_ARGUMENT'],
  401: ['authentication_error', 'invalid_request_error', 'UNAUTHENTICATED'],
  402: ['billing_error', 'insufficient_quota', 'FAILED_PRECONDITION'],
  403: ['permission_error', 'invalid_request_error', 'PERMISSION_DENIED'],
  409: ['conflict_error', 'invalid_request_error', 'ABORTED'],
  413: ['request_too_large', 'invalid_request_error', 'INVALID_ARGUMENT'],
  429: ['rate_limit_error', 'rate_limit_error', 'RESOURCE_EXHAUSTED'],
};
const OTHER_KINDS = ['api_error', 'server_error', 'UNAVAILABLE'];

/** An error as the service would write it, which is the only form whose message its clients show. */
export function errorBody(service: ModelService, status: number, message: string, code: string): object {
  const [anthropic, openai, google] = KINDS[status] ?? OTHER_KINDS;
  if (service === 'anthropic') return { type: 'error', error: { type: anthropic, message }, request_id: null };
  if (service === 'openai') return { error: { message, type: openai, param: null, code } };
  return { error: { code: status, message, status: google } };
}
