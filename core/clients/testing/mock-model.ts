/// <reference lib="esnext.disposable" preserve="true" />
// A model service on loopback that plays a script, in the words of Anthropic's, OpenAI's or Google's API.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { type Answer, errorFor, replyFor } from './mock-model-replies.ts';

/** What the model does with one request. */
export interface Turn extends Partial<Answer> {
  /** Refuses the request with this HTTP status. */
  status?: number;
  /** The message of that refusal. */
  error?: string;
  /** A stream waits for this before its last events, which hold the usage. Any other reply waits for it as a whole. */
  until?: Promise<unknown>;
  /** @internal Writes the reply itself. It is left out of the shipped types, which must not need Node's. */
  raw?(response: ServerResponse): unknown;
}

export interface ModelRequest {
  method: string;
  /** With the query. */
  path: string;
  headers: Record<string, string | string[] | undefined>;
  /** The body as it arrived, and parsed. */
  bytes: Uint8Array;
  // biome-ignore lint/suspicious/noExplicitAny: a script reads whatever it expects from a request
  body: any;
}

type Script = (request: ModelRequest) => Turn | Promise<Turn>;

const USAGE = { input: 100, output: 20, cacheRead: 50, cacheWrite: 0 };
const KEY = 'made-up-key-4f7Qx9';

function sendJson(response: ServerResponse, status: number, value: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}

function sendEvents(response: ServerResponse, events: (object | string)[]): void {
  for (const event of events) {
    const name = typeof event === 'object' && 'type' in event ? `event: ${event.type}\n` : '';
    response.write(`${name}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  }
}

export class MockModel {
  /** A made-up key. The mock takes any. */
  readonly key = KEY;
  /** Played in order, one for each call of a model. One with a `status` stays, and refuses every later call too. */
  turns: (Turn | Script)[] = [];
  /** Answers once `turns` is empty. */
  script: Script = () => ({ say: 'Out of turns.' });
  /** Every request that arrived whole. */
  requests: ModelRequest[] = [];
  connections = 0;
  private served = 0;
  private readonly server = createServer({ keepAliveTimeout: 60_000, noDelay: true }, (_request, response) => {
    this.answer(response).catch(() => response.destroy());
  }).on('connection', () => this.connections++);

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Vault values that point the three built-in upstreams here. */
  get vault(): Record<string, string> {
    const keys = { ANTHROPIC_API_KEY: KEY, OPENAI_API_KEY: KEY, GEMINI_API_KEY: KEY };
    const { url } = this;
    return { ...keys, ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: `${url}/v1`, GOOGLE_GEMINI_BASE_URL: url };
  }

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  private async nextTurn(request: ModelRequest): Promise<Turn> {
    const [first = this.script] = this.turns;
    if (typeof first === 'function' || !first.status) this.turns.shift();
    return typeof first === 'function' ? first(request) : first;
  }

  private async answer(response: ServerResponse): Promise<void> {
    const { method = '', url: path = '', headers } = response.req;
    const bytes = await buffer(response.req);
    const request = { method, path, headers, bytes, body: bytes.length > 0 ? JSON.parse(bytes.toString()) : undefined };
    this.requests.push(request);
    if (method === 'GET') return sendJson(response, 200, { data: [], models: [] });
    if (/count_?tokens|input_tokens/i.test(path)) return sendJson(response, 200, { input_tokens: 7, totalTokens: 7 });

    const { status, error = 'The mock model refuses.', until, raw, ...turn } = await this.nextTurn(request);
    if (raw) return void (await raw(response));
    if (status) return sendJson(response, status, errorFor(path, status, error));
    const model = request.body.model ?? /models\/([^:]+)/.exec(path)?.[1];
    const reply = replyFor(path, request.body, { id: String(++this.served), model, usage: USAGE, ...turn });
    if (!reply) return sendJson(response, 404, errorFor(path, 404, 'The mock model has no such route.'));
    if (!reply.stream) {
      await until;
      return sendJson(response, 200, reply.whole);
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    sendEvents(response, reply.stream.first);
    await until;
    sendEvents(response, reply.stream.last);
    response.end();
  }
}

export function startMockModel(turns: MockModel['turns'] = []): Promise<MockModel> {
  return Object.assign(new MockModel(), { turns: [...turns] }).start();
}
