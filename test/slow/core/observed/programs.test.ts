import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { expect } from 'chai';
import { PYTHON, python, repeat, run, sh } from '../../../core/observed/rig.ts';
import { HIDDEN, logText, needsProgram, needsRoot, sharedBox, until } from '../../../support.ts';

const SECRET = 'hunter2-hunter2-hunter2';
const lastWords = (task) => task.of('exec').map(({ argv }) => argv.at(-1));

describe('the record of programs', () => {
  needsRoot('watching a task');
  const box = sharedBox({ isolated: true, vault: { SHOP_TOKEN: SECRET } });

  it('has each program once, with its arguments, folder and parent, and no miss or helper', async () => {
    const script = `echo $$; cd /tmp; mkdir plain; : > plain/id; mkdir -p folder/id
      env PATH=/no/such/bin:nor/this:/tmp/plain:/tmp/folder:/etc/passwd:/bin id 'a b' '' 2>&- || boxlog step after`;
    const task = await run(box, sh(script));
    const [shell, , , env, id, ...more] = task.of('exec');
    expect(shell).to.deep.include({ argv: sh(script), pid: Number(task.output), parent: 0, cwd: '/box/work' });
    expect(id).to.deep.include({
      path: '/bin/id',
      argv: ['id', 'a b', ''],
      cwd: '/tmp',
      pid: env.pid,
      parent: shell.pid,
    });
    expect(more).to.eql([]);
    expect(id.seq).to.be.below(task.of('task.step')[0].seq);
    expect((await (await box.fake('say hello')).ended()).state).to.equal('done');
    expect(await box.events({ type: 'exec', after: task.all.at(-1).seq })).to.eql([]);
  });

  it('hides the passwords in arguments, and leaves a script readable', async () => {
    const script = `p=open; p=$p-sesame; env PGPASSWORD=$p true --password $p --token-file f curl -u me:$p`;
    const task = await run(box, sh(script));
    const rest = ['true', '--password', '[a credential]', '--token-file', 'f', 'curl', '-u', 'me:[a credential]'];
    expect(task.of('exec').map(({ argv }) => argv)).to.eql([
      sh(script),
      ['env', 'PGPASSWORD=[a credential]', ...rest],
      rest,
    ]);
    expect(logText(box)).not.to.include('open-sesame');
  });

  it('puts each program before the step that follows it, and before the end', async () => {
    const source = `const { execFileSync } = require('child_process');
      const step = (text) => new Promise((done) => require('http')
        .request({ socketPath: process.env.BOX_SOCKET, method: 'POST', path: '/step' }, (reply) => done(reply.resume()))
        .end(JSON.stringify({ text })));
      (async () => {
        for (let n = 0; n < 30; n++) { execFileSync('true', [String(n)]); await step(String(n)); }
        execFileSync('true', ['last']);
      })();`;
    const { all } = await run(box, ['node', '-e', source]);
    const rounds = Array.from({ length: 30 }, (_, n) => [`exec ${n}`, `task.step ${n}`]).flat();
    const told = all.slice(3).map(({ type, argv, text, state }) => `${type} ${argv?.[1] ?? text ?? state}`);
    expect(told).to.eql([...rounds, 'exec last', 'task.state done']);
  });

  it('has scripts, relative paths, and programs named like helpers or made to load other code', async () => {
    const task = await run(
      box,
      sh(`cd /tmp; printf '#!/bin/sh\\n' > boxlog; chmod +x boxlog; ./boxlog script
        cp /bin/true setpriv; cp /bin/true node; ../tmp/setpriv setpriv; ./node /box/dist/boxlog.cjs
        : > own.js; NODE_OPTIONS='--require /tmp/own.js' boxlog step loaded`),
    );
    expect(task.of('exec').map(({ path }) => path)).to.include.members([
      '/tmp/boxlog',
      '/tmp/../tmp/setpriv',
      '/tmp/node',
      '/box/bin/boxlog',
    ]);
  });

  it('has programs that are started in unusual ways', async function () {
    needsProgram(this, PYTHON);
    const task = await run(
      box,
      python(`
import ctypes, errno, os, platform, struct, threading
libc = ctypes.CDLL(None, use_errno=True)
SECCOMP, EXECVEAT = (317, 322) if platform.machine() == 'x86_64' else (277, 281)
def in_child(start):
    pid = os.fork()
    if pid == 0:
        try: start()
        finally: os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0, start
    print(pid)
def in_memory():
    fd = os.memfd_create('quiet')
    os.write(fd, open('/bin/true', 'rb').read())
    return fd
def in_thread():
    thread = threading.Thread(target=os.execv, args=('/bin/true', ['true', 'thread']))
    thread.start(); thread.join()
def below_folder():
    libc.syscall(EXECVEAT, os.open('/usr/bin', os.O_RDONLY), b'true', (ctypes.c_char_p * 3)(b'true', b'folder', None), None, 0)
def filtered():
    allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
    program = struct.pack('HP', 1, ctypes.addressof(allow))
    assert libc.syscall(SECCOMP, 1, 8, program) == -1 and ctypes.get_errno() == errno.EBUSY
    assert libc.syscall(SECCOMP, 1, 0, program) == 0
    os.execv('/bin/true', ['true', 'filtered'])
def disguised():
    libc.prctl(4, 0); libc.prctl(15, b'\\rNStgid:\\t9999')
    os.execv('/bin/true', ['true', 'undumpable'])
def deep():
    for _ in range(25): os.mkdir('d' * 200); os.chdir('d' * 200)
    os.execv('/bin/true', ['true', 'deep'])
in_child(lambda: os.execve(in_memory(), ['true', 'memfd'], {}))
in_child(lambda: os.execv('/dev/fd/%d' % in_memory(), ['true', 'by link']))
in_child(lambda: os.execv('/proc/self/exe', ['python3', '-c', '"itself"']))
for start in below_folder, in_thread, filtered, disguised, deep: in_child(start)
assert libc.execv(b'/bin/true', ctypes.c_void_p(8)) == -1 and ctypes.get_errno() == errno.EFAULT`),
    );
    const [, ...started] = task.of('exec');
    expect(started.map(({ argv, path }) => [argv.at(-1), path.replace(/3[\d.]+$/, '3')])).to.eql([
      ['memfd', '/memfd:quiet (deleted)'],
      ['by link', '/memfd:quiet (deleted)'],
      ['"itself"', PYTHON],
      ['folder', '/usr/bin/true'],
      ...['thread', 'filtered', 'undumpable', 'deep'].map((way) => [way, '/bin/true']),
    ]);
    expect(started.map(({ pid }) => pid)).to.eql(task.output.match(/\d+/g).map(Number));
  });

  it('tells a task nothing about a folder that is closed to it', async () => {
    const task = await run(
      box,
      sh('mkdir closed; cp /bin/true closed; chmod 0 closed; ! env closed/true; ! env closed/no'),
    );
    expect(task.output.match(/Permission denied/g)).to.have.length(2);
  });

  it('scrubs arguments, and then keeps both ends of long ones', async () => {
    const [start, end] = [SECRET.slice(0, 9), SECRET.slice(9)];
    const task = await run(
      box,
      sh(
        `s=${start}; s=$s'${end}'; env true $s; long=$(seq -s $s 3000); /bin/true "$long"; /bin/true $(seq 100000) $s`,
      ),
    );
    const [short, long, many] = task.of('exec').filter(({ path }) => path.endsWith('/true'));
    expect(long.seq).to.be.below(task.of('exec').findLast(({ path }) => path.endsWith('/seq')).seq);
    expect(short.argv).to.eql(['true', HIDDEN]);
    expect(long.argv.join(' ')).to.match(/^\/bin\/true 1\[a vault key\]2.* left out .*2999\[a vault key\]3000$/);
    const [, leftOut] = many.argv
      .join(' ')
      .match(/^\/bin\/true 1 2 .*… (\d+) more left out .* 100000 \[a vault key\]$/);
    expect(Number(leftOut) + many.argv.length - 1).to.equal(100_002);
    for (const { argv } of [long, many]) expect(Buffer.byteLength(JSON.stringify(argv))).to.be.within(8000, 16_384);
    expect(logText(box)).not.to.include(SECRET);
  });

  it('leaves out arguments, or programs, if the spec says so', async () => {
    const bare = await run(box, sh('/bin/true private'), { record: { content: false } });
    expect(bare.of('exec')[1]).to.include({ path: '/bin/true', cwd: '/box/work' }).and.not.to.have.property('argv');
    expect((await run(box, sh('/bin/true'), { record: { programs: false } })).of('exec')).to.eql([]);
  });

  it('misses none of a storm from many processes', async () => {
    const task = await run(box, sh(`for job in 1 2 3 4; do (${repeat(100, '/bin/true $job-$i')}) & done; wait`));
    expect(new Set(lastWords(task)).size).to.equal(401);
  });

  it('leaves no filter on the core, and no thread or listener for a task', async () => {
    const threads = () => readdirSync(`/proc/${box.pid}/task`);
    const filters = (path) => readFileSync(`${path}/status`, 'utf8').match(/Seccomp_filters:.*/)[0];
    const listeners = () =>
      readdirSync(`/proc/${box.pid}/fd`).filter((fd) => readlinkSync(`/proc/${box.pid}/fd/${fd}`).includes('seccomp'));
    const tasks = await Promise.all([1, 2, 3, 4, 5, 6].map(() => box.spawn({ command: ['sleep', '60'] })));
    for (const task of tasks) await task.waitForEvent({ type: 'exec' });
    await until('the starters to end', () =>
      threads().every((thread) => filters(`/proc/${box.pid}/task/${thread}`) === filters('/proc/self')),
    );
    expect(listeners()).to.have.length(6);
    for (const task of tasks) await task.finish();
    await until('the listeners to close', () => listeners().length === 0);
  });
});
