import dns from 'node:dns';
import { once } from 'node:events';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { UNFINISHED_JOBS } from '../../../broker/proxy/limits.ts';
import { TrafficCounter } from '../../../broker/proxy/traffic.ts';
import { Refusal } from '../../../shared/errors.ts';
import { until } from '../../support.ts';
import { cleanUp, later, listen, site, startProxy } from './rig.ts';

/** Puts `answer` in the place of the machine's resolver. */
function resolveWith(answer) {
  const { lookup } = dns;
  dns.lookup = (name, options, done) => (net.isIP(name) ? lookup(name, options, done) : answer(done));
  later(() => Object.assign(dns, { lookup }));
}

describe("what a task's proxy puts on record", () => {
  afterEach(cleanUp);

  it('connects to no name until that is on record, and then does not ask again', async () => {
    const { port, sockets } = await site();
    resolveWith((done) => done(null, [{ address: '127.0.0.1', family: 4 }]));
    const asked = [];
    const allowed = async (host) => {
      if (asked.push(host) === 1) throw new Refusal('disk_full', 'No room.');
    };
    const host = `site.test:${port}`;
    const proxy = await startProxy({ hosts: [host], allowed });
    expect([(await proxy.ask(`http://${host}/`)).status, sockets.length]).to.eql([507, 0]);
    for (const _ of [1, 2]) expect((await proxy.ask(`http://${host}/`)).text).to.equal('hello');
    expect(asked).to.eql([host, host]);
  });

  it('has a listed name that has no address, since a name server has heard it', async () => {
    resolveWith((done) => done(Object.assign(new Error('none'), { code: 'ENOTFOUND' })));
    const asked = [];
    const proxy = await startProxy({ hosts: ['*.site.test'], allowed: async (host) => void asked.push(host) });
    expect((await proxy.ask('http://smuggled.site.test/')).json().error).to.include('ENOTFOUND');
    expect(asked).to.eql(['smuggled.site.test:80']);
  });

  it('bounds the lookups that clients have left behind', async () => {
    const waiting = [];
    resolveWith((done) => waiting.push(done));
    later(() => waiting.map((done) => done(new Error('late'))));
    const proxy = await startProxy({ hosts: ['*.site.test'] });
    for (let n = 1; n <= UNFINISHED_JOBS; n++) {
      const client = proxy.connect(`GET http://${n}.site.test/ HTTP/1.1\r\n\r\n`);
      while (waiting.length < n) await new Promise(setImmediate);
      client.resetAndDestroy();
    }
    expect((await proxy.ask('http://more.site.test/')).json().error).to.match(/Too many lookups/);
  });

  it('does not pass off a broken answer to an upgrade as whole', async () => {
    const server = net.createServer((socket) =>
      socket.once('data', () => socket.end('HTTP/1.1 400 No\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n')),
    );
    const { host } = await listen(server);
    const proxy = await startProxy({ hosts: [host] });
    const client = proxy.connect(`GET http://${host}/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n`);
    // Node takes a reset that comes together with data for an end, but the next write finds it.
    await text(client.iterator({ destroyOnReturn: false })).catch(() => {});
    const error = client.errored ?? (await new Promise((done) => client.on('error', () => {}).write('x', done)));
    expect(error?.code).to.be.oneOf(['ECONNRESET', 'EPIPE']);
  });

  it('reports the bytes of open connections, and none passes after the last report', async () => {
    const { host, sockets } = await listen(net.createServer((socket) => socket.pipe(socket)));
    const reports = [];
    const traffic = new TrafficCounter((report) => reports.push(report));
    const proxy = await startProxy({ hosts: [host], connected: (to, socket) => traffic.track(to, socket) });
    const total = (name) => reports.flatMap(({ hosts }) => hosts).reduce((sum, counts) => sum + counts[name], 0);
    proxy.connect(`CONNECT ${host} HTTP/1.1\r\n\r\n12345`).resume();
    await until('a report', () => total('receivedBytes') === 5);
    traffic.hangUp();
    await once(sockets[0], 'close');
    expect([total('connections'), total('sentBytes'), reports.at(-1).last]).to.eql([1, 5, true]);
  });
});
