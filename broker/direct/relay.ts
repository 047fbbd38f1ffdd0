import { createServer, type Server, type Socket } from 'node:net';
import { PROXY_CONNECTIONS, SILENCE_TIMEOUT_MS } from '../proxy/limits.ts';

/** A server of bare TCP connections. If `serve` rejects the client is reset, since no refusal suits every protocol. */
export function createRelay(serve: (client: Socket, signal: AbortSignal) => Promise<void>): Server {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const over = new AbortController();
    client.on('error', () => over.abort());
    client.setTimeout(SILENCE_TIMEOUT_MS, () => client.destroy());
    serve(client, over.signal)
      .catch(() => client.destroyed || client.resetAndDestroy())
      .finally(() => over.abort());
  });
  server.maxConnections = PROXY_CONNECTIONS;
  return server;
}
