// A network of the tests' own, with no way out. Every address in it is local, so a made-up "public" host is a test's server.
import { type ChildProcess, spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import { decode, encode } from 'dns-packet';
import { TestBox } from '../../../core/clients/testing/index.ts';
import { within } from '../../../core/sandbox/namespaces.ts';
import { listenOn } from '../../../core/sandbox/network/sockets.ts';
import { proxyVariablesOf } from '../../../shared/outbound.ts';
import { cleanups, folders, needsProgram, needsRoot } from '../../support.ts';

export type Listening = { sockets: net.Socket[]; port: number };

export const PUBLIC = '93.184.216.34';
const FILES = {
  hosts: `127.0.0.1 localhost own.test\n${PUBLIC} filed.test\n`,
  'resolv.conf': 'nameserver 127.0.0.1\n',
  'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\n',
};
const SET_UP = `ip link set lo up; ip route add local 0.0.0.0/0 dev lo src 127.0.0.1
for name in ${Object.keys(FILES).join(' ')}; do mount --bind "$0/$name" /etc/$name; done; echo ready; exec cat`;
const NO_PROXY_VARIABLES = Object.fromEntries(Object.keys(proxyVariablesOf(process.env)).map((name) => [name, '']));

/** Names that begin with `private` have a private address, with `unknown` none, and all others a public one. */
function answerNames(socket, asked) {
  socket.on('message', (query, from) => {
    const { id, questions } = decode(query);
    const [{ name, type }] = questions;
    asked.push(name);
    const isKnown = !name.startsWith('unknown');
    const data = name.startsWith('private') ? '10.1.2.3' : PUBLIC;
    const answers = isKnown && type === 'A' ? [{ type, name, data }] : [];
    const flags = isKnown ? 0x180 : 0x183;
    socket.send(encode({ type: 'response', id, flags, questions, answers }), from.port, from.address);
  });
}

/** Call in a `describe`. All that it gives lasts until the suite ends. */
export function world() {
  needsRoot('a network namespace');
  const defer = cleanups(after);
  const makeFolder = folders();
  const askedNames = [];
  let holder: ChildProcess;
  let node: string;
  const inside = (work) => within(holder.pid, 'net', work);

  before(async function () {
    needsProgram(this, 'ip');
    const folder = makeFolder();
    for (const [name, text] of Object.entries(FILES)) writeFileSync(join(folder, name), text);
    holder = spawn('unshare', ['--net', '--mount', 'sh', '-ec', SET_UP, folder], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    defer(() => holder.stdin.end());
    await once(holder.stdout, 'data');
    node = join(folder, 'node');
    writeFileSync(node, `#!/bin/sh\nexec nsenter -t ${holder.pid} -n -m '${process.execPath}' "$@"\n`, { mode: 0o755 });
    const names = createSocket('udp4').bind({ fd: inside(() => listenOn('127.0.0.1', 53, 'udp')) });
    defer(() => names.close());
    answerNames(names, askedNames);
  });

  class WorldBox extends TestBox {
    /** The core is started before the first `await`. */
    start(...flags) {
      const { execPath } = process;
      process.execPath = node;
      const started = super.start(...flags);
      process.execPath = execPath;
      return started;
    }
  }

  /** Listens on every address. */
  async function listen(server, port) {
    const sockets = [];
    server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
    inside(() => server.listen(port));
    await once(server, 'listening');
    defer(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
    return { sockets, port: server.address().port };
  }

  return {
    askedNames,
    listen,
    defer,
    /** Starts a program in it. */
    spawn: (program, args, options) => spawn('nsenter', ['-t', holder.pid, '-n', '-m', program, ...args], options),
    /** A server that speaks first, as ssh does, and then echoes. */
    greeter: (port, greeting = 'hello\n') =>
      listen(
        net.createServer({ allowHalfOpen: true }, (socket) => socket.write(greeting) && socket.pipe(socket)),
        port,
      ),
    site: (port, answer = (request, response) => response.end(`site ${request.headers.host}\n`)) =>
      listen(http.createServer(answer), port),
    start({ env, ...options } = {}) {
      const box = new WorldBox({ isolated: true, ...options, env: { ...NO_PROXY_VARIABLES, ...env } });
      defer(() => box.close());
      return box.start();
    },
  };
}

/** A worker that connects to each `name:port` without a proxy, and prints the first line that it gets, or the error. */
export const dialing = (...hosts) => [
  'node',
  '-e',
  `(async () => { for (const host of process.argv.slice(1)) console.log(await new Promise((done) => {
    const [, name, port] = /(.*):(\\d+)/.exec(host);
    const socket = require('net').connect(port, name).on('error', ({ code }) => done(code));
    socket.once('data', (line) => { done(String(line).trim()); socket.destroy(); });
  })); })()`,
  ...hosts,
];

export const linesOf = ({ output }) => output.trim().split('\n');
export const hostsOf = (task, type) => task.of(type).map(({ host }) => host);
