import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, type RequestOptions, request } from 'node:http';
import type { Duplex, Readable } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import { codeOf, type ErrorCode, Refusal } from '../../shared/errors.ts';
import type { Home } from '../system/paths.ts';

type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';

/** Nothing listens on the home's api.sock. */
export class NoCore extends Error {
  constructor(home: Home) {
    super(`No core is running on ${home.root}. Start one with: ${process.getuid?.() === 0 ? '' : 'sudo '}boxlog serve`);
  }
}

export function queryOf(values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.length === 0 ? '' : `?${new URLSearchParams(given as [string, string][])}`;
}

/**
 * The admin API, on api.sock. Requests reject with a Refusal, or with NoCore.
 * It uses node:http because loading undici would take longer than all else that most commands do.
 */
export class Admin {
  readonly home: Home;

  constructor(home: Home) {
    this.home = home;
  }

  get<T>(path: string): Promise<T> {
    return this.request('GET', path);
  }

  post<T>(path: string, body: object = {}): Promise<T> {
    return this.request('POST', path, body);
  }

  async request<T>(method: Method, path: string, body?: object): Promise<T> {
    return JSON.parse(await this.text(path, method, body));
  }

  async text(path: string, method: Method = 'GET', body?: object): Promise<string> {
    return text(await this.send(method, path, body));
  }

  stream(path: string, signal?: AbortSignal): Promise<Readable> {
    return this.send('GET', path, undefined, signal);
  }

  async upgrade(path: string, protocol: string): Promise<Duplex> {
    const sent = this.open({ path, headers: { connection: 'upgrade', upgrade: protocol } }).end();
    const [, socket] = await once(sent, 'upgrade').catch(this.explain);
    return socket;
  }

  async isUp(): Promise<boolean> {
    try {
      await this.get('/api/health');
      return true;
    } catch (error) {
      if (error instanceof NoCore || ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '')) return false;
      throw error;
    }
  }

  private async send(method: Method, path: string, body?: object, signal?: AbortSignal): Promise<IncomingMessage> {
    const sent = this.open({ method, path, signal }).end(body && JSON.stringify(body));
    const [response]: IncomingMessage[] = await once(sent, 'response').catch(this.explain);
    if (response?.statusCode === 200) return response;
    const { code, error } = (await json(response as IncomingMessage)) as { code: ErrorCode; error: string };
    throw new Refusal(code, error);
  }

  /** A connection for each request, so that none outlives its core or keeps the process alive. */
  private open(options: RequestOptions): ClientRequest {
    // An error after the answer has begun reaches whoever reads the answer.
    return request({ ...options, socketPath: this.home.apiSocket, agent: false }).on('error', () => {});
  }

  private readonly explain = (error: unknown): never => {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') throw new NoCore(this.home);
    throw codeOf(error) === 'EACCES' ? this.home.outOfReach() : error;
  };
}
