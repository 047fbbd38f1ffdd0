import { fork } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import { duplicate } from '../../../core/system/libc.ts';
import { describeBothWays, failure, put, Rig } from './rig.ts';

describeBothWays('a worker', (isolated) => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(isolated, 'a home, with: odd "marks\'');
  });
  afterEach(() => rig.close());

  it('has its input, and output that it can open again', async () => {
    const { worker, finish } = await rig.start('cat /dev/stdin > /dev/stdout; echo oops > /dev/stderr');
    worker.stdin.end('hello');
    expect(await finish()).to.include({ code: 0, stdout: 'hello', stderr: 'oops\n' });
  });

  it('loses none of its output, however late that is read', async () => {
    const { worker, end } = await rig.start('head -c 60000 /dev/zero');
    await worker.exited;
    expect((await end()).stdout).to.have.length(60000);
    expect((await rig.done('head -c 5000000 /dev/zero')).stdout).to.have.length(5000000);
  });

  it('has its own variables and none of the core', async () => {
    const { stdout, id } = await rig.done(['env'], { env: { 'odd.name': 'a b\nc', BOX_TASK: 'forged' } });
    expect(stdout).to.include('odd.name=a b\nc\n').and.include(`BOX_TASK=${id}\n`).and.include(`USER=box-${id}\n`);
    expect(stdout).not.to.match(/^(npm_|SHLVL|PWD)/m);
    expect(stdout.includes('HTTPS_PROXY=http://127.0.0.1:')).to.equal(isolated);
  });

  it('finds boxlog and node, even with a PATH of its own', async () => {
    const { stdout } = await rig.done('node -p 6*7; boxlog step --help', { env: { PATH: '/bin' } });
    expect(stdout).to.match(/^42\n.*step/s);
  });

  it('tells an exit code from a signal and from a missing program', async () => {
    expect(await rig.run('exit 137'))
      .to.include({ code: 137 })
      .and.not.have.property('cause');
    expect(await rig.run('kill -SEGV $$')).to.include({
      code: 139,
      cause: 'The worker was killed by the signal SIGSEGV.',
    });
    for (const [number, name] of [
      [32, '32'],
      [34, 'SIGRTMIN'],
      [64, 'SIGRTMIN+30'],
    ]) {
      const cause = `The worker was killed by the signal ${name}.`;
      expect(await rig.run(`kill -${number} $$`)).to.include({ code: 128 + number, cause });
    }
    for (const name of ['no-such', './no-such']) {
      expect(await rig.run([name])).to.include({ code: 127, stderr: `The program ${name} was not found.\n` });
    }
  });

  it('runs a program with an equals sign in its name', async () => {
    const folder = rig.folder({ 'a=b': '#!/bin/sh\necho "$1"' });
    fs.chmodSync(join(folder, 'a=b'), 0o700);
    expect((await rig.done(['./a=b', 'ran'], { folder })).stdout).to.equal('ran\n');
  });

  it('ends without waiting for what it left running', async () => {
    expect((await rig.done('sleep 600 & echo bye')).stdout).to.equal('bye\n');
  });

  it('does nothing while frozen, and can be killed then', async () => {
    const { worker, said, end } = await rig.start('echo ready; while read line; do echo "$line"; done');
    await said();
    await worker.freeze();
    worker.stdin.write('one\n');
    await rig.done('true');
    expect(worker.stdout.readableLength).to.equal(0);
    await worker.thaw();
    expect(await said()).to.equal('one');
    await worker.freeze();
    worker.kill();
    expect((await end()).code).to.equal(137);
  });

  it('finds its files and home again when it is resumed', async () => {
    for (const fields of [{}, { folder: rig.folder({ old: 'x' }) }]) {
      const first = await rig.start('rm -f old; mkdir -m 700 d; echo a > d/a; echo b > ~/b', fields);
      await first.end();
      // As after a crash between the seal and the log's `done`.
      await rig.files.seal(first.task);
      const again = await rig.start('test ! -e old; echo c >> d/a; cat d/a ~/b', fields, first.task);
      expect(await again.finish()).to.include({ stdout: 'a\nc\nb\n', state: 'done' });
    }
  });

  it('reaches whoever is sent its proxy socket, with curl, Python and fetch', async () => {
    const server = `process.on('message', (_, handle) => require('http')
      .createServer((req, res) => res.end('proxied ' + req.url + '\\n'))
      .on('connect', (req, socket) => socket.on('error', () => {}).once('data', () =>
        socket.end('HTTP/1.1 200 OK\\r\\n\\r\\ntunnel to ' + req.url)).write('HTTP/1.1 200 OK\\r\\n\\r\\n'))
      .listen(handle))`;
    const script = `curl -s http://a.test/; python3 -c "import urllib.request as r; print(r.urlopen('http://b.test/').read().decode(), end='')"
      node --input-type=module -e "for (const name of 'cd') console.log(await (await fetch('http://' + name + '.test/')).text())"`;
    const { worker, finish } = await rig.start(script, { hosts: ['*.test'] });
    const proxy = fork(join(put(rig.root, { 'proxy.cjs': server }), 'proxy.cjs'), { execArgv: [] });
    rig.cleanups.push(() => proxy.kill() && once(proxy, 'exit'));
    const { fd } = worker.proxy.listeners.find(({ role }) => role.is === 'proxy');
    const carrier = createServer().listen({ fd: duplicate(fd) });
    proxy.send('serve', carrier, () => carrier.close());
    expect(await finish()).to.include({
      stdout: 'proxied http://a.test/\nproxied http://b.test/\ntunnel to c.test:80\ntunnel to d.test:80\n',
      stderr: '',
    });
  });

  it('is refused paths that are missing or would show the box', async () => {
    fs.symlinkSync(rig.home.tasks, join(rig.root, 'link'));
    const refusals = [
      [{ workspace: 'none' }, /does not exist/],
      [{ folder: join(rig.root, 'none') }, /does not exist/],
      [{ folder: process.execPath }, /not a folder/],
      [{ folder: '/' }, /kernel/],
      [{ folder: join(rig.root, 'link') }, /box's own home/],
      [{ mounts: [rig.root] }, /would expose/],
      [{ mounts: [join(rig.root, 'link')] }, /would expose/],
      [{ mounts: ['/proc/1'] }, /would cover/],
    ];
    for (const [fields, reason] of refusals) {
      const error = await failure(rig.sandbox.check(rig.spec(fields)));
      expect(error.code).to.equal('bad_request');
      expect(error.message).to.match(reason);
    }
  });
});
