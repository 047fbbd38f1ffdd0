import { Readable } from 'node:stream';
import { Agent, type Dispatcher, ProxyAgent } from 'undici';
import { formatTarget, parseTarget } from '../../shared/hosts.ts';
import { proxyFor } from '../../shared/outbound.ts';

const REQUEST_TIMEOUT_MS = 120_000;
const REPLY_BYTES = 64 * 1024 * 1024;

/** Reads one vault value. */
export type Setting = (name: string) => string | undefined;

export interface Service {
  /** What messages call it. They never quote its address. */
  name: string;
  url: string;
  authorization?: string;
  /** More headers, in lower case. They take the place of the usual ones. */
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: Dispatcher.ResponseData['headers'];
  bytes: Buffer;
  text: string;
}

/** A body that is sent piece by piece. */
export class Chunks {
  readonly pieces: Buffer[];
  readonly bytes: number;

  constructor(pieces: Buffer[]) {
    this.pieces = pieces;
    this.bytes = pieces.reduce((sum, { length }) => sum + length, 0);
  }
}

export function required(setting: Setting, name: string): string {
  const value = setting(name)?.trim();
  if (!value) throw new Error(`${name} is not in the vault. Set it with: boxlog vault set ${name}`);
  return value;
}

/** The address in the setting `name`, with no slash at its end. A bare host name means HTTPS. */
export function addressOf(setting: Setting, name: string): string {
  const value = required(setting, name);
  const url = URL.parse(value.includes('://') ? value : `https://${value}`);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error(`${name} is not an http or https address.`);
  if (url.username || url.password) {
    throw new Error(`${name} holds a user name or password. Give them their own names in the vault.`);
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

export function basicAuth(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

/**
 * Returns a function that picks the agent for an address. That agent goes through the machine's own proxy, if the
 * core's variables name one for the address, and fails a reply of more than `maxResponseSize` bytes.
 */
export function agentsWithLimit(maxResponseSize: number): (url: URL) => Dispatcher {
  const agent = new Agent({ maxResponseSize });
  const proxyAgents = new Map<string, ProxyAgent>();
  return (url) => {
    const scheme = url.protocol === 'https:' ? 'https' : 'http';
    const target = parseTarget(url.host, scheme === 'https' ? 443 : 80);
    const proxy = target && proxyFor(process.env, target, scheme);
    if (!proxy) return agent;
    const uri = `${proxy.secure ? 'https' : 'http'}://${formatTarget(proxy)}`;
    const options = { uri, token: proxy.login?.header, proxyTunnel: false, maxResponseSize };
    const proxyAgent = proxyAgents.get(scheme) ?? new ProxyAgent(options);
    proxyAgents.set(scheme, proxyAgent);
    return proxyAgent;
  };
}

const agentFor = agentsWithLimit(REPLY_BYTES);

/**
 * Resolves with any whole reply, whatever its status; redirects are not followed. A rejection leaves it unknown whether
 * the service acted. A string, a Buffer or Chunks go as newline-delimited JSON, any other as JSON.
 */
export async function send(service: Service, method: string, path: string, body?: unknown): Promise<Reply> {
  const url = new URL(service.url + path);
  const chunks = body instanceof Chunks ? body : undefined;
  const lines = typeof body === 'string' || Buffer.isBuffer(body) ? body : chunks && Readable.from(chunks.pieces);
  const dispatcher = agentFor(url);
  try {
    const reply = await dispatcher.request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers: {
        accept: 'application/json',
        'content-type': lines ? 'application/x-ndjson' : 'application/json',
        'content-length': chunks?.bytes.toString(),
        authorization: service.authorization,
        ...service.headers,
      },
      body: lines ?? JSON.stringify(body),
      signal: service.signal,
      headersTimeout: REQUEST_TIMEOUT_MS,
      bodyTimeout: REQUEST_TIMEOUT_MS,
    });
    const bytes = Buffer.from(await reply.body.arrayBuffer());
    return { status: reply.statusCode, headers: reply.headers, bytes, text: new TextDecoder().decode(bytes) };
  } catch (error) {
    service.signal?.throwIfAborted();
    const { code, name } = error as NodeJS.ErrnoException;
    throw new Error(`${service.name} did not answer (${code ?? name}).`, { cause: error });
  }
}

/** The reply's JSON, or undefined if it is something else, such as a proxy's error page. */
export function jsonOf<T>(reply: Reply): T | undefined {
  try {
    return JSON.parse(reply.text);
  } catch {
    return undefined;
  }
}

/** The wait that a reply asks for, if any. Its header holds seconds or a date. */
export function retryAfterMs({ headers }: Reply): number | undefined {
  const value = String(headers['retry-after']);
  const waitMs = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(waitMs, 0);
}
