import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { ifPresent } from '../../../../../../core/system/files.ts';
import { lastTask, terminals } from '../../../../../core/clients/cli/terminal/rig.ts';
import { boxes, HIDDEN, isRoot, ok, sharedBox, until } from '../../../../../support.ts';

const SECRET = 'made-up-value-Zq81xK2mPw';
const SHELL = `env 'PS1=in> ' bash --norc --noprofile`;
/** A program that leaves the other screen, the mouse and raw mode on. */
const MESSY = String.raw`sh -c 'stty raw; printf "\033[?1049h\033[?1002h\033[?25l\033[>1uup"; read x'`;
const restoring = (command) =>
  `before=$(stty -g); ${command}; echo "code $?"; until [ "$(stty -g)" = "$before" ]; do sleep 0.02; done; echo restored`;

describe("a task's terminal", () => {
  const box = sharedBox(() => ({ isolated: isRoot, vault: { SOME_KEY: SECRET } }));
  const { start } = boxes();
  const open = terminals();
  const outputOf = async ({ id }) => ok(await box.api('GET', `/api/tasks/${id}/output`)).output;

  for (const isolated of isRoot ? [true, false] : [false]) {
    it(`passes on keys, Ctrl-C, job control and its size, ${isolated ? 'confined' : 'unconfined'}`, async () => {
      const used = isolated === isRoot ? box : await start();
      const terminal = await open(used, restoring(`boxlog run -- ${SHELL}`));
      const run = async (keys, shown) => {
        terminal.type(keys);
        await terminal.shows(shown);
      };
      await terminal.shows('in>');
      await run('stty size\r', '30 100');
      terminal.resize(61, 17);
      await run('until [ "$(stty size)" = "17 61" ]; do :; done; echo re$((1))sized\r', 're1sized');
      await run('sh -c "echo cat$((1+1)); exec cat"\r', 'cat2');
      await run('\x1a', 'Stopped');
      await run('fg\r', 'fg sh -c');
      await run('typed\r', 'typed typed');
      await run('\x03', 'in>');
      await run('echo status $?; exit 7\r', 'status 130');
      await terminal.shows('code 7 restored');
      expect(await lastTask(used)).to.include({ terminal: true, state: 'failed' });
    });
  }

  it("has its shell's jobs paused and cancelled with it, also unconfined", async () => {
    const used = isRoot ? await start() : box;
    const script = 'set -m; sleep 60 & a=$!; sleep 60 & kill -STOP $!; echo $a $!; read x';
    const { id } = ok(
      await used.api('POST', '/api/tasks', { title: 't', terminal: true, command: ['bash', '-c', script] }),
    );
    const printed = async () => ok(await used.api('GET', `/api/tasks/${id}/output`)).output.match(/^(\d+) (\d+)$/m);
    const [, ...jobs] = await until('the jobs', printed);
    const stateOf = (pid) => ifPresent(() => readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ')[2]) ?? 'Z';
    const reach = (states) => until(`the states ${states}`, () => jobs.map(stateOf).join('') === states);
    await reach('ST');
    await used.cli(['pause']);
    await reach('TT');
    await used.cli(['resume']);
    await reach('ST');
    ok(await used.api('POST', `/api/tasks/${id}/finish`, { ok: false }));
    await reach('ZZ');
  });

  it('has a long tail stored without its secrets, and shown to whoever joins', async () => {
    const script = `yes "$(printf '\\033[1mx')" | head -n 9999; printf '%s\\033[m%s\\n' ${SECRET.slice(0, 9)} ${SECRET.slice(9)}; read x; exit 4`;
    const { id } = ok(
      await box.api('POST', '/api/tasks', { title: 't', terminal: true, command: ['sh', '-c', script] }),
    );
    await until('its output', async () => (await outputOf({ id })).endsWith(`x\n${HIDDEN}\n`));
    const terminal = await open(box, `boxlog attach ${id}`);
    await terminal.shows(`x ${HIDDEN}`);
    terminal.type('last words\r');
    expect(await terminal.ended).to.equal(4);
    expect((await lastTask(box)).error).to.equal('The worker exited with code 4, after showing: last words');
    expect(await outputOf({ id })).to.equal(`${'x\n'.repeat(9999)}${HIDDEN}\nlast words\n`);
  });

  it('is there only with two terminals, unless a flag says otherwise', async () => {
    const probe = `-- sh -c '[ -t 0 ] && echo "has one" || echo "has none"; cat'`;
    const terminal = await open(box, `boxlog run ${probe} < /dev/null; printf piped | boxlog run --tty ${probe} | cat`);
    await terminal.shows('has none');
    await terminal.shows('has one');
    expect(await terminal.ended).to.equal(0);
    expect(await outputOf(await lastTask(box))).to.match(/piped[\s\S]*piped/);
  });

  for (const [how, end] of Object.entries({
    'the task ends': (terminal) => terminal.type('\n'),
    'the task is cancelled': async () =>
      ok(await box.api('POST', `/api/tasks/${(await lastTask(box)).id}/finish`, { ok: false })),
    'the command gets SIGTERM': ({ pid }) => process.kill(childOf(pid), 'SIGTERM'),
    'the command is killed': ({ pid }) => process.kill(childOf(pid), 'SIGKILL'),
    'the core dies': () => box.crash().then(() => box.start()),
  })) {
    it(`leaves the caller's as it was when ${how}`, async () => {
      const terminal = await open(box, restoring(`boxlog run -- ${MESSY}`));
      await terminal.shows('up');
      await end(terminal);
      await terminal.shows('restored');
      const after = terminal.output.slice(terminal.output.indexOf('up'));
      for (const undo of ['[?1002l', '[?25h', '[<99u']) expect(after).to.include(`\x1b${undo}`);
      expect(after).to.match(/\[\?104[79]l/);
    });
  }

  it('stores what it showed as plain text, with a secret hidden however it was drawn', async () => {
    const terminal = await open(box, `boxlog run -- sh -c 'read a b; printf "%s\\033[1m\\n  │ %s\\n" $a $b'`);
    await until('the task', async () => (await lastTask(box)).state === 'running');
    terminal.type(`${SECRET.slice(0, 9)} ${SECRET.slice(9)}\r`);
    await terminal.ended;
    expect((await outputOf(await lastTask(box))).trim().split('\n').slice(-2)).to.deep.equal([HIDDEN, HIDDEN]);
  });

  it('can be left and joined again, by two at once, and each joining is on record', async () => {
    const first = await open(box, restoring(`boxlog run -- ${SHELL}`));
    await first.shows('in>');
    first.type('x=kept; printf "\\033[?1002h"; echo set$((1))\r');
    await first.shows('set1');
    first.type('\x1dd');
    await first.shows('boxlog attach');
    await first.shows('code 0 restored');
    const { id, state } = await lastTask(box);
    expect(state).to.equal('running');

    const [second, third] = await Promise.all([1, 2].map(() => open(box, restoring(`boxlog attach ${id}`))));
    for (const terminal of [second, third]) await terminal.shows('set1');
    await until('the modes', () => second.output.includes('\x1b[?1002h'));
    second.type('echo it is $x\r');
    await third.shows('it is kept');
    process.kill(childOf(second.pid), 'SIGKILL');
    third.type('exit 3\r');
    await third.shows('code 3 restored');
    const notes = (await box.events({ task: id, type: 'note' })).filter(({ track }) => track === 'terminal');
    expect(notes.map(({ who }) => Object.keys(who))).to.deep.equal([['by'], ['by']]);
  });

  it('does not hold up the core, or detaching, when the task reads no keys', async () => {
    const terminal = await open(box, `boxlog run -- sh -c 'stty raw -echo; echo deaf; sleep 60'; echo "code $?"`);
    await terminal.shows('deaf');
    terminal.type(`${'x'.repeat(150_000)}\x1dd`);
    await terminal.shows('code 0');
    ok(await box.api('POST', `/api/tasks/${(await lastTask(box)).id}/finish`, { ok: false }));
  });

  it('shows the output of a task with pipes, and Ctrl-C then only leaves it', async () => {
    const task = await box.spawn({ command: ['sh', '-c', 'echo earlier; while sleep 0.05; do echo on; done'] });
    await until('its output', () => outputOf(task));
    const terminal = await open(box, `trap : INT; boxlog attach ${task.id}; echo left`);
    await terminal.shows('earlier');
    await terminal.shows('on on');
    terminal.type('\x03');
    await terminal.shows('left');
    expect((await lastTask(box)).state).to.equal('running');
    await task.finish();
  });
});

/** The `boxlog` that a test's own shell has started. */
function childOf(shell) {
  return Number.parseInt(readFileSync(`/proc/${shell}/task/${shell}/children`, 'utf8'), 10);
}
