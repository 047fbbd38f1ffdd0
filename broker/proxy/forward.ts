import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget } from '../../shared/hosts.ts';
import { Scrubber } from '../../shared/scrub/scrubber.ts';
import type { Decoy } from '../decoy.ts';
import type { Connection } from './dial.ts';
import { endToEnd, type Header, headOf, onwardHeaders } from './headers.ts';
import { loginHeaders, refusedByProxy, SIGN_IN_REQUIRED } from './outbound.ts';
import type { Resource } from './targets.ts';
import { relayScrubbed } from './upstream-reply.ts';

/**
 * Sends the task's request over `socket`, with this path and these headers, and its body through `guard`. Resolves once
 * the reply's head has come.
 */
export function send(request: IncomingMessage, socket: Socket, path: string, headers: Header[], guard?: Transform) {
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
      request.unpipe().resume();
    });
    if (headers.some(([name]) => name === 'Upgrade')) {
      onward.on('upgrade', (reply, _socket, early) => {
        socket.unshift(early);
        resolve(reply);
      });
    }
    guard?.on('error', (error) => onward.destroy(error));
    (guard ? request.pipe(guard) : request).pipe(onward);
  });
}

/** Passes one request to a host and its reply back, as both arrive. */
export async function forward(
  response: ServerResponse,
  to: Resource,
  { socket, relay }: Connection,
  guard?: Transform,
) {
  const { req: request } = response;
  const login = relay?.login;
  if (login && request.method === 'TRACE') {
    throw new Refusal('forbidden', "TRACE is not passed to the machine's own proxy, which would echo its credentials.");
  }
  const headers = [...onwardHeaders(request, to.host), ...(relay ? loginHeaders(relay) : [])];
  const reply = await send(request, socket, relay ? `http://${to.host}${to.path}` : to.path, headers, guard);
  const status = reply.statusCode ?? 0;
  if (relay && status === SIGN_IN_REQUIRED) throw refusedByProxy(formatTarget(to), status);
  if (login && status >= 400) {
    // A proxy's error page may quote the request.
    const scrubber = new Scrubber([login.header.replace('Basic ', ''), login.password].filter(Boolean));
    return relayScrubbed(reply, response, () => scrubber.vaultOnly);
  }
  response.writeHead(status, endToEnd(reply).flat()).flushHeaders();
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

/** Runs `join`, and cuts both sockets if the client sends the decoy. Node's fetch tunnels even plain HTTP. */
export async function guardTunnel(
  decoy: Decoy | undefined,
  client: Socket,
  socket: Socket,
  host: string,
  join: () => Promise<void>,
) {
  if (!decoy) return join();
  const endsKey = decoy.tunnelTest();
  let isCut = false;
  // This hears each chunk before the listener that sends it on.
  client.prependListener('data', (chunk: Buffer) => {
    isCut ||= endsKey(chunk);
    if (!isCut) return;
    socket.destroy();
    client.destroy();
  });
  await join().finally(() => isCut && decoy.refuse(host));
}
