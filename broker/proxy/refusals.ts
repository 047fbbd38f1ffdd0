import { type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { finished } from 'node:stream';
import { codeOf, Refusal, STATUS } from '../../shared/errors.ts';
import { REQUEST_TIMEOUT_MS } from '../../shared/limits.ts';
import { type Header, headOf } from './headers.ts';

/** A failure on the way to `subject`, as a refusal. Only its code is told: a message may quote a certificate or a URL. */
export function unreachable(subject: string, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  return new Refusal('unavailable', `${subject} could not be reached (${codeOf(error) ?? 'no valid reply'}).`);
}

const jsonOf = ({ message, code }: Refusal): object => ({ error: message, code });

function render(json: object): { headers: Header[]; body: string } {
  const body = `${JSON.stringify(json)}\n`;
  const headers: Header[] = [
    ['Content-Type', 'application/json'],
    ['Content-Length', String(Buffer.byteLength(body))],
  ];
  return { headers, body };
}

/** Closing on a client that is still sending would lose the answer, so it has this long to finish. */
function closeLater(socket: Socket): NodeJS.Timeout {
  return setTimeout(() => socket.destroy(), REQUEST_TIMEOUT_MS).unref();
}

/** Answers with the refusal. A reply that has begun is broken off instead, so that it can't pass for a whole one. */
export function refuse(response: ServerResponse, refusal: Refusal): void {
  refuseWith(response, STATUS[refusal.code], jsonOf(refusal));
}

/** As `refuse`, for a client that expects errors in another form than the box's. */
export function refuseWith(response: ServerResponse, status: number, json: object): void {
  if (response.headersSent || response.destroyed) return void response.destroy();
  const { headers, body } = render(json);
  response.writeHead(status, headers.flat()).write(body);
  const timer = closeLater(response.req.socket);
  finished(response.req.resume(), () => {
    clearTimeout(timer);
    response.end();
  });
}

/** Answers with the refusal on a socket that Node's server has let go of, and closes it. */
export function refuseSocket(client: Socket, refusal: Refusal, status: number = STATUS[refusal.code]): void {
  if (client.destroyed) return;
  const { headers, body } = render(jsonOf(refusal));
  client.write(headOf(`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, [...headers, ['Connection', 'close']]));
  const timer = closeLater(client);
  client.once('close', () => clearTimeout(timer));
  client.resume().end(body);
}
