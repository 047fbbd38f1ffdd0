// Going out through the machine's own proxy.
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { Refusal } from '../../shared/errors.ts';
import type { OutboundProxy } from '../../shared/outbound.ts';
import type { Header } from './headers.ts';

export const SIGN_IN_REQUIRED = 407;

export const loginHeaders = ({ login }: OutboundProxy): Header[] =>
  login ? [['Proxy-Authorization', login.header]] : [];

/** Only the status is told: the proxy's own page may quote its credentials. */
export function refusedByProxy(host: string, status: number): Refusal {
  const advice = status === SIGN_IN_REQUIRED ? " Check the user name and password in the core's proxy variables." : '';
  const message = `The machine's own proxy answered ${status} for ${host}.${advice}`;
  return new Refusal(status < 500 ? 'forbidden' : 'unavailable', message);
}

/** Has the proxy at the other end of `socket` join it to `host`. */
export async function openTunnel(socket: Socket, proxy: OutboundProxy, host: string, signal: AbortSignal) {
  const headers = [['Host', host], ...loginHeaders(proxy)].flat();
  const request = httpRequest({ createConnection: () => socket, method: 'CONNECT', path: host, headers });
  const answer = once(request.on('error', () => {}).end(), 'connect', { signal });
  const [{ statusCode = 0 }, , early] = (await answer) as [IncomingMessage, Socket, Buffer];
  if (Math.floor(statusCode / 100) === 2) return socket.unshift(early);
  socket.destroy();
  throw refusedByProxy(host, statusCode);
}
