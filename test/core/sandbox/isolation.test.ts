import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import { describeAsRoot, put, Rig } from './rig.ts';

describeAsRoot('a confined task', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  async function listening(address) {
    const server = createServer((socket) => socket.end('HTTP/1.0 200 OK\r\n\r\nreached')).listen(address);
    await once(server, 'listening');
    rig.cleanups.push(() => server.close());
    return server;
  }

  it('has a name, no rights, and no way to be root', async () => {
    const { stdout, id } = await rig.done(
      "whoami; id -Gn; grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status; unshare -r id -u || echo refused",
    );
    expect(stdout).to.match(new RegExp(`^(box-${id}\n){2}CapEff:\t0+\nCapBnd:\t0+\nNoNewPrivs:\t1\nrefused\n$`));
  });

  it('cannot make a vsock socket, which no network namespace holds', async () => {
    const program = `import ctypes, errno, socket
libc = ctypes.CDLL(None, use_errno=True)
for call in (lambda: libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0), lambda: libc.syscall(425, 1, None)):
    print(call(), errno.errorcode[ctypes.get_errno()])
print(socket.socket().family.name)`;
    const { stdout } = await rig.done(`python3 -c '${program}'`);
    expect(stdout).to.equal('-1 EAFNOSUPPORT\n-1 ENOSYS\nAF_INET\n');
  });

  it("sees only its own processes, and holds none of the core's files", async () => {
    expect((await rig.done('echo /proc/[0-9]*; ls /proc/self/fd')).stdout).to.equal('/proc/1 /proc/2\n0\n1\n2\n3\n');
  });

  it('can write only its folder, its home and a /tmp of its own', async () => {
    const find = 'find / \\( -path /proc -o -path /usr -o -path /opt \\) -prune -o -type d -writable -print || true';
    const { stdout } = await rig.done(`${find}; echo x > /tmp/mine; ! touch /usr/x /opt/x`);
    expect(stdout.trim().split('\n')).to.have.members(['/box/work', '/box/home', '/tmp', '/var/tmp', '/dev/shm']);
    expect((await rig.done('ls -A /tmp')).stdout).to.equal('');
  });

  it("sees neither the box's home nor anyone else's", async () => {
    await rig.done(`for path in ${rig.home.root} /root /home /run /box/task/files/work; do test ! -e $path; done`);
  });

  it('does not hand its variables to a program that is still root', async () => {
    const { stderr } = await rig.done(['true'], { env: { LD_PRELOAD: '/missing.so' } });
    expect(stderr.match(/missing\.so/g)).to.have.length(1);
  });

  it('reaches a socket in its task folder that is made after it starts', async () => {
    const { task, worker, finish } = await rig.start('read _; curl -s --unix-socket "$BOX_SOCKET" http://b/');
    await listening(rig.home.brokerSocket(task.id));
    fs.chmodSync(rig.home.brokerSocket(task.id), 0o666);
    worker.stdin.end('\n');
    expect((await finish()).stdout).to.equal('reached');
  });

  it("reaches its own servers, and not the machine's", async () => {
    const { port } = (await listening({ host: '127.0.0.1', port: 0 })).address();
    const own = `require('http').createServer((_, res) => res.end('own')).listen(${port}, async () => {
      console.log(await (await fetch('http://localhost:${port}')).text()); process.exit() })`;
    const { stdout } = await rig.done(`curl -s --noproxy '*' 127.0.0.1:${port} || echo none; node -e "${own}"`);
    expect(stdout).to.equal('none\nown\n');
  });

  it("reads a mount in someone's home, but can neither write it nor use its sockets", async () => {
    const tools = put(join(rig.root, 'alice/tools'), { run: '#!/bin/sh\necho ran', '../private': 'x' });
    fs.symlinkSync(tools, join(rig.root, 'link'));
    await listening(join(tools, 'agent.sock'));
    execFileSync('sh', ['-c', 'chown -R 4001:4001 .; chmod -R 700 .; chmod 777 tools/agent.sock'], {
      cwd: `${tools}/..`,
    });
    const script = `${tools}/run; ${rig.root}/link/run; touch ${tools}/new || echo read-only
      cat ${tools}/../private || echo hidden; curl -s --unix-socket ${tools}/agent.sock http://a/ || echo closed`;
    const { stdout } = await rig.done(script, { mounts: [join(rig.root, 'link')] });
    expect(stdout).to.equal('ran\nran\nread-only\nhidden\nclosed\n');
  });

  it("works with git, npm and Python in someone else's repository", async () => {
    const folder = rig.folder({ 'src/a.py': 'print(1)\n', 'package.json': '{"scripts":{"hi":"echo hi"}}' });
    const git = 'git -c user.name=a -c user.email=a@example.com';
    execFileSync('sh', ['-ec', `git init -q; git add .; ${git} commit -qm one; chown -R 4001:4002 .; chmod -R go= .`], {
      cwd: folder,
    });
    const script = `git mv src lib; ${git} commit -qm two; git log --format=%s; npm run -s hi; python3 lib/a.py
      python3 -c 'import multiprocessing, os; multiprocessing.Lock(); os.openpty()'; pwd`;
    const task = await rig.done(script, { folder });
    expect(task.stdout).to.equal(`two\none\nhi\n1\n${folder}\n`);
    expect(await rig.files.diff(task)).to.deep.equal([
      { path: 'lib/a.py', change: 'added' },
      { path: 'src/a.py', change: 'deleted' },
    ]);
  });

  it('changes files of several owners, and keep leaves each its own', async () => {
    const folder = rig.folder({ mine: 'a\n', 'theirs/file': 'b\n', 'theirs/gone': '' });
    execFileSync(
      'sh',
      ['-c', 'chown -R 4001:4001 .; chown -R 4002:4003 theirs; chmod -R go= .; chmod -R o+rX theirs'],
      { cwd: folder },
    );
    await rig.files.keep(
      await rig.done('echo 1 >> mine; echo 2 >> theirs/file; rm theirs/gone; mkdir d; touch d/new', { folder }),
    );
    const owners = execFileSync('stat', ['-c', '%u:%g', 'mine', 'theirs/file', 'd', 'd/new'], { cwd: folder });
    expect(String(owners)).to.equal('4001:4001\n4002:4003\n4001:4001\n4001:4001\n');
    expect(fs.readFileSync(join(folder, 'theirs/file'), 'utf8')).to.equal('b\n2\n');
    expect(fs.readdirSync(join(folder, 'theirs'))).to.deep.equal(['file']);
  });

  it('works on a file system without id maps, and on one mounted inside its folder', async () => {
    const folder = rig.folder();
    const inner = put(join(folder, 'inner'), {});
    execFileSync('mount', ['-t', 'ramfs', 'ramfs', inner]);
    rig.cleanups.push(() => execFileSync('umount', [inner]));
    put(inner, { file: '0\n' });
    await rig.files.keep(await rig.done('echo 1 >> file', { folder: inner }));
    await rig.files.keep(await rig.done('echo 2 >> inner/file', { folder }));
    expect(fs.readFileSync(join(inner, 'file'), 'utf8')).to.equal('0\n1\n2\n');
  });

  it('gets a copy of hundreds of files where an ignored folder cannot be shared', async () => {
    const folder = rig.folder();
    execFileSync('mount', ['-t', 'ramfs', 'ramfs', folder]);
    rig.cleanups.push(() => execFileSync('umount', [folder]));
    const names = ['deps/x', ...Array.from({ length: 200 }, (_, n) => String(n))];
    put(folder, { '.gitignore': 'deps\n', ...Object.fromEntries(names.map((name) => [name, ''])) });
    expect((await rig.done('ls | wc -l; ls deps', { folder })).stdout).to.equal('201\nx\n');
  });

  it('cannot move its mount points with a link left in /tmp before a resume', async () => {
    const outer = fs.mkdtempSync('/tmp/confine-');
    rig.cleanups.push(() => fs.rmSync(outer, { recursive: true }));
    const fields = { folder: put(join(outer, 'bin'), { mine: '' }) };
    const first = await rig.start(`mv ${outer} /tmp/aside; ln -s /usr ${outer}`, fields);
    expect((await first.end()).code).to.equal(0);
    const again = await rig.start('ls; test ! -e /usr/bin/mine', fields, first.task);
    expect(await again.end()).to.include({ code: 0, stdout: 'mine\n' });
  });

  it('leaves no mount, daemon or cgroup', async () => {
    const { task, worker, said, end } = await rig.start('setsid sleep 600 & id -u; read _', rig.workspace({ a: '' }));
    const uid = await said();
    const traces = () => ({
      cgroups: String(execFileSync('find', ['/sys/fs/cgroup', '-ignore_readdir_race', '-name', `*${task.id}`])) !== '',
      processes: String(execFileSync('ps', ['-e', '-o', 'uid='])).includes(uid),
    });
    expect(traces()).to.deep.equal({ cgroups: true, processes: true });
    expect(fs.readFileSync('/proc/self/mountinfo', 'utf8')).not.to.include(rig.root);
    worker.stdin.end('\n');
    await end();
    expect(traces()).to.deep.equal({ cgroups: false, processes: false });
  });
});
