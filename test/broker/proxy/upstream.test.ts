import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { PassThrough } from 'node:stream';
import { brotliCompressSync, constants, createGzip, deflateSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { fetch, ProxyAgent } from 'undici';
import { startBox } from '../../../core/clients/testing/index.ts';
import { MASK } from '../../../shared/scrub/scrubber.ts';
import { certificate, cleanUp, closedHost, later, listen, readUntil, site, startProxy } from './rig.ts';

const KEY = 'sk-Test-0123456789abcdef';
const PLACEHOLDER = 'placeholder-42';
const ROUTE = { name: 'model', header: 'Authorization', credential: `Bearer ${KEY}`, placeholder: PLACEHOLDER };
const shown = { authorization: `Bearer ${PLACEHOLDER}` };

async function startUpstream(answer, overrides) {
  const service = await site(answer);
  const route = { ...ROUTE, url: `http://${service.host}/v1/` };
  const proxy = await startProxy({ secrets: [KEY], upstreams: () => [route], ...overrides?.(service) });
  const call = (path = '/chat', options = {}) => proxy.ask(`/upstream/model${path}`, { headers: shown, ...options });
  const refusal = async (path, options) => {
    const reply = await call(path, options);
    return `${reply.status} ${reply.json().code}: ${reply.json().error}`;
  };
  return { service, route, proxy, call, refusal, open: () => proxy.open('/upstream/model/chat', { headers: shown }) };
}

describe('an upstream', () => {
  afterEach(cleanUp);

  it('is reached directly, through the proxy variables and through a tunnel', async () => {
    const { service, proxy } = await startUpstream();
    const url = `${proxy.url}/upstream/model/chat?beta=true`;
    const dispatcher = new ProxyAgent(proxy.url);
    later(() => dispatcher.destroy());
    for (const flags of [['--noproxy', '*'], ['--noproxy', '*', '--http2'], [], ['-p'], ['-p', '--http2']]) {
      expect(await proxy.run('curl', '-sSf', ...flags, '-H', `x-api-key: ${PLACEHOLDER}`, '-d', 'hi', url)).to.equal(
        'hello',
      );
    }
    const python = `import sys, urllib.request as r; r.urlopen(r.Request(sys.argv[1], b'hi', {'x-api-key': sys.argv[2]}))`;
    await proxy.run('python3', '-c', python, url, PLACEHOLDER);
    for (let turn = 0; turn < 3; turn++) {
      expect(await (await fetch(url, { dispatcher, method: 'POST', body: 'hi', headers: shown })).text()).to.equal(
        'hello',
      );
    }
    expect(service.seen.map(({ url, body, headers }) => [url, body, headers.authorization])).to.deep.equal(
      Array(9).fill(['/v1/chat?beta=true', 'hi', `Bearer ${KEY}`]),
    );
    expect(proxy.blocked).to.be.empty;
  });

  it('does not open its service, or any other host, to the task', async () => {
    const { service, proxy } = await startUpstream();
    const inner = `GET http://${service.host}/upstream/model/ HTTP/1.0\r\nx-api-key: ${PLACEHOLDER}\r\n\r\n`;
    expect(await proxy.raw(`CONNECT ${proxy.host} HTTP/1.1\r\n\r\n${inner}`)).to.match(/200 Conn.*403 Forbidden/s);
    expect(service.sockets).to.be.empty;
  });

  it('gets the key of the moment, in its own header only, and no other credential', async () => {
    const { service, route, call } = await startUpstream();
    Object.assign(route, { header: 'X-Token', credential: 'rotated-key' });
    const dropped = { 'x-api-key': 'mine', cookie: 'a=1', range: 'bytes=0-3', 'x-http-method-override': 'TRACE' };
    const headers = {
      ...shown,
      ...dropped,
      'x-token': 'mine',
      host: 'other.test',
      'accept-encoding': 'zstd',
      beta: '1',
    };
    await call('/chat', { headers });
    expect(service.seen[0].headers).to.deep.equal({
      host: service.host,
      beta: '1',
      'x-token': 'rotated-key',
      'accept-encoding': 'identity',
      connection: 'close',
    });
  });

  it('keeps every path below its base URL', async () => {
    const { service, route, call } = await startUpstream();
    for (const path of ['/..', '/a/../../x', '/%2e%2E/x', '/.%2e', '/..%2fx', '/a\\..\\x', '/..;/x', '/%252e%252e/x']) {
      expect((await call(path)).status, path).to.equal(400);
    }
    route.url += '?version=1';
    for (const path of ['', '//other.test/x', '/a%2Fb/1..2?q=../x']) await call(path);
    expect(service.seen.map(({ url }) => url)).to.deep.equal([
      '/v1/?version=1',
      '/v1//other.test/x?version=1',
      '/v1/a%2Fb/1..2?version=1&q=../x',
    ]);
  });

  it('follows no redirect, and scrubs the head of a reply', async () => {
    const other = await site();
    const { proxy } = await startUpstream((_, response) =>
      response.writeHead(307, KEY, { location: `http://${other.host}/?key=${KEY}`, [`x-${KEY}`]: '1' }).end(),
    );
    const reply = await proxy.raw(`GET /upstream/model HTTP/1.0\r\nx-api-key: ${PLACEHOLDER}\r\n\r\n`);
    expect(reply).to.include('307 Temporary Redirect').and.include(`/?key=${MASK}`).and.not.match(RegExp(KEY, 'i'));
    expect(other.sockets).to.be.empty;
  });

  it('says why it will not ask the service', async () => {
    const { service, route, proxy, refusal } = await startUpstream();
    expect(await refusal('/', { headers: {} })).to.match(/^401 unauthorized.*placeholder/);
    expect(await refusal('/', { headers: { authorization: 'Bearer other' } })).to.match(/^401/);
    expect(await refusal('/', { method: 'TRACE' })).to.match(/^403 forbidden.*takes only GET/);
    expect(await refusal('-two/')).to.match(/^404 not_found.*--upstream/);
    const websocket = { ...shown, connection: 'upgrade', upgrade: 'websocket' };
    expect(await refusal('/', { headers: websocket })).to.match(/^426.*WebSockets/);
    for (const [change, expected] of [
      [{ url: `http://${await closedHost()}` }, /^503 unavailable.*upstream model could not be reached \(ECONNREFUSED/],
      [{ url: 'api.example.com' }, /^403.*must be http or https/],
      [{ credential: 'two\nlines' }, /^403.*no header can carry/],
      [{ credential: undefined }, /^403 forbidden.*vault has no key.*vault set/],
    ]) {
      Object.assign(route, change);
      expect(await refusal()).to.match(expected);
    }
    proxy.policy.paused = () => true;
    expect(await refusal()).to.match(/^503 unavailable.*paused/);
    expect(service.sockets).to.be.empty;
  });

  it("can't be pointed at the box's own port", async () => {
    const { service, refusal } = await startUpstream(undefined, ({ port }) => ({ boxPort: port }));
    expect(await refusal()).to.match(/^403.*no task may reach/);
    expect(service.sockets).to.be.empty;
  });

  it('sends the key over TLS only to a service with a trusted certificate for its name', async () => {
    const tls = certificate();
    const service = await site((request, response) => response.end(request.socket.servername), https.createServer(tls));
    const { route, refusal } = await startUpstream();
    route.url = `https://localhost:${service.port}`;
    expect(await refusal()).to.match(/^503.*SELF_SIGNED/);

    // Node reads the certificates that it trusts once, as it starts.
    const routes = [route, { ...route, name: 'misnamed', url: `https://${service.host}` }];
    const script = `import { startProxy } from '${import.meta.dirname}/rig.ts';
      console.log((await startProxy({ upstreams: () => ${JSON.stringify(routes)} })).url);`;
    const env = { NODE_EXTRA_CA_CERTS: tls.file };
    const child = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], { env });
    later(() => child.kill());
    const url = (await readUntil(child.stdout, '\n')).trim();
    const ask = async (name) => (await fetch(`${url}/upstream/${name}`, { headers: shown })).text();
    expect(await ask('misnamed')).to.include('ERR_TLS_CERT_ALTNAME_INVALID');
    expect(service.seen).to.be.empty;
    expect(await ask('model')).to.equal('localhost');
  });

  it("trusts, in a real broker, the authority in the core's NODE_EXTRA_CA_CERTS and no other", async () => {
    const [trusted, other] = [certificate(), certificate()];
    const hosts = [];
    for (const tls of [trusted, other]) {
      hosts.push(`localhost:${(await site((_, response) => response.end('reached'), https.createServer(tls))).port}`);
    }
    const box = await startBox({ env: { NODE_EXTRA_CA_CERTS: trusted.file } });
    later(() => box.close());
    // Asked for a whole https address, the proxy opens TLS itself.
    const asks = hosts.map((host) => `curl -s --noproxy '*' --request-target https://${host}/ "$HTTP_PROXY"; echo`);
    const task = await box.spawn({ command: ['sh', '-c', asks.join(';')], hosts });
    await task.ended();
    expect(await task.output()).to.match(/^reached\n.*SELF_SIGNED/);
  });

  for (const encoding of ['identity', 'gzip']) {
    it(`passes each event on before the next is sent, scrubbed across chunks (${encoding})`, async () => {
      const events = encoding === 'gzip' ? createGzip({ flush: constants.Z_SYNC_FLUSH }) : new PassThrough();
      const { open } = await startUpstream((_, response) => {
        response.writeHead(200, { 'content-type': 'text/event-stream', 'content-encoding': encoding }).flushHeaders();
        events.pipe(response);
      });
      const reply = await open();
      events.write(`data: one\n\ndata: ${KEY.slice(0, 10)}`);
      expect(await readUntil(reply, '\n\n')).to.equal('data: one\n\n');
      events.write(`${KEY.slice(10)}\n\n`);
      expect(await readUntil(reply, '\n\n')).to.equal(`data: ${MASK}\n\n`);
      events.end('last');
      expect(await readUntil(reply, 'last')).to.equal('last');
    });
  }

  it("passes on the service's refusal of a body that is still being sent", async () => {
    const { route, proxy } = await startUpstream();
    const { host } = await listen(http.createServer((_, response) => response.writeHead(413).end('too long')));
    route.url = `http://${host}`;
    const body = Buffer.alloc(20_000_000);
    for (let turn = 0; turn < 10; turn++) {
      const reply = await fetch(`${proxy.url}/upstream/model`, { method: 'POST', body, headers: shown });
      expect([reply.status, await reply.text()]).to.deep.equal([413, 'too long']);
    }
  });

  it('passes a binary body unharmed', async () => {
    const bytes = randomBytes(1_000_000);
    const { call } = await startUpstream((_, response) => response.end(bytes));
    expect((await call()).bytes.equals(bytes)).to.equal(true);
  });

  it('unpacks a compressed reply to scrub it, and refuses one that it cannot read', async () => {
    const bodies = { GZIP: gzipSync(KEY), deflate: deflateSync(KEY), br: brotliCompressSync(KEY) };
    const { call, refusal } = await startUpstream(({ url }, response) => {
      const { coding, header = 'content-encoding' } = Object.fromEntries(new URL(url, 'http://x').searchParams);
      response.setHeader(header, coding).end(bodies[coding.split(',')[0]] ?? KEY);
    });
    for (const query of [...Object.keys(bodies), 'GZIP,chunked&header=transfer-encoding']) {
      const reply = await call(`?coding=${query}`);
      expect([reply.text, reply.headers['content-encoding']], query).to.deep.equal([MASK, undefined]);
    }
    expect((await call('?coding=br', { method: 'HEAD' })).status).to.equal(200);
    for (const coding of ['zstd', 'gzip,gzip']) expect(await refusal(`?coding=${coding}`)).to.match(/^503.*compressed/);
    expect(await call('?coding=gzip').catch((error) => error.code)).to.equal('ECONNRESET');
  });

  it('allows over ten minutes of silence, and hangs up on the service when the task does', async () => {
    const { service, proxy, open } = await startUpstream((_, response) => response.flushHeaders());
    const reply = await open();
    expect(proxy.sockets[0].timeout).to.be.above(10 * 60_000);
    reply.destroy();
    await once(service.sockets[0], 'close');
  });
});
