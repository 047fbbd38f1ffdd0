import type { ServerResponse } from 'node:http';
import { Refusal } from '../errors.ts';
import { parseJson } from '../json/parse.ts';
import { tooLarge } from '../sizes.ts';

const utf8 = new TextDecoder();

/** Tells a client that has asked first to send its body. */
export function inviteBody(response: ServerResponse): void {
  const { headers, httpVersion } = response.req;
  // Node itself refuses any other expectation than `100-continue`.
  if (headers.expect !== undefined && httpVersion === '1.1') response.writeContinue();
}

/**
 * Reads the body of the request that `response` answers. One over `limitBytes` is refused as soon as that is known,
 * and never held. Rejects with a Refusal, also if the client leaves first.
 */
export function readBody(response: ServerResponse, limitBytes: number): Promise<Buffer> {
  const request = response.req;
  return new Promise((resolve, reject) => {
    const cutOff = (): void => reject(new Refusal('bad_request', 'The connection closed before the body ended.'));
    if (Number(request.headers['content-length']) > limitBytes) return reject(tooLarge('The body', limitBytes));
    if (request.destroyed) return cutOff();
    inviteBody(response);
    const chunks: Buffer[] = [];
    let bytes = 0;
    const take = (chunk: Buffer): void => {
      bytes += chunk.length;
      if (bytes <= limitBytes) return void chunks.push(chunk);
      request.off('data', take).off('end', finish);
      chunks.length = 0;
      reject(tooLarge('The body', limitBytes));
    };
    const finish = (): void => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks.splice(0)));
    request.on('data', take).on('end', finish).on('error', cutOff);
  });
}

export function parseBody(body: Buffer): unknown {
  return parseJson(utf8.decode(body));
}
