import type { ResultReport } from '../../shared/link/model.ts';
import type { Upstream } from '../../shared/upstream.ts';

/** Anthropic says in mid-stream that it is busy, after it has sent status 200. */
const BUSY = /overloaded|rate.?limit/i;
/** Google answers a bad key with 400. */
const BAD_KEY = /API.key.(not valid|invalid|expired)/i;
/** OpenAI answers an empty account with 429, and Anthropic with 400. */
const NO_CREDIT = /insufficient_quota|credit balance/i;

/** Why a call failed, in words for the task's owner, if it is something that they can act on. */
export function troubleWith({ name, secret }: Upstream, { status, error = '' }: ResultReport): string | undefined {
  const service = `The model service (${name})`;
  if (status === 401 || BAD_KEY.test(error)) {
    return `${service} rejected the API key. Run \`boxlog vault set ${secret}\` to give a valid one.`;
  }
  if (status === 403) return `${service} rejected the API key ${secret} for this request (403). ${error}`;
  if (status === 402 || NO_CREDIT.test(error)) return `${service} says that the account has no credit left.`;
  if ([429, 503, 529].includes(status) || BUSY.test(error)) {
    return `${service} was busy: it is overloaded, or the key is at its rate limit. Try again later.`;
  }
  return undefined;
}
