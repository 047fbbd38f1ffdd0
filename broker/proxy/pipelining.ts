import type { ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { PIPELINED_REQUESTS } from './limits.ts';

const unanswered = new WeakMap<Duplex, number>();

const countOf = (client: Duplex) => unanswered.get(client) ?? 0;

/** Whether a request on this connection is still to be answered. */
export function isBusy(client: Duplex): boolean {
  return countOf(client) > 0;
}

/**
 * Calls `serve` once the earlier requests on the same connection are answered, which Node does not wait for: one
 * connection could otherwise open any number onwards. A connection that runs too far ahead is closed.
 */
export function afterEarlierRequests(response: ServerResponse, serve: () => void): void {
  const client = response.req.socket;
  if (countOf(client) >= PIPELINED_REQUESTS) client.destroy();
  if (client.destroyed) return;
  unanswered.set(client, countOf(client) + 1);
  response.once('close', () => unanswered.set(client, countOf(client) - 1));
  if (response.socket) serve();
  // Node emits `socket` before it has finished handing the socket to this response, so serving waits for a tick.
  else response.once('socket', () => process.nextTick(serve));
}
