import net from 'node:net';
import { expect } from 'chai';
import { Decoy } from '../../../broker/decoy.ts';
import { until } from '../../support.ts';
import { cleanUp, listen, readUntil, site, startProxy } from './rig.ts';

const KEY = 'made-up-decoy-5d41402abc4b2a76';

/** A proxy with a decoy, in front of a host that keeps every byte and never answers. */
async function startTrap() {
  const trap = { got: '', trips: [] };
  const server = net.createServer((socket) => socket.on('data', (chunk) => (trap.got += chunk)));
  const { host } = await listen(server);
  const decoy = new Decoy(KEY, async (where) => void trap.trips.push(where));
  return Object.assign(trap, { host, proxy: await startProxy({ hosts: [host], decoy }) });
}

describe('a decoy', () => {
  afterEach(cleanUp);

  const REQUESTS = {
    'the URL': [`/?k=${KEY}`, {}],
    'a header, as base64': ['/', { headers: { authorization: `Basic ${btoa(`user:${KEY}`)}` } }],
    'a small body': ['/', { method: 'POST', body: JSON.stringify({ key: KEY }) }],
  };
  for (const [place, [path, options]] of Object.entries(REQUESTS)) {
    it(`in ${place} keeps the whole request from leaving`, async () => {
      const trap = await startTrap();
      expect((await trap.proxy.ask(`http://${trap.host}${path}`, options)).status).to.equal(403);
      expect([trap.trips, trap.got]).to.eql([[trap.host], '']);
    });
  }

  it('in a long body leaves with none of its bytes, wherever it lies', async () => {
    for (const before of [262_130, 327_600, 327_670, 2_000_000]) {
      const trap = await startTrap();
      const body = `${'.'.repeat(before)}${KEY}${'.'.repeat(300_000)}`;
      expect((await trap.proxy.ask(`http://${trap.host}/`, { method: 'POST', body })).status).to.equal(403);
      expect(trap.got).not.to.include('.m');
    }
  });

  it('cuts a tunnel that is not encrypted, even in two pieces', async () => {
    const trap = await startTrap();
    const client = trap.proxy.connect(`CONNECT ${trap.host} HTTP/1.1\r\n\r\n${KEY.slice(0, 10)}`).on('error', () => {});
    await readUntil(client, '\r\n\r\n');
    await until('the first piece', () => trap.got);
    client.write(KEY.slice(10));
    await until('the trip', () => trap.trips.length);
    expect([trap.trips, trap.got]).to.eql([[trap.host], KEY.slice(0, 10)]);
  });

  it('is found in the head of a request for an upstream, and changes no other request', async () => {
    const trap = await startTrap();
    expect((await trap.proxy.ask(`/upstream/shop/${KEY}`)).status).to.equal(403);
    expect(trap.trips).to.eql(['upstream shop']);
    const { host, seen } = await site();
    const proxy = await startProxy({ hosts: [host], decoy: trap.proxy.policy.decoy });
    const body = Array.from({ length: 200_000 }, (_, n) => n).join();
    await proxy.ask(`http://${host}/`, { method: 'POST', body });
    await proxy.ask(`http://${host}/`);
    expect(seen.map((request) => request.body)).to.eql([body, '']);
  });
});

describe('a list of private hosts', () => {
  afterEach(cleanUp);

  it('closes this machine to every exact entry that is not on it', async () => {
    const [open, closed] = [await site(), await site()];
    const proxy = await startProxy({ hosts: [open.host, closed.host], privateHosts: [open.host] });
    expect((await proxy.ask(`http://${open.host}/`)).text).to.equal('hello');
    expect((await proxy.ask(`http://${closed.host}/`)).json().error).to.match(/policy does not open/);
    expect([proxy.blocked, closed.sockets]).to.eql([[closed.host], []]);
  });
});
