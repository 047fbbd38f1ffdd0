import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { buffer, text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { Gate } from '../../../broker/proxy/gate.ts';
import { createProxy } from '../../../broker/proxy/index.ts';
import { Scrubber } from '../../../shared/scrub/scrubber.ts';

const cleanups = [];

export function later(cleanup) {
  cleanups.push(cleanup);
}

export async function cleanUp() {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

/** Listens on loopback until the test ends. */
export async function listen(server, address = '127.0.0.1') {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, address), 'listening');
  later(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = server.address();
  return { server, sockets, port, host: net.isIPv6(address) ? `[${address}]:${port}` : `${address}:${port}` };
}

/** A web server that records each whole request before it answers. */
export async function site(answer = (_request, response) => response.end('hello'), server = http.createServer()) {
  const seen = [];
  server.on('request', async (request, response) => {
    seen.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    answer(request, response);
  });
  return { ...(await listen(server)), seen };
}

/** An address at which nothing listens. */
export async function closedHost() {
  const { server, host } = await listen(net.createServer());
  await once(server.close(), 'close');
  return host;
}

export async function startProxy({ secrets = [], ...overrides } = {}) {
  const blocked = [];
  const scrubber = new Scrubber(secrets);
  const policy = {
    hosts: [],
    boxPort: 0,
    proxyVariables: {},
    connectInside: async () => undefined,
    upstreams: () => [],
    paused: () => false,
    scrubHost: (host) => host,
    scrubber: () => scrubber,
    allowed: async () => {},
    connected: () => {},
    blocked: async (host) => void blocked.push(host),
    ...overrides,
  };
  const listening = await listen(createProxy(new Gate(policy)));
  const { port, host } = listening;
  const url = `http://${host}`;

  /** Resolves at the reply's head. */
  const open = async (path, { body, ...options } = {}) =>
    (await once(http.request({ host: '127.0.0.1', port, path, agent: false, ...options }).end(body), 'response'))[0];

  const ask = async (path, options) => {
    const reply = await open(path, options);
    const bytes = await buffer(reply);
    const json = () => JSON.parse(String(bytes));
    return { status: reply.statusCode, headers: reply.headers, bytes, text: String(bytes), json };
  };

  const connect = (bytes) => {
    const socket = net.connect({ host: '127.0.0.1', port, allowHalfOpen: true });
    later(() => socket.destroy());
    socket.write(bytes);
    return socket;
  };

  /** Runs a program whose only settings are the proxy variables; resolves to what it prints. */
  const run = async (program, ...args) => {
    const env = { PATH: process.env.PATH, http_proxy: url, https_proxy: url };
    return (await promisify(execFile)(program, args, { env })).stdout;
  };

  return { ...listening, url, policy, blocked, open, ask, connect, run, raw: (bytes) => text(connect(bytes)) };
}

/** Reads from a stream until the text so far ends with `ending`. */
export async function readUntil(stream, ending) {
  let read = '';
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    read += chunk;
    if (read.endsWith(ending)) break;
  }
  return read;
}

/** A throw-away certificate for localhost. */
export function certificate() {
  const folder = mkdtempSync(`${tmpdir()}/boxlog-tls-`);
  later(() => rmSync(folder, { recursive: true }));
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -days 1';
  const names = '-subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', `${args} ${names}`.split(' '), { cwd: folder, stdio: 'ignore' });
  return { file: `${folder}/cert`, cert: readFileSync(`${folder}/cert`), key: readFileSync(`${folder}/key`) };
}
