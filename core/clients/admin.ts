import { once } from 'node:events';
import { statSync } from 'node:fs';
import { type ClientRequest, type IncomingMessage, type RequestOptions, request } from 'node:http';
import { connect } from 'node:net';
import type { Duplex, Readable } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import { codeOf, type ErrorCode, Refusal } from '../../shared/errors.ts';
import { NAME_HEADER } from '../../shared/people.ts';
import type { Home } from '../system/paths.ts';

type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';

/** Nothing listens where the core should. */
export class NoCore extends Error {
  constructor(home: Home, url: URL | undefined) {
    const sudo = process.getuid?.() === 0 ? '' : 'sudo ';
    super(
      url
        ? `No core answers at ${url.origin} (BOX_URL).`
        : `No core is running on ${home.root}. Start one with: ${sudo}boxlog serve`,
    );
  }
}

export function queryOf(values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.length === 0 ? '' : `?${new URLSearchParams(given as [string, string][])}`;
}

function urlOf(text: string | undefined): URL | undefined {
  if (!text) return undefined;
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !url.username) return url;
  throw new Error('BOX_URL must be an http or https address with no user name, such as http://127.0.0.1:7700.');
}

function headersOf({ BOX_TOKEN, SUDO_USER }: NodeJS.ProcessEnv): Record<string, string> {
  const token = BOX_TOKEN?.trim();
  if (token && !/^[!-~]+$/.test(token)) throw new Error('BOX_TOKEN must be one word, as boxlog people add printed it.');
  if (token) return { authorization: `Bearer ${token}` };
  return process.getuid?.() === 0 && SUDO_USER ? { [NAME_HEADER]: encodeURIComponent(SUDO_USER) } : {};
}

async function refusalIn(response: IncomingMessage): Promise<Error> {
  const { code, error } = (await json(response).catch(() => ({}))) as { code?: ErrorCode; error?: string };
  // Over TCP, the answer may be a proxy's.
  return code && error
    ? new Refusal(code, error)
    : new Error(`The answer had the status ${response.statusCode}, and is not a box's.`);
}

/**
 * The admin API: at BOX_URL if that is set, else on api.sock, or on people.sock for a user who cannot open that. Requests
 * reject with a Refusal, or with NoCore.
 * It uses node:http because loading undici would take longer than all else that most commands do.
 */
export class Admin {
  readonly home: Home;
  /** Set if the box is reached over TCP, and so may be on another machine. */
  readonly url: URL | undefined;
  private readonly headers: Record<string, string>;

  constructor(home: Home, env: NodeJS.ProcessEnv = process.env) {
    this.home = home;
    this.url = urlOf(env.BOX_URL?.trim());
    this.headers = headersOf(env);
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
    return new Promise<Duplex>((resolve, reject) => {
      sent.on('upgrade', (_response, socket) => resolve(socket)).on('error', reject);
      sent.on('response', (response) => refusalIn(response).then(reject, reject));
    }).catch(this.explain);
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

  /**
   * Whether a command must ask a core instead of using the home's files. With BOX_URL it must, even while that core is
   * down.
   */
  async isServed(): Promise<boolean> {
    return this.url !== undefined || this.isUp();
  }

  private async send(method: Method, path: string, body?: object, signal?: AbortSignal): Promise<IncomingMessage> {
    const sent = this.open({ method, path, signal }).end(body && JSON.stringify(body));
    const [response]: IncomingMessage[] = await once(sent, 'response').catch(this.explain);
    if (response?.statusCode === 200) return response;
    throw await refusalIn(response as IncomingMessage);
  }

  /** A connection for each request, so that none outlives its core or keeps the process alive. */
  private open(options: RequestOptions): ClientRequest {
    const { url } = this;
    const own = { ...options, headers: { ...this.headers, ...options.headers } };
    const send = url?.protocol === 'https:' ? process.getBuiltinModule('node:https').request : request;
    const sent = url
      ? send(url, { ...own, agent: false, path: url.pathname.replace(/\/$/, '') + options.path })
      : // An agent would first test the host's name against Node's pattern for IPv6, which takes milliseconds to compile.
        request({ ...own, createConnection: () => connect(this.socketPath()) });
    // An error after the answer has begun reaches whoever reads the answer.
    return sent.on('error', () => {});
  }

  private socketPath(): string {
    const { apiSocket, peopleSocket } = this.home;
    const owner = statSync(apiSocket, { throwIfNoEntry: false })?.uid;
    return owner === undefined || [0, owner].includes(process.getuid?.() ?? 0) ? apiSocket : peopleSocket;
  }

  private readonly explain = (error: unknown): never => {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') throw new NoCore(this.home, this.url);
    if (codeOf(error) === 'ECONNRESET') {
      (error as Error).message =
        'The core stopped before it answered. Once a core runs again, the log says whether this took effect.';
    }
    throw codeOf(error) === 'EACCES' ? this.home.outOfReach() : error;
  };
}
