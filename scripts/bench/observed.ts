// What it costs that the box sees for itself: programs, watched system calls, and bytes through a tunnel.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { GIB, MIB } from '../../shared/limits.ts';
import { figure, heading, interleave, peakMb, ratio } from './measure.ts';
import { printedMs } from './programs.ts';

const PROGRAMS = 5000;
const CONNECTIONS = 5000;
const TUNNEL_BYTES = GIB;

/** Like a build's many small steps: each program is looked up on PATH, reads a file and adds to one. */
const BUILD = `echo text > in; i=0; while [ $i -lt ${PROGRAMS} ]; do i=$((i+1)); cat in >> out; done`;
/** The worst case: programs that do nothing. */
const STORM = `i=0; while [ $i -lt ${PROGRAMS} ]; do i=$((i+1)); /bin/true; done`;

const DIAL = `const net = require('net');
const server = net.createServer((socket) => socket.end()).listen(0, '127.0.0.1', async () => {
  const began = performance.now();
  for (let n = 0; n < ${CONNECTIONS}; n++) {
    await new Promise((done) => net.connect(server.address().port, '127.0.0.1').resume().on('close', done));
  }
  console.log(performance.now() - began);
  server.close();
});`;

/** Sends to the port in its argument, through the proxy if it has one, and prints how long that took. */
const UPLOAD = `const [, port] = process.argv;
const chunk = Buffer.alloc(${MIB});
async function send(socket) {
  const began = performance.now();
  for (let sent = 0; sent < ${TUNNEL_BYTES}; sent += chunk.length) await new Promise((done) => socket.write(chunk, done));
  socket.end().resume().on('close', () => console.log(performance.now() - began));
}
const proxy = process.env.http_proxy && new URL(process.env.http_proxy);
if (!proxy) send(require('net').connect(port, '127.0.0.1'));
else require('http').request({ host: '127.0.0.1', port: proxy.port, method: 'CONNECT', path: '127.0.0.1:' + port })
  .on('connect', (_, socket) => send(socket)).end();`;

async function programs(box: TestBox, label: string, script: string): Promise<void> {
  const timed = ['sh', '-ec', `began=$(date +%s%3N); ${script}; echo $(($(date +%s%3N) - began))`];
  const ms = await interleave({
    seen: () => printedMs(box, timed),
    unseen: () => printedMs(box, timed, { record: { programs: false } }),
  });
  ratio(label, ms.seen, ' ms', '--no-programs', ms.unseen, { atMost: 1.3 });
}

async function network(box: TestBox, open: TestBox): Promise<void> {
  const dial = ['node', '-e', DIAL];
  const ms = await interleave({ watched: () => printedMs(box, dial), plain: () => printedMs(open, dial) });
  ratio(`${CONNECTIONS} connections inside a task`, ms.watched, ' ms', 'unconfined', ms.plain);

  const sink = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(sink, 'listening');
  const { port } = sink.address() as AddressInfo;
  const upload = ['node', '-e', UPLOAD, String(port)];
  const speed = async (took: Promise<number>) => TUNNEL_BYTES / 1000 / (await took);
  const rate = await interleave({
    tunnel: () => speed(printedMs(box, upload, { hosts: [`127.0.0.1:${port}`] })),
    direct: () => speed(printedMs(open, upload)),
  }).finally(() => sink.close());
  ratio('An upload through a tunnel, counted', rate.tunnel, ' MB/s', 'no proxy', rate.direct);
}

export async function run(): Promise<void> {
  heading('What the box sees');
  if (process.geteuid?.() !== 0) return console.log('  Skipped: it needs root.');
  const [box, open] = await Promise.all([startBox({ isolated: true }), startBox()]);
  try {
    await programs(box, `A build that starts ${PROGRAMS} programs`, BUILD);
    await programs(box, `${PROGRAMS} programs that do nothing`, STORM);
    figure("The core's peak memory after them", peakMb(box.pid as number), ' MB');
    await network(box, open);
  } finally {
    await Promise.all([box.close(), open.close()]);
  }
}
