// One request to the receiver, and the waits that OTLP asks for after one that failed.
import { validateHeaderName, validateHeaderValue } from 'node:http';
import querystring from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import { exportResponse, PROTOBUF } from '../../../shared/otlp/protobuf.ts';
import { TRACES_PATH } from '../../../shared/otlp/variables.ts';
import { addressOf, jsonOf, type Reply, retryAfterMs, send } from '../http.ts';
import type { ReaderBox } from '../types.ts';

const ENDPOINT = 'OTEL_EXPORTER_OTLP_ENDPOINT';
const TRACES_ENDPOINT = 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT';
const HEADERS = 'OTEL_EXPORTER_OTLP_HEADERS';

export const SETTINGS = [ENDPOINT, TRACES_ENDPOINT];
export const SECRETS = [HEADERS];

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** Answers that may be about these spans, and not about the receiver. */
const REFUSED = [400, 413, 422];

export interface Answer {
  status: number;
  /** Whether it will not take this request as it is. */
  isRefused: boolean;
  /** How many spans it dropped from a request that it took, and why. */
  rejected?: { count: number; reason: string };
}

function urlOf({ setting }: ReaderBox): string {
  if (setting(TRACES_ENDPOINT)) return addressOf(setting, TRACES_ENDPOINT);
  const base = addressOf(setting, ENDPOINT);
  return base.endsWith(TRACES_PATH) ? base : base + TRACES_PATH;
}

function headersOf(box: ReaderBox): Record<string, string> {
  const pairs = (box.secret(HEADERS) ?? '').split(',').filter((pair) => pair.trim() !== '');
  const entries = pairs.map((pair) => {
    const [, name = '', value = ''] = /^(.*?)=(.*)$/.exec(pair)?.map((part) => querystring.unescape(part.trim())) ?? [];
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      throw new Error(`${HEADERS} must be name=value pairs with commas between them.`);
    }
    return [name.toLowerCase(), value];
  });
  return { ...Object.fromEntries(entries), 'content-type': PROTOBUF, accept: PROTOBUF };
}

/** Throws if the answer is not a receiver's: a sign-in page answers 200 too, and the spans would be lost. */
function rejectedIn(reply: Reply): Answer['rejected'] {
  type Response = { partialSuccess?: { rejectedSpans?: unknown; errorMessage?: string } };
  const type = String(reply.headers['content-type']);
  if (type.includes('html') && reply.text.includes('<')) {
    throw new Error(`The trace receiver answered with a web page. Check ${ENDPOINT}.`);
  }
  let response: Response | undefined;
  try {
    response = type.includes('json') ? jsonOf(reply) : (exportResponse.decode(reply.bytes) as Response);
  } catch {
    // Some receivers answer in words of their own. The status says that they took the spans.
  }
  const count = Number(String(response?.partialSuccess?.rejectedSpans));
  return count > 0 ? { count, reason: String(response?.partialSuccess?.errorMessage ?? '') } : undefined;
}

export class Receiver {
  private readonly box: ReaderBox;
  private failures = 0;
  private notBefore = 0;

  constructor(box: ReaderBox) {
    this.box = box;
  }

  /** Rejects if the fault is the receiver's or the settings'. The next request then waits its turn. */
  async post(body: Buffer): Promise<Answer> {
    const { signal } = this.box;
    const waitMs = this.notBefore - performance.now();
    if (waitMs > 0) await sleep(waitMs, undefined, { signal });
    const service = { name: 'The trace receiver', url: urlOf(this.box), headers: headersOf(this.box), signal };
    const reply = await send(service, 'POST', '', body).catch((error) => {
      this.backOff();
      throw error;
    });
    const { status } = reply;
    if (REFUSED.includes(status)) return { status, isRefused: true };
    if (status >= 300) throw this.failed(status, retryAfterMs(reply));
    this.failures = 0;
    return { status, isRefused: false, rejected: rejectedIn(reply) };
  }

  /** The error for an answer after which the spans are kept for later. It quotes nothing, since a reply may echo a key. */
  failed(status: number, askedMs = 0): Error {
    this.backOff(askedMs);
    const hint = status < 500 && status !== 429 ? ` Check ${ENDPOINT} and ${HEADERS}.` : '';
    return new Error(`The trace receiver answered ${status}.${hint}`);
  }

  private backOff(askedMs = 0): void {
    const longestMs = Math.min(FIRST_WAIT_MS * 2 ** this.failures++, LONGEST_WAIT_MS);
    const ownMs = (longestMs * (1 + Math.random())) / 2;
    this.notBefore = performance.now() + Math.max(Math.min(askedMs, LONGEST_RETRY_AFTER_MS), ownMs);
  }
}
