import http from 'node:http';
import { expect } from 'chai';
import type { TestBox } from '../../../core/clients/testing/index.ts';
import { proxyFor } from '../../../shared/outbound.ts';
import { run, sh } from '../../core/observed/rig.ts';
import { logText, until } from '../../support.ts';
import { dialing, hostsOf, linesOf, world } from '../direct/world.ts';

const PASSWORD = 'c0mpany/pass@word';
const TOKEN = Buffer.from(`staff:${PASSWORD}`).toString('base64');

describe('the proxy variables', () => {
  const via = (env, name, port = 443, scheme = 'https') => proxyFor(env, { name, port }, scheme)?.name;

  it('are read in either letter case, with or without a scheme', () => {
    const env = { http_proxy: 'plain:3128', HTTPS_PROXY: 'https://secure/', ALL_PROXY: 'socks5://unused' };
    expect([via(env, 'a.test', 80, 'http'), via(env, 'a.test'), via({}, 'a.test')]).to.eql([
      'plain',
      'secure',
      undefined,
    ]);
    expect(() => via({ all_proxy: 'socks5://me:hidden@host' }, 'a.test')).to.throw(
      /^The core's all_proxy is not[^@]*$/,
    );
  });

  it('leave out loopback, and what no_proxy names', () => {
    const env = {
      https_proxy: 'proxy',
      NO_PROXY: 'a.test, .B.test,*.c.test,d.test:8443,10.0.0.0/8,fd00::/8,,1.2.3.4/99',
    };
    const direct = ['localhost', '127.0.0.2', '::1', 'a.test', 'x.a.test', 'b.test', 'x.c.test', '10.2.3.4', 'fd00::1'];
    expect(direct.filter((name) => via(env, name))).to.eql([]);
    expect(['xa.test', 'd.test', '11.0.0.1', '1.2.3.4'].filter((name) => !via(env, name))).to.eql([]);
    expect([via(env, 'd.test', 8443), via({ ...env, no_proxy: '*' }, 'e.test')]).to.eql([undefined, undefined]);
  });
});

describe("a box behind the machine's own proxy", () => {
  const net = world();
  const seen = [];
  let box: TestBox;
  const note = ({ method, url, headers }) => {
    seen.push(`${method} ${url}`);
    return headers['proxy-authorization'] === `Basic ${TOKEN}` && !url.includes('refused');
  };

  before(async () => {
    const proxy = http.createServer((request, response) => {
      if (!note(request)) return response.writeHead(407).end(TOKEN);
      if (request.url.includes('error')) return response.writeHead(503).end(JSON.stringify(request.headers));
      response.end('relayed\n');
    });
    proxy.on('connect', (request, socket) => {
      if (!note(request)) return socket.end(`HTTP/1.1 407 No\r\n\r\n${TOKEN}`);
      socket.write(`HTTP/1.1 200 OK\r\n\r\n${request.url.endsWith(':22') ? 'tunnelled\n' : ''}`);
      socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n\r\n{"data":[]}'));
    });
    await net.listen(proxy, 3128);
    await net.greeter(22);
    const url = `http://staff:${encodeURIComponent(PASSWORD)}@private-proxy.test:3128`;
    box = await net.start({
      env: { http_proxy: url, https_proxy: url, no_proxy: 'exempt.test' },
      apps: ['notify'],
      vault: {
        NOTIFY_WEBHOOK: 'http://unknown-chat.test/hook',
        ANTHROPIC_API_KEY: 'made-up-key-for-a-test',
        ANTHROPIC_BASE_URL: 'http://unknown-model.test',
      },
    });
  });
  beforeEach(() => seen.splice(0));

  it('goes through it, but not to loopback, past no_proxy, or to a name that is private here', async () => {
    const hosts = ['unknown.test', 'public.test', 'exempt.test', 'localhost:22', 'private.test'];
    const task = await run(box, dialing(...hosts.map((host) => host.replace(/(:22)?$/, ':22'))), { hosts });
    expect(linesOf(task)).to.eql(['tunnelled', 'tunnelled', 'hello', 'hello', 'ECONNRESET']);
    expect(seen).to.eql(['CONNECT unknown.test:22', 'CONNECT public.test:22']);
    expect(hostsOf(task, 'net.allowed')).to.eql([
      'unknown.test:22',
      'public.test:22',
      'exempt.test:22',
      'localhost:22',
    ]);
  });

  it('shows its credentials to no task, and does not log them', async () => {
    const urls = 'unknown.test/ unknown.test/error refused.test/ private-proxy.test:3128/';
    const script = `curl -s ${urls}; curl -sX TRACE unknown.test; curl -sSp refused.test || env`;
    const { output } = await run(box, sh(script), { hosts: ['unknown.test', 'refused.test'] });
    expect(output).to.match(/^relayed\n.*"Basic \[a .*answered 407 for refused.test:80.*\n.*blocked.*\n.*TRACE is not/);
    expect(seen).to.have.length(4);
    for (const part of [TOKEN, 'c0mpany']) expect(output + logText(box) + box.output).not.to.include(part);
  });

  it('takes upstreams and apps through it too', async () => {
    const ask = 'curl -s $ANTHROPIC_BASE_URL/v1/models -H "x-api-key: $ANTHROPIC_API_KEY"; exit 1';
    expect((await run(box, sh(ask), { upstreams: ['anthropic'] }, 'failed')).output).to.equal('{"data":[]}');
    await until('the notice', () => seen.length === 2);
    expect(seen).to.eql(['CONNECT unknown-model.test:80', 'POST http://unknown-chat.test/hook']);
  });
});
