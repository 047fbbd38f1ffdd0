import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

/**
 * A stand-in for a broker, for the faults that a real one can't be made to show on cue. `reply` gets each request
 * or line of a stream, and returns `[status, body]`, 'drop' to close the connection without an answer, or 'hang'.
 */
export function scriptedBroker(reply) {
  const folder = mkdtempSync(join(tmpdir(), 'box-'));
  const socket = join(folder, 'broker.sock');
  const requests = [];
  const server = createServer(async (request, response) => {
    const serve = (body, send) => {
      const seen = { path: request.url, body };
      requests.push(seen);
      const answer = reply(seen, requests.length);
      if (answer === 'drop') request.socket.destroy();
      else if (answer !== 'hang') send(answer[0], JSON.stringify(answer[1]));
    };
    if (request.url !== '/stream')
      return serve(await text(request), (status, json) => response.writeHead(status).end(json));
    const lines = createInterface(request).on('error', () => {});
    lines.on('line', (line) => serve(line, (_, json) => response.write(`${json}\n`)));
  });
  return {
    folder,
    socket,
    requests,
    listen: () => once(server.listen(socket), 'listening'),
    close() {
      server.close().closeAllConnections();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
