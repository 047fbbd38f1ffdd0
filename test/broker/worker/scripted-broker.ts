import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

/**
 * A stand-in for a broker, for the faults that a real one can't be made to show on cue. `reply` gets each request
 * and returns `[status, body]`, 'drop' to close the connection without an answer, or 'hang'.
 */
export function scriptedBroker(reply) {
  const folder = mkdtempSync(join(tmpdir(), 'box-'));
  const socket = join(folder, 'broker.sock');
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { path: request.url, body: await text(request) };
    requests.push(seen);
    const answer = reply(seen, requests.length);
    if (answer === 'drop') request.socket.destroy();
    else if (answer !== 'hang') response.writeHead(answer[0]).end(JSON.stringify(answer[1]));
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
