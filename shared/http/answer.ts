import type { ServerResponse } from 'node:http';
import { drained } from '../drained.ts';
import { type Refusal, STATUS } from '../errors.ts';
import { DISCARD_BYTES } from '../limits.ts';
import type { Scrubber } from '../scrub/scrubber.ts';

/** Header names and values in turn: the form that Node writes fastest. */
export type HeaderList = (string | number)[];

function writeHead(response: ServerResponse, status: number, json: string, headers: HeaderList): void {
  response.writeHead(status, [
    'content-type',
    'application/json',
    'content-length',
    Buffer.byteLength(json),
    ...headers,
  ]);
}

export function answer(response: ServerResponse, json: string, headers: HeaderList = []): void {
  writeHead(response, 200, json, headers);
  response.end(json);
}

/** The message is scrubbed, since it may name a field or a path that the caller chose. */
export function refusalJson({ message, code }: Refusal, scrubber: Scrubber): string {
  return JSON.stringify({ error: scrubber.scrubAndCut(message, 1000), code });
}

/** Turns a refusal into HTTP. */
export function refuse(response: ServerResponse, refusal: Refusal, scrubber: Scrubber, headers: HeaderList = []): void {
  if (response.headersSent) return void response.destroy();
  const json = refusalJson(refusal, scrubber);
  writeHead(response, STATUS[refusal.code], json, headers);
  endAfterBody(response, json);
}

/** Closing on a client that is still sending would lose the answer. It goes out now, and ends after the request does. */
export function endAfterBody(response: ServerResponse, answer: string | Uint8Array): void {
  const request = response.req;
  if (request.complete || request.destroyed) return void response.end(answer);
  response.write(answer);
  let discarded = 0;
  request.on('end', () => response.end());
  request.on('data', (chunk: Buffer) => {
    discarded += chunk.length;
    if (discarded > DISCARD_BYTES) request.destroy();
  });
}

/** Writes part of a long answer, and waits while the client is behind. Resolves to false once the client has left. */
export async function writePart(response: ServerResponse, part: string | Buffer): Promise<boolean> {
  if (response.destroyed) return false;
  if (!response.write(part)) await drained(response);
  // A client that keeps up would otherwise have the process to itself until the answer ends.
  await new Promise(setImmediate);
  return !response.destroyed;
}
