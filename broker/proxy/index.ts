import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, type Target } from '../../shared/hosts.ts';
import { IDLE_TIMEOUT_MS, KEY_CHARS, REQUEST_TIMEOUT_MS } from '../../shared/limits.ts';
import { TRACES_PATH } from '../../shared/otlp/variables.ts';
import type { Connection, Destination } from './dial.ts';
import { forward, forwardUpgrade, guardTunnel, splice } from './forward.ts';
import type { Gate } from './gate.ts';
import { headersExcept, headOf, tokensOf } from './headers.ts';
import { PROXY_CONNECTIONS, SILENCE_TIMEOUT_MS } from './limits.ts';
import { afterEarlierRequests, isBusy } from './pipelining.ts';
import type { ProxyPolicy } from './policy.ts';
import { refuse, refuseSocket, unreachable } from './refusals.ts';
import { parseResource, requestedResource, requestedTunnel } from './targets.ts';
import { serveUpstream, UPSTREAM_PATH } from './upstream.ts';

const TUNNEL_OPEN = headOf('HTTP/1.1 200 Connection Established', []);
/** The status on which Codex gives up WebSockets for plain HTTP at once. */
const UPGRADE_REQUIRED = 426;

/** A task's way out, not yet listening: HTTP and CONNECT to its hosts, and its upstreams at `/upstream/<name>`. */
export function createProxy(gate: Gate): Server {
  return new TaskProxy(gate).server;
}

function isProxyItself({ name, port }: Target, client: Socket): boolean {
  return port === client.localPort && (name === '127.0.0.1' || name === 'localhost');
}

/** What a request asks of the proxy itself, whether it came directly or by way of the proxy variables. */
function ownPathOf({ url = '', socket }: IncomingMessage): string {
  const resource = parseResource(url);
  return resource && isProxyItself(resource, socket) ? resource.path : url;
}

function upstreamPathOf(request: IncomingMessage): string | undefined {
  const path = ownPathOf(request);
  return UPSTREAM_PATH.test(path) ? path : undefined;
}

class TaskProxy {
  readonly server = createServer({
    headersTimeout: REQUEST_TIMEOUT_MS,
    keepAliveTimeout: IDLE_TIMEOUT_MS,
    // An upload takes as long as it takes; silence is what is bounded.
    requestTimeout: 0,
    requireHostHeader: false,
  });
  private readonly policy: ProxyPolicy;
  private readonly gate: Gate;
  /** Tunnels to the proxy itself. Each leaves listeners on the socket, so they do not nest. */
  private readonly looped = new WeakSet<Socket>();

  constructor(gate: Gate) {
    this.policy = gate.policy;
    this.gate = gate;
    this.server.maxConnections = PROXY_CONNECTIONS;
    this.server.timeout = SILENCE_TIMEOUT_MS;
    for (const event of ['request', 'checkExpectation']) {
      this.server.on(event, (_request, response) => afterEarlierRequests(response, () => this.answer(response)));
    }
    for (const event of ['connect', 'upgrade']) {
      this.server.on(event, (request, client, early) => this.takeOver(request, client, early));
    }
  }

  private async answer(response: ServerResponse): Promise<void> {
    const request = response.req;
    const { traces } = this.policy;
    if (traces && ownPathOf(request) === traces.path + TRACES_PATH) return traces.serve(response);
    const over = new AbortController();
    response.once('close', () => over.abort());
    try {
      this.gate.checkRunning();
      const path = upstreamPathOf(request);
      if (path) {
        await this.checkHead(request, `upstream ${UPSTREAM_PATH.exec(path)?.[1]?.slice(0, KEY_CHARS)}`);
        return await serveUpstream(response, path, this.policy, over.signal);
      }
      const to = requestedResource(request.url ?? '');
      const guard = this.policy.decoy?.guardBody(formatTarget(to));
      await this.reach(request, { ...to, isOneRequest: true }, over.signal, (way) => forward(response, to, way, guard));
    } catch (error) {
      refuse(response, unreachable('The host', error));
    }
  }

  /** Serves a CONNECT or an upgrade, for which Node's server lets go of the socket, errors and timeouts included. */
  private async takeOver(request: IncomingMessage, client: Socket, early: Buffer): Promise<void> {
    const over = new AbortController();
    client.on('error', () => over.abort());
    if (isBusy(client)) return void client.destroy();
    client.unshift(early);
    client.setTimeout(SILENCE_TIMEOUT_MS, () => client.destroy());
    try {
      this.gate.checkRunning();
      if (request.method === 'CONNECT') await this.tunnel(request, client, over.signal);
      else await this.upgrade(request, client, over.signal);
    } catch (error) {
      refuseSocket(client, unreachable('The host', error));
    } finally {
      over.abort();
    }
  }

  private async tunnel(request: IncomingMessage, client: Socket, signal: AbortSignal): Promise<void> {
    const to = requestedTunnel(request.url ?? '');
    // undici's proxy agents tunnel even plain HTTP, so this is how Node's fetch comes to an upstream.
    if (isProxyItself(to, client) && (this.policy.traces || this.policy.upstreams().length > 0)) {
      if (this.looped.has(client)) throw new Refusal('bad_request', 'This is already a tunnel to the proxy.');
      this.looped.add(client);
      client.write(TUNNEL_OPEN);
      return void this.server.emit('connection', client);
    }
    await this.reach(request, to, signal, ({ socket }) => {
      client.write(TUNNEL_OPEN);
      return guardTunnel(this.policy.decoy, client, socket, formatTarget(to), () => splice(client, socket));
    });
  }

  private async upgrade(request: IncomingMessage, client: Socket, signal: AbortSignal): Promise<void> {
    const { method, url = '', httpVersion, headers } = request;
    const protocols = tokensOf(headers.upgrade);
    const toUpstream = upstreamPathOf(request) !== undefined;
    if (toUpstream && protocols.includes('websocket')) {
      const refusal = new Refusal('bad_request', 'An upstream speaks plain HTTP only: WebSockets are not scrubbed.');
      return refuseSocket(client, refusal, UPGRADE_REQUIRED);
    }
    // Some clients offer HTTP/2 on every request. An offer may be ignored, but Node has not read this request's body,
    // so the server is given the request again without it.
    if (toUpstream || protocols.includes('h2c') || headers['transfer-encoding'] || Number(headers['content-length'])) {
      const plain = headersExcept(request, ['upgrade']);
      client.unshift(headOf(`${method} ${url} HTTP/${httpVersion}`, [...plain, ['Connection', 'close']]));
      return void this.server.emit('connection', client);
    }
    const to = requestedResource(url);
    await this.reach(request, to, signal, ({ socket }) =>
      guardTunnel(this.policy.decoy, client, socket, formatTarget(to), () =>
        forwardUpgrade(request, client, to, socket),
      ),
    );
  }

  private async checkHead({ url = '', rawHeaders }: IncomingMessage, where: string): Promise<void> {
    await this.policy.decoy?.check(where, url, ...rawHeaders);
  }

  private async reach(
    request: IncomingMessage,
    to: Destination,
    signal: AbortSignal,
    use: (connection: Connection) => Promise<void>,
  ): Promise<void> {
    await this.checkHead(request, formatTarget(to));
    await this.gate.reach(to, signal, use);
  }
}
