import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { endToEnd, type Header, headOf, onwardHeaders } from './headers.ts';
import type { Resource } from './targets.ts';

/** Sends the task's request over `socket`, with this path and these headers. Resolves once the reply's head has come. */
export function send(request: IncomingMessage, socket: Socket, path: string, headers: Header[]) {
  return new Promise<IncomingMessage>((resolve, reject) => {
    const onward = httpRequest({
      createConnection: () => socket,
      method: request.method,
      path,
      headers: headers.flat(),
    });
    onward.on('response', resolve).on('error', reject);
    onward.on('close', () => {
      reject(new Error('closed with no reply'));
      // A server may answer before it has read the body, and the task may not look until it has sent it all.
      request.unpipe(onward).resume();
    });
    if (headers.some(([name]) => name === 'Upgrade')) {
      onward.on('upgrade', (reply, _socket, early) => {
        socket.unshift(early);
        resolve(reply);
      });
    }
    request.pipe(onward);
  });
}

/** Passes one request to a host and its reply back, as both arrive. */
export async function forward(request: IncomingMessage, response: ServerResponse, to: Resource, socket: Socket) {
  const reply = await send(request, socket, to.path, onwardHeaders(request, to.host));
  response.writeHead(reply.statusCode ?? 0, endToEnd(reply).flat()).flushHeaders();
  await pipeline(reply, response);
}

/** Passes on a request to switch protocols, and joins the two sockets if the host agrees. */
export async function forwardUpgrade(request: IncomingMessage, client: Socket, to: Resource, socket: Socket) {
  const switching = ({ headers }: IncomingMessage): Header[] => [
    ['Connection', 'Upgrade'],
    ['Upgrade', headers.upgrade ?? ''],
  ];
  const reply = await send(request, socket, to.path, [...onwardHeaders(request, to.host), ...switching(request)]);
  const agreed = reply.statusCode === 101;
  const hop: Header[] = agreed ? switching(reply) : [['Connection', 'close']];
  client.write(headOf(`HTTP/1.1 ${reply.statusCode} ${reply.statusMessage}`, [...endToEnd(reply), ...hop]));
  if (agreed) return splice(client, socket);
  // Only the end of the connection tells where this body ends, so one that broke off must not end the same way.
  reply.once('error', () => client.resetAndDestroy());
  await pipeline(reply, client.resume());
  client.destroy();
}

/** Joins two sockets, each of which may end its half first. Resolves when both are closed. */
export async function splice(client: Socket, socket: Socket): Promise<void> {
  const carry = (from: Socket, to: Socket) =>
    new Promise<void>((resolve) => {
      const closed = () => {
        to.destroySoon();
        resolve();
      };
      if (from.destroyed) closed();
      else from.once('close', closed).pipe(to);
    });
  await Promise.all([carry(client, socket), carry(socket, client)]);
}
