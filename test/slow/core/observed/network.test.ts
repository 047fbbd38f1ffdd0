import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import net from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import { cleanUp, listen, site } from '../../../broker/proxy/rig.ts';
import { leaveRoom } from '../../../core/faults.ts';
import { PYTHON, python, run, sh, sum, WAIT_FOR_GO } from '../../../core/observed/rig.ts';
import { boxes, logText, needsProgram, needsRoot, sharedBox, until } from '../../../support.ts';

/** Opens a tunnel to the host in its first argument, sends it so many bytes, and then stays. */
const upload = (host, bytes) => [
  'node',
  '-e',
  `const { port } = new URL(process.env.http_proxy);
  require('http').request({ host: '127.0.0.1', port, method: 'CONNECT', path: '${host}' })
    .on('connect', (_, socket) => socket.on('error', () => {}).write(Buffer.alloc(${bytes}))).end();
  setInterval(() => {}, 1000);`,
];

/** A server that only counts what it gets. */
async function sink() {
  const got = { bytes: 0 };
  const server = net.createServer((socket) => socket.on('data', (chunk) => (got.bytes += chunk.length)));
  return Object.assign(got, await listen(server));
}

describe('the record of the network', () => {
  afterEach(cleanUp);
  const box = sharedBox();

  it('has a host on disk before its first byte, and its traffic before the end', async () => {
    const onDisk = [];
    const { host, server, sockets } = await site((_, response) => response.end('y'.repeat(7000)));
    server.on('connection', () => onDisk.push(logText(box).includes(`"host":"${host}"`)));
    const curl = `head -c 50000 /dev/zero | curl -sf -o /dev/null --data-binary @- http://${host}/`;
    const task = await run(box, sh(`${curl}; ${curl} --proxytunnel`), { hosts: [host] });
    expect(onDisk).to.eql([true, true]);
    expect(task.all.slice(2).map(({ type }) => type)).to.eql(['net.allowed', 'net.traffic', 'task.state']);
    expect(task.of('net.traffic')[0]).to.include({
      host,
      connections: 2,
      sentBytes: sum(sockets, 'bytesRead'),
      receivedBytes: sum(sockets, 'bytesWritten'),
    });
  });

  it('counts a connection that is still open when the task is cancelled', async () => {
    const server = await sink();
    const task = await box.spawn({ command: upload(server.host, 300_000), hosts: [server.host] });
    await until('the upload', () => server.bytes === 300_000);
    await task.finish({ ok: false });
    const [traffic, end] = (await task.events()).slice(-2);
    expect([traffic.sentBytes, traffic.connections, end.state]).to.eql([300_000, 1, 'failed']);
  });

  it('logs traffic while the task runs, even if its broker has died since', async function () {
    this.timeout(20_000);
    const server = await sink();
    const task = await box.spawn({ command: upload(server.host, 300_000), hosts: [server.host] });
    await until('the upload', () => server.bytes === 300_000);
    // The broker reports every 100 ms, and nothing outside the core shows when it has.
    await once(AbortSignal.timeout(500), 'abort');
    process.kill((await task.now()).brokerPid, 'SIGKILL');
    expect(await task.waitForEvent({ type: 'net.traffic' }, 10_000)).to.include({ sentBytes: 300_000 });
    await task.finish();
    expect(await task.events('net.traffic')).to.have.length(1);
  });

  it('does not call a host allowed whose address is forbidden', async () => {
    const { port } = await site();
    const task = await run(box, sh(`! curl -sf --noproxy '' http://localhost:${port}/`), { hosts: ['localhost'] });
    expect(task.all.slice(2, -1).map(({ type, host }) => [type, host])).to.eql([['net.blocked', `localhost:${port}`]]);
  });
});

describe('the record of a confined network', () => {
  needsRoot('a network namespace');
  afterEach(cleanUp);
  const { start } = boxes();

  it('has what skips the proxy, and not what stays in the task', async function () {
    needsProgram(this, PYTHON);
    const box = await start({ isolated: true });
    // These are documentation addresses, dialled inside the task's own network namespace.
    const source = `
import ctypes, errno, struct
from socket import *
def fails(family, kind, act):
    try: act(socket(family, kind))
    except OSError as error: assert error.errno in (errno.ENETUNREACH, errno.EADDRNOTAVAIL), error
    else: assert False
for _ in range(3): fails(AF_INET, SOCK_STREAM, lambda s: s.connect(('192.0.2.1', 443)))
fails(AF_INET6, SOCK_STREAM, lambda s: s.connect(('2001:db8::1', 22)))
fails(AF_INET6, SOCK_STREAM, lambda s: s.connect(('::ffff:192.0.2.2', 80)))
fails(AF_INET, SOCK_DGRAM, lambda s: s.sendto(b'x', ('192.0.2.3', 123)))
fails(AF_INET6, SOCK_DGRAM, lambda s: s.sendmsg([b'x'], [], 0, ('2001:db8::4', 443)))
fails(AF_INET, SOCK_STREAM, lambda s: s.sendto(b'x', MSG_FASTOPEN, ('192.0.2.5', 80)))
names = [ctypes.create_string_buffer(struct.pack('H', AF_INET) + struct.pack('!H4s8x', 9, inet_aton(ip))) for ip in ('127.0.0.1', '192.0.2.6')]
udp = socket(AF_INET, SOCK_DGRAM)
assert ctypes.CDLL(None).sendmmsg(udp.fileno(), b''.join(struct.pack('PI52x', ctypes.addressof(name), 16) for name in names), 2, 0) == 1
udp.sendto(b'x', ('127.0.0.53', 53))
fails(AF_INET, SOCK_DGRAM, lambda s: s.connect(('192.0.2.53', 53)))
for family, address in (AF_INET, '127.0.0.9'), (AF_INET, '0.0.0.0'), (AF_INET6, '::1'):
    server = create_server((address, 0), family=family)
    client = create_connection(server.getsockname()[:2])
    client.sendmsg([b'own'])
    assert server.accept()[0].recv(3) == b'own'`;
    const task = await run(box, python(source), { record: { programs: false } });
    expect(task.of('net.blocked').map(({ host }) => host)).to.eql([
      ...['192.0.2.1:443', '[2001:db8::1]:22', '192.0.2.2:80', '192.0.2.3:123', '[2001:db8::4]:443'],
      ...['192.0.2.5:80', '192.0.2.6:9', 'DNS lookups (port 53)'],
    ]);
  });

  it('sends nothing to a host that the log has no room for', async () => {
    const box = await start({ isolated: true });
    const { host, sockets } = await site();
    const ask = `curl -s -o /dev/null -w '%{http_code}' http://${host}/`;
    const task = await box.spawn({
      command: sh(`boxlog step up; ${WAIT_FOR_GO}; [ $(${ask}) = 507 ]`),
      hosts: [host],
      record: { programs: false },
    });
    await task.waitForEvent({ text: 'up' });
    const makeRoom = leaveRoom(box, 0);
    writeFileSync(join(box.home, 'tasks', task.id, 'go'), '');
    await until('its end to begin', async () => (await task.post('/cost', { cents: 0, what: 'x' })).status !== 507);
    makeRoom();
    await task.waitForState('done');
    expect([sockets, await task.events('net.allowed')]).to.eql([[], []]);
  });
});
