import dns from 'node:dns';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import fc from 'fast-check';
import { fetch, ProxyAgent } from 'undici';
import { PIPELINED_REQUESTS, PROXY_CONNECTIONS } from '../../../broker/proxy/limits.ts';
import { certificate, cleanUp, closedHost, later, listen, readUntil, site, startProxy } from './rig.ts';

const TUNNEL_OPEN = 'HTTP/1.1 200 Connection Established\r\n\r\n';
const connectTo = (host) => `CONNECT ${host} HTTP/1.1\r\n\r\n`;

/** Answers every look-up with these addresses; gives the names that were asked for. */
function resolveTo(...addresses) {
  const { lookup } = dns;
  const asked = [];
  dns.lookup = (name, options, done) => {
    if (net.isIP(name)) return lookup(name, options, done);
    asked.push(name);
    const found = addresses.map((address) => ({ address, family: net.isIP(address) }));
    setImmediate(done, null, found);
  };
  later(() => Object.assign(dns, { lookup }));
  return asked;
}

describe("a task's proxy", () => {
  afterEach(cleanUp);

  it('serves curl, Python and undici, over HTTP and HTTPS', async () => {
    const tls = certificate();
    const [plain, secure] = [await site(), await site(undefined, https.createServer(tls))];
    const proxy = await startProxy({ hosts: [plain.host, `localhost:${secure.port}`] });
    const dispatcher = new ProxyAgent({ uri: proxy.url, requestTls: { ca: tls.cert } });
    later(() => dispatcher.destroy());
    const python = `import ssl, sys, urllib.request as r
print(r.urlopen(sys.argv[1], context=ssl.create_default_context(cafile=sys.argv[2])).read().decode(), end='')`;
    for (const url of [`http://${plain.host}/`, `https://localhost:${secure.port}/`]) {
      expect(await proxy.run('curl', '-sSf', '--cacert', tls.file, url)).to.equal('hello');
      expect(await proxy.run('python3', '-c', python, url, tls.file)).to.equal('hello');
      expect(await (await fetch(url, { dispatcher })).text()).to.equal('hello');
    }
    expect(proxy.sockets).to.have.length(6);
  });

  describe('refuses', () => {
    it('a host that is not listed, with the flag that allows it', async () => {
      const other = await site();
      const proxy = await startProxy({ hosts: [await closedHost()] });
      const reply = await proxy.ask(`http://0x7f.1:${other.port}/`);
      expect([reply.status, reply.json().code]).to.deep.equal([403, 'forbidden']);
      const upgrade = `GET http://${other.host}/ HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n`;
      for (const answer of [reply.text, await proxy.raw(connectTo(other.host)), await proxy.raw(upgrade)]) {
        expect(answer).to.include(`--host ${other.host}`);
      }
      expect(proxy.blocked).to.deep.equal([other.host, other.host, other.host]);
      expect(other.sockets).to.be.empty;
    });

    it('this machine without the exact name and port, and looks up only listed names', async () => {
      const local = await site();
      const asked = resolveTo('127.0.0.1');
      const proxy = await startProxy({ hosts: ['127.0.0.1', 'listed.test', '*.wild.test'] });
      for (const name of ['127.0.0.1', 'listed.test', 'a.wild.test', 'unlisted.test']) {
        expect((await proxy.ask(`http://${name}:${local.port}/`)).text).to.include(`--host ${name}:${local.port}`);
      }
      expect(asked).to.deep.equal(['listed.test', 'a.wild.test']);
      expect(local.sockets).to.be.empty;
    });

    it("the box's own port, even when it is listed", async () => {
      const box = await site();
      const hosts = [box.host, `localhost:${box.port}`];
      const proxy = await startProxy({ hosts, boxPort: box.port });
      for (const host of hosts) expect(await proxy.raw(connectTo(host))).to.match(/^HTTP\/1.1 403.*own port/s);
      expect(proxy.blocked).to.deep.equal(hosts);
      expect(box.sockets).to.be.empty;
    });

    it('only once the block is recorded, and even if that fails', async () => {
      const order = [];
      const blocked = async () => {
        await proxy.ask('/');
        order.push('recorded');
        throw new Error('disk full');
      };
      const proxy = await startProxy({ blocked });
      order.push((await proxy.ask(`http://${await closedHost()}/`)).status);
      expect(order).to.deep.equal(['recorded', 403]);
    });

    it('so that a client that is still sending can read why', async () => {
      const proxy = await startProxy();
      const python = `import sys, urllib.request as r
try: r.urlopen(sys.argv[1], b'x' * 30_000_000)
except r.HTTPError as e: print(e.code, end='')`;
      expect(await proxy.run('python3', '-c', python, `http://${await closedHost()}/`)).to.equal('403');
    });

    it('everything while the box is paused', async () => {
      const { host, sockets } = await site();
      const proxy = await startProxy({ hosts: [host], paused: () => true });
      expect((await proxy.ask(`http://${host}/`)).json().code).to.equal('unavailable');
      expect(await proxy.raw(connectTo(host))).to.match(/^HTTP\/1.1 503.*paused/s);
      expect(sockets).to.be.empty;
    });

    it('a malformed target, recording nothing', async () => {
      const proxy = await startProxy();
      for (const url of ['ftp://a.test/', 'http://me@a.test/', 'http://a.test:0/', `http://${'a.'.repeat(200)}test/`]) {
        expect((await proxy.ask(url)).status, url).to.equal(400);
      }
      expect(await proxy.raw(connectTo('a.test'))).to.match(/^HTTP\/1.1 400/);
      expect(proxy.blocked).to.be.empty;
    });
  });

  describe('forwards', () => {
    it('to an address from its one look-up, trying each in turn', async () => {
      const { port } = await site();
      const asked = resolveTo('127.0.0.2', '127.0.0.1');
      const proxy = await startProxy({ hosts: [`db.test:${port}`] });
      expect((await proxy.ask(`http://DB.test.:${port}/`)).text).to.equal('hello');
      expect(asked).to.deep.equal(['db.test']);
    });

    it('the path as it is, Host from the target, and no hop-by-hop header', async () => {
      const { host, seen } = await site((_, response) =>
        response.writeHead(201, { connection: 'x-hop', 'x-hop': '1', 'set-cookie': ['a=1', 'b=2'] }).end(),
      );
      const proxy = await startProxy({ hosts: [host] });
      const headers = { host: 'other.test', connection: 'x-hop', 'x-hop': '1', 'proxy-authorization': 'x', kept: '1' };
      const reply = await proxy.ask(`http://${host}//a/../%7e?q='`, { headers });
      expect(seen[0].url).to.equal("//a/../%7e?q='");
      expect(seen[0].headers).to.deep.equal({ host, kept: '1', connection: 'close' });
      expect(reply.status).to.equal(201);
      expect(reply.headers)
        .to.deep.include({ 'set-cookie': ['a=1', 'b=2'] })
        .and.not.have.property('x-hop');
    });

    it('a body as a body, whatever the method and the Connection header', async () => {
      const { host, seen } = await site();
      const proxy = await startProxy({ hosts: [host] });
      const body = 'GET /second HTTP/1.1\r\nHost: other.test\r\n\r\n';
      for (const [name, value] of Object.entries({ 'content-length': body.length, 'transfer-encoding': 'chunked' })) {
        await proxy.ask(`http://${host}/`, { body, headers: { [name]: value, connection: name } });
      }
      await proxy.run('curl', '-sSf', '--http2', '-H', 'Expect: 100-continue', '-d', body, `http://${host}/`);
      const offer = { connection: 'upgrade', upgrade: 'h2c' };
      await proxy.ask(`http://${host}/`, { method: 'POST', body, headers: offer });
      expect(seen.map((request) => request.body)).to.deep.equal([body, body, body, body]);
    });

    it('pipelined requests in order, and drops a client that runs too far ahead', async () => {
      const { host, seen } = await site((request, response) => response.end(`<${request.url}>`));
      const proxy = await startProxy({ hosts: [host] });
      const get = (path) => `GET http://${host}${path} HTTP/1.1\r\n\r\n`;
      const answers = await readUntil(proxy.connect(get('/1') + get('/2') + get('/3')), '</3>');
      expect(answers.match(/<.*?>/g)).to.deep.equal(['</1>', '</2>', '</3>']);
      expect(await proxy.raw(get('/').repeat(PIPELINED_REQUESTS + 1))).to.equal('');
      expect(seen.length).to.be.at.most(4);
    });

    it('an upgrade, and the answer of a host that declines one', async () => {
      const server = http.createServer().on('upgrade', ({ url }, socket) => {
        if (url === '/no') return socket.write('HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno');
        socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nfirst,');
        socket.pipe(socket);
      });
      const { host } = await listen(server);
      const proxy = await startProxy({ hosts: [host] });
      const upgrade = (path) =>
        `GET http://${host}${path} HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n`;
      expect(await text(proxy.connect(upgrade('/')).end('echo'))).to.match(/^HTTP\/1.1 101.*\r\n\r\nfirst,echo$/s);
      expect(await proxy.raw(upgrade('/no'))).to.match(/^HTTP\/1.1 404.*close\r\n\r\nno$/s);
    });

    it('through a tunnel whose client ends its half first', async () => {
      const server = net.createServer({ allowHalfOpen: true }, async (socket) => {
        const read = await readUntil(socket, 'never');
        socket.end(read.repeat(1_000_000));
      });
      const { host } = await listen(server);
      const proxy = await startProxy({ hosts: [host] });
      const answer = await text(proxy.connect(`${connectTo(host)}early`).end());
      expect(answer === TUNNEL_OPEN + 'early'.repeat(1_000_000)).to.equal(true);
    });

    it('through a tunnel whose host ends its half first', async () => {
      const { host, sockets } = await listen(net.createServer({ allowHalfOpen: true }, (socket) => socket.end('bye')));
      const proxy = await startProxy({ hosts: [host] });
      const client = proxy.connect(connectTo(host));
      expect(await readUntil(client, 'never')).to.equal(`${TUNNEL_OPEN}bye`);
      client.end('still here');
      expect(await text(sockets[0])).to.equal('still here');
    });
  });

  describe('outlives', () => {
    it('a host that is down or speaks nonsense', async () => {
      const down = await closedHost();
      const replies = [
        '',
        'nonsense',
        'HTTP/1.1 099 Odd\r\n\r\n',
        'HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n',
      ];
      const { host } = await listen(net.createServer((socket) => socket.resume().end(replies.pop())));
      const proxy = await startProxy({ hosts: [down, host] });
      expect(await proxy.raw(connectTo(down))).to.match(/^HTTP\/1.1 503.*ECONNREFUSED/s);
      for (const to of [down, ...replies.map(() => host)]) {
        expect((await proxy.ask(`http://${to}/`)).json().code).to.equal('unavailable');
      }
      expect(proxy.blocked).to.be.empty;
    });

    it('a reply that breaks off, and does not pass it for a whole one', async () => {
      const { host } = await site((_, response) => response.write('part', () => response.destroy()));
      const proxy = await startProxy({ hosts: [host] });
      expect(await proxy.ask(`http://${host}/`).catch((error) => error.code)).to.equal('ECONNRESET');
    });

    it('a client that goes away, and hangs up on its host', async () => {
      const { host, server } = await listen(net.createServer((socket) => socket.resume()));
      const proxy = await startProxy({ hosts: [host] });
      for (const request of [`GET http://${host}/ HTTP/1.1\r\n\r\n`, connectTo(host)]) {
        const client = proxy.connect(request).on('error', () => {});
        const [onward] = await once(server, 'connection');
        client.resetAndDestroy();
        await new Promise((resolve) => onward.on('close', resolve));
        expect(onward.destroyed).to.equal(true);
      }
    });

    it('more connections than it takes', async () => {
      const proxy = await startProxy();
      for (let count = 0; count < PROXY_CONNECTIONS; count++) {
        proxy.connect('');
        await once(proxy.server, 'connection');
      }
      expect(await proxy.raw('')).to.equal('');
    });

    it('requests of every kind in any order on one connection', async () => {
      const { host } = await site();
      const route = { name: 'up', url: `http://${host}`, header: 'x-api-key', credential: 'k', placeholder: 'p' };
      const proxy = await startProxy({ hosts: [host], upstreams: () => [route] });
      const headers = ['', 'Expect: odd\r\n', 'Content-Length: 3\r\n', 'Transfer-Encoding: chunked\r\n'];
      const upgrades = ['h2c', 'websocket'].map((name) => `Connection: upgrade\r\nUpgrade: ${name}\r\n`);
      const requests = [`http://${host}/`, '/upstream/up/', '*'].flatMap((url) =>
        [...headers, ...upgrades].map((header) => `POST ${url} HTTP/1.1\r\nx-api-key: p\r\n${header}\r\n`),
      );
      const tunnels = fc.constantFrom(connectTo(host), connectTo(proxy.host), '\0\xff');
      const script = fc.array(fc.oneof(fc.constantFrom(...requests), tunnels), { maxLength: 5 });
      const property = fc.asyncProperty(script, async (pieces) => {
        const client = proxy.connect(pieces.join('')).on('error', () => {});
        await new Promise((resolve) => client.resume().end().on('close', resolve));
      });
      await fc.assert(property, { seed: 1, numRuns: 300 });
      expect((await proxy.ask(`http://${host}/`)).text).to.equal('hello');
    });
  });
});
