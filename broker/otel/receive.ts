// Takes one export of traces, and answers it as OTLP over HTTP prescribes.
import type { ServerResponse } from 'node:http';
import { Refusal, STATUS } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { endAfterBody } from '../../shared/http/answer.ts';
import { readBody } from '../../shared/http/body.ts';
import { LARGE_BODY_BYTES } from '../../shared/limits.ts';
import { exportResponse, failure, PROTOBUF } from '../../shared/otlp/protobuf.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Session } from '../session.ts';
import { decodeSpans, type Encoding } from './decode.ts';
import { recordSpans, TEMPORARY } from './record.ts';

/** One export at a time is unpacked and logged. */
const turns = new Semaphore(1);

const REMEMBERED_EXPORTS = 1000;
const MESSAGE_CHARS = 1000;
const NOT_KEPT = 'boxlog keeps only the spans of GenAI tools and agents.';

/** The digests of the latest exports whose dropped spans were counted. An exporter that tries again sends the same bytes. */
const counted: string[] = [];

async function countDropped({ core }: Session, body: Buffer, count: number): Promise<void> {
  const digest = sha256(body);
  if (counted.includes(digest)) return;
  await core.ask({ op: 'droppedSpans', count });
  if (counted.push(digest) > REMEMBERED_EXPORTS) counted.shift();
}

/** Resolves to the answer's message. */
async function take(session: Session, body: Buffer, encoding: Encoding, response: ServerResponse): Promise<object> {
  const { core } = session;
  // The exporter has given up, and a queue of such exports would only hold up its next try.
  if (response.destroyed) return {};
  const spans = await decodeSpans(body, encoding);
  const { logged, refusal } = await recordSpans(session, spans);
  const count = spans.length - logged;
  if (count === 0) return {};
  if (refusal) core.refusals.add(refusal.code);
  await countDropped(session, body, count);
  return { partialSuccess: { rejectedSpans: String(count), errorMessage: refusal?.message ?? NOT_KEPT } };
}

function send(response: ServerResponse, status: number, type: string, body: Uint8Array): void {
  response.writeHead(status, { 'content-type': type, 'content-length': body.length });
  endAfterBody(response, body);
}

export async function receiveTraces(session: Session, response: ServerResponse): Promise<void> {
  const { core } = session;
  const { headers } = response.req;
  const isProtobuf = /^application\/(x-)?protobuf\b/i.test(headers['content-type'] ?? '');
  const packing = headers['content-encoding']?.toLowerCase() ?? 'identity';
  const reply = (status: number, type: typeof failure, message: object) =>
    isProtobuf
      ? send(response, status, PROTOBUF, type.encode(type.fromObject(message)).finish())
      : send(response, status, 'application/json', Buffer.from(JSON.stringify(message)));
  try {
    if (packing !== 'identity' && packing !== 'gzip') throw new Refusal('bad_request', 'Only gzip can be unpacked.');
    const bytes = Math.min(Number(headers['content-length'] ?? LARGE_BODY_BYTES), LARGE_BODY_BYTES);
    // An export waits in its socket until there is room for its body.
    const message = await session.largeBodies.run(async (keepOnly) => {
      const body = await readBody(response, LARGE_BODY_BYTES);
      keepOnly(body.length);
      return turns.run(() => take(session, body, { isProtobuf, isGzip: packing === 'gzip' }, response));
    }, bytes);
    reply(200, exportResponse, message);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    core.refusals.add(error.code);
    // An exporter sends everything again after a 503, but not after a 507.
    const status = STATUS[TEMPORARY.includes(error.code) ? 'unavailable' : error.code];
    reply(status, failure, { message: core.scrubber.scrubAndCut(error.message, MESSAGE_CHARS) });
  }
}
