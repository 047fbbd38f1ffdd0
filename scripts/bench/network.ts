// A task's two ways to a host, side by side, and what having them adds to its start.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { type SpecInput, startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { MIB } from '../../shared/limits.ts';
import { heading, interleave, ratio } from './measure.ts';
import { printedMs } from './programs.ts';

const UPLOAD_MIB = 256;
const CONNECTIONS = 500;
const START_ROUNDS = 21;
const WAIT_MS = 120_000;

/** Makes so many connections, one after another, sends each so many MiB, and prints how long that took. */
const CLIENT = `const [, way, port, connections, mebibytes] = process.argv;
const chunk = Buffer.alloc(${MIB});
const tunnel = { host: '127.0.0.1', port: new URL(process.env.http_proxy).port, method: 'CONNECT', path: '127.0.0.1:' + port };
const open = async () => way === 'direct' ? net.connect(port, '127.0.0.1') : (await events.once(http.request(tunnel).end(), 'connect'))[1];
(async () => {
  const began = performance.now();
  for (let n = 0; n < connections; n++) {
    const socket = await open();
    for (let sent = 0; sent < mebibytes; sent++) await new Promise((done) => socket.write(chunk, done));
    await events.once(socket.end().resume(), 'close');
  }
  console.log(performance.now() - began);
})();`;

async function startMs(box: TestBox, spec: Partial<SpecInput>): Promise<number> {
  const task = await box.spawn({ command: ['true'], ...spec });
  await task.waitForState('done', WAIT_MS);
  const times = (await task.events()).map(({ at }) => Date.parse(at));
  return Math.max(...times) - Math.min(...times);
}

async function measure(box: TestBox, port: number): Promise<void> {
  const hosts = [`127.0.0.1:${port}`];
  const clientMs = (...args: (string | number)[]) =>
    printedMs(box, ['node', '-e', CLIENT, ...args.map(String)], { hosts });
  for (const [label, ...load] of [
    [`An upload of ${UPLOAD_MIB} MiB, directly`, 1, UPLOAD_MIB],
    [`${CONNECTIONS} direct connections`, CONNECTIONS, 0],
  ] as const) {
    const ms = await interleave({
      direct: () => clientMs('direct', port, ...load),
      tunnel: () => clientMs('tunnel', port, ...load),
    });
    ratio(label, ms.direct, ' ms', 'a tunnel', ms.tunnel, { atMost: 1.2 });
  }
  const ms = await interleave({ hosts: () => startMs(box, { hosts }), none: () => startMs(box, {}) }, START_ROUNDS);
  ratio('An empty task that has a host', ms.hosts, ' ms', 'one with none', ms.none, { atMost: 1.2 });
}

export async function run(): Promise<void> {
  heading('Reaching a host');
  if (process.geteuid?.() !== 0) return console.log('  Skipped: it needs root.');
  const sink = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(sink, 'listening');
  const box = await startBox({ isolated: true });
  try {
    await measure(box, (sink.address() as AddressInfo).port);
  } finally {
    sink.close();
    await box.close();
  }
}
