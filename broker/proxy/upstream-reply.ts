import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Refusal } from '../../shared/errors.ts';
import { endToEnd, tokensOf } from './headers.ts';
import type { SecretFinder } from './policy.ts';
import { scrubHeaderText, scrubStream } from './scrub-stream.ts';

/** They describe the bytes that the service sent, which unpacking and scrubbing change. */
const BODY_HEADERS = ['content-length', 'content-encoding', 'content-md5', 'content-digest', 'repr-digest', 'digest'];

const DECODERS = new Map<string, 'createUnzip' | 'createBrotliDecompress'>([
  ['gzip', 'createUnzip'],
  ['x-gzip', 'createUnzip'],
  ['deflate', 'createUnzip'],
  ['br', 'createBrotliDecompress'],
]);

/** What unpacks a reply that was compressed although the service was asked not to. Refuses one that can't be read. */
function decodersFor({ headers }: IncomingMessage): Transform[] {
  const codings = [...tokensOf(headers['content-encoding']), ...tokensOf(headers['transfer-encoding'])];
  if (headers['transfer-encoding'] && codings.at(-1) === 'chunked') codings.pop();
  const [coding, ...more] = codings.filter((name) => name !== 'identity');
  if (coding === undefined) return [];
  const decoder = DECODERS.get(coding);
  if (decoder && more.length === 0) return [process.getBuiltinModule('node:zlib')[decoder]()];
  throw new Refusal(
    'unavailable',
    'The service compressed its reply in a way that the box cannot check for secrets. It reads gzip, deflate or br.',
  );
}

/**
 * Passes a service's reply to the task as it arrives, unpacked and with no secret in its head or body. The body goes
 * through `taps` before it is scrubbed.
 */
export async function relayScrubbed(
  reply: IncomingMessage,
  response: ServerResponse,
  finder: () => SecretFinder,
  ...taps: Transform[]
) {
  const status = reply.statusCode ?? 0;
  const empty = response.req.method === 'HEAD' || status === 204 || status === 304;
  const decoders = empty ? [] : decodersFor(reply);
  const scrub = (text: string) => scrubHeaderText(text, finder());
  const headers = endToEnd(reply, empty ? [] : BODY_HEADERS)
    .filter(([name]) => scrub(name) === name)
    .flatMap(([name, value]) => [name, scrub(value)]);
  response.writeHead(status, headers).flushHeaders();
  await pipeline([reply, ...decoders, ...taps, scrubStream(finder), response]);
}
