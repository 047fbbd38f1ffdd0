import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { BOXLOG, children, expectFailure, printed, printedJson } from '../../../../core/clients/cli/child.ts';
import { boxes, cleanups, folders, isRoot, logText, ok, readLog, sharedBox, until } from '../../../../support.ts';

describe(`boxlog run, ${isRoot ? 'with' : 'without'} isolation`, () => {
  const box = sharedBox({ isolated: isRoot, vault: { A_KEY: 'a-secret-value' } });
  const { boxlog, start } = children();
  const folder = folders();
  const sh = (script, ...flags) => ['run', ...flags, '--', 'sh', '-c', script];
  const latest = async () => ok(await box.api('GET', '/api/tasks?last=1'))[0];

  it('relays output, errors and the exit code', async () => {
    const { code, stdout, stderr } = await box.cli(
      sh('boxlog step hello; echo out; echo broken >&2; exit 7', ...(isRoot ? [] : ['--no-isolation'])),
    );
    expect([code, stdout]).to.eql([7, 'out\n']);
    expect(stderr).to.match(/^broken\nboxlog: Task t\w+ failed: broken\n$/);
    expect(await latest()).to.include({
      state: 'failed',
      error: 'broken',
      step: 'hello',
      resume: false,
      source: 'cli',
    });
  });

  it('relays megabytes of input and output unchanged', async () => {
    const input = randomBytes(3e6).toString('latin1');
    const { code, stdout } = await box.cli(['run', '--', 'cat'], input);
    expect([code, stdout === input]).to.eql([0, true]);
  });

  it('ends with the worker, though its input is open or unread', async () => {
    expect((await boxlog(box, 'run', '--', 'true').ended).code).to.equal(0);
    expect((await box.cli(['run', '--', 'true'], 'x'.repeat(5e6))).code).to.equal(0);
  });

  it('fails as a shell would when the reader of its output leaves', async () => {
    const run = boxlog(box, ...sh('while :; do echo more; sleep 0.01; done'));
    await until('output', () => run.stdout);
    run.child.stdout.destroy();
    expect((await run.ended).code).to.equal(141);
    expect((await latest()).error).to.match(/reader of its output has gone/);
  });

  it('fails an external command that a real-time signal kills', async () => {
    expect(await box.cli(sh('kill -34 $$', '--external'))).to.include({ code: 162 });
    expect(await latest()).to.include({ state: 'failed', error: 'The worker was killed by SIGRTMIN.' });
  });

  it('takes the start of an id, last, and durations', async () => {
    const id = (await printed(box, ...sh('true', '--detach', '--timeout', '1.5h', '--budget-cents', '7'))).trim();
    for (const short of ['last', id.slice(0, 8)]) {
      expect((await printedJson(box, 'show', short)).task).to.include({
        id,
        timeoutSeconds: 5400,
        modelBudgetCents: 7,
      });
    }
    await expectFailure(box, ['cancel', 't'], /More than one task starts with t/);
    await expectFailure(box, ['log', '--task', 'nope'], /no task nope/);
  });

  it('exits as a shell would for a missing program or a signal', async () => {
    expect(await box.cli(['run', '--', 'no-such-program'])).to.include({ code: 127 });
    expect((await latest()).error).to.match(/not found/);
    expect(await box.cli(sh('kill -9 $$'))).to.include({ code: 137 });
  });

  it("runs a script from the caller's own folder", async () => {
    const script = join(folder(), 'my agent.sh');
    writeFileSync(script, '#!/bin/sh\necho "$1"\n', { mode: 0o755 });
    expect(await printed(box, 'run', '--', script, '--json')).to.equal('--json\n');
  });

  it('has a flag for each field of the spec, and with --json ends on a line with the task', async () => {
    const flags =
      '--json --title t --prompt p --source s --env A=b=c --tool x,y --budget-cents 2.5 --timeout 60 --resume --quota 1MB --step-limit 2KB';
    const [output, json] = (await printed(box, ...sh('printf $A', ...flags.split(' ')))).split('\n');
    expect(output).to.equal('b=c');
    expect(JSON.parse(json)).to.deep.include({
      ...{ title: 't', prompt: 'p', source: 's', env: { A: 'b=c' }, tools: ['x', 'y'], budgetCents: 2.5 },
      ...{ timeoutSeconds: 60, resume: true, quota: { totalBytes: 2 ** 20, stepBytes: 2048 }, state: 'done' },
    });
  });

  it("refuses a secret in the command, and flags that may be the program's", async () => {
    const before = logText(box);
    await expectFailure(box, ['run', '--', 'echo', 'a-secret-value'], /"command" holds a vault secret/);
    await expectFailure(box, ['run', 'echo', '--json'], /then -- and the command/);
    await expectFailure(box, ['run', 'sh', '-c', 'true'], /then -- and the command/);
    await expectFailure(box, ['run', '--external', '--host', 'a', '--', 'true'], /cannot be used with/);
    expect(logText(box)).to.equal(before);
  });

  for (const flags of [[], ['--external']]) {
    it(`ends the task at Ctrl-C ${flags}`.trim(), async () => {
      const run = boxlog(box, ...sh('echo up; exec sleep 600', ...flags));
      await until('the worker', () => run.stdout);
      run.child.kill('SIGINT');
      expect((await run.ended).code).to.equal(130);
      expect(await latest()).to.include({ state: 'failed', error: 'The task was interrupted by Ctrl-C.' });
    });
  }

  it('leaves no task running if it is killed', async () => {
    const run = boxlog(box, ...sh('echo up; exec sleep 600'));
    await until('the worker', () => run.stdout);
    run.child.kill('SIGKILL');
    await until('the end', async () => (await latest()).state === 'failed');
  });

  it('says when the task waits for a person, and fails if it is cancelled', async () => {
    const run = boxlog(box, 'run', '--prompt', 'ask Go?', '--', 'boxlog', 'fake');
    await until('the notice', () => run.stderr.includes('boxlog approvals'));
    await printed(box, 'cancel', (await latest()).id);
    const { code, stderr } = await run.ended;
    expect(code).not.to.equal(0);
    expect(stderr).to.include('cancelled');
  });

  it('prints the id and returns with --detach', async () => {
    const id = await printed(box, 'run', '--detach', '--', 'sleep', '600');
    const task = await latest();
    expect([id, task.state]).to.eql([`${task.id}\n`, 'running']);
  });

  it('runs the command as the caller with --external', async () => {
    const { code, stdout } = await box.cli(
      sh('cat; id -u; test -S "$BOX_SOCKET" && echo $BOX_TASK; exit 3', '--external'),
      'in\n',
    );
    const task = await latest();
    expect([code, stdout]).to.eql([3, `in\n${process.getuid()}\n${task.id}\n`]);
    expect(task).to.include({ worker: 'external', state: 'failed' });
  });

  it('starts no external command while the box is paused', async () => {
    ok(await box.api('POST', '/api/pause'));
    const run = boxlog(box, ...sh('echo up', '--external'));
    await until('the notice', () => run.stderr.includes('is paused'));
    await printed(box, 'tasks');
    const early = run.stdout;
    ok(await box.api('POST', '/api/resume'));
    expect(await run.ended).to.include({ code: 0, stdout: 'up\n' });
    expect(early).to.equal('');
  });

  it('works on a folder through diff, keep and undo', async () => {
    const file = join(folder(), 'new.txt');
    const { id } = JSON.parse(await printed(box, ...sh('echo hi > new.txt', '--json', '--folder', join(file, '..'))));
    expect(await printed(box, 'diff', id)).to.include('+hi\n');
    expect(await printedJson(box, 'diff', id)).to.eql([{ path: 'new.txt', change: 'added' }]);
    expect(existsSync(file)).to.equal(false);
    expect(await printed(box, 'keep', id)).to.match(/added +new\.txt/);
    expect(existsSync(file)).to.equal(true);
    expect(await printedJson(box, 'undo', id)).to.include({ state: 'undone', keep: 'reverted' });
    expect(existsSync(file)).to.equal(false);
  });

  it('names the way past a rebuilt file that git ignores, in a keep and in an undo', async () => {
    const top = folder();
    const [source, app] = [join(top, 'source'), join(top, 'app')];
    writeFileSync(join(top, '.gitignore'), 'app\n');
    await printed(box, ...sh('echo new | tee source > app', '--folder', top));
    writeFileSync(app, 'mine');
    expect((await box.cli(['keep', 'last'])).stderr).to.match(/boxlog keep \w+ --no-ignored\n$/);
    writeFileSync(app, 'new\n');
    writeFileSync(source, 'mine');
    expect((await box.cli(['keep', 'last'])).stderr).to.match(/boxlog keep \w+ --merge\n$/);
    for (const path of [source, app]) rmSync(path);
    await printed(box, 'keep', 'last');
    writeFileSync(app, 'rebuilt');
    expect((await box.cli(['undo', 'last'])).stderr).to.match(/boxlog undo \w+ --leave-ignored\n$/);
    expect(await printed(box, 'undo', 'last', '--leave-ignored')).to.include('but for ignored files');
    expect([existsSync(source), readFileSync(app, 'utf8')]).to.eql([false, 'rebuilt']);
    expect(await printed(box, 'undo', 'last')).to.include('but for ignored files');

    await printed(box, ...sh('echo other > app', '--folder', top));
    await printed(box, 'keep', 'last');
    rmSync(app);
    const [, saved] = /are in (\S+), which/.exec(await printed(box, 'undo', 'last', '--leave-ignored'));
    expect(readFileSync(join(saved, 'old/app'), 'utf8')).to.equal('rebuilt');
  });

  it('says what a follow-up does not see, and what an undo leaves', async () => {
    const { id } = JSON.parse(await printed(box, ...sh('true', '--json', '--folder', folder(), '--task-home', 'mine')));
    const { stderr } = await box.cli(sh('true', '--continue', id));
    expect(stderr).to.include(`from the files of task ${id}, so it does not see your later edits`);
    expect(await printed(box, 'undo', 'last')).to.include('To empty that: boxlog homes rm mine');
  });

  it("hides a value of the folder's .env in the task's paths and hosts, and goes on using the real ones", async () => {
    const name = 'also-a-cache-key';
    const [top, mount] = [join(folder(), name), join(folder(), name)];
    for (const path of [top, mount]) mkdirSync(path);
    writeFileSync(join(top, '.env'), `CACHE_KEY=${name}\n`);
    writeFileSync(join(top, `${name}.txt`), 'unseen');
    writeFileSync(join(top, 'gather'), `#!/bin/sh\ncat *.txt ${mount}/far >> "$1"; true`, { mode: 0o755 });
    writeFileSync(join(mount, 'far'), 'far');
    const flags = ['--folder', top, '--mount', mount, '--hide', `${name}.txt`, '--host', `${name}.example`];
    await printed(box, 'run', ...flags, '--', join(top, 'gather'), 'out');
    await box.restart();
    await printed(box, 'run', '--continue', 'last', '--hide', `${name}.txt`, '--', join(top, 'gather'), 'out');
    await printed(box, 'keep', 'last', join(top, 'out'));
    expect(readFileSync(join(top, 'out'), 'utf8')).to.equal('farfar');
    const { id, ...shown } = await latest();
    expect(shown).to.deep.include({ hosts: ['[a credential].example'], folder: top.replace(name, '[a credential]') });
    expect(ok(await box.api('GET', `/api/tasks/${id}/places`))).to.deep.include({
      folder: top,
      mounts: [mount],
      hosts: [`${name}.example`],
    });
    const inner = join(top, 'inner');
    mkdirSync(inner);
    const fromInner = await start(box.home, [process.execPath, BOXLOG, 'diff', 'last', '--names', '../out'], {
      cwd: inner,
    }).ended;
    expect(fromInner.stdout).to.match(/added +out/);
    await printed(box, 'undo', 'last');
    expect(existsSync(join(top, 'out'))).to.equal(false);
    const { stderr } = await box.cli(['run', '--folder', top, '--', 'cat', join(mount, 'far')]);
    expect(stderr.match(/--mount \S+/g)).to.eql(isRoot ? [`--mount ${mount}/far`] : null);
    expect(logText(box)).not.to.include(name);
  });

  it('says at the end what the record may not hide', async () => {
    const top = folder();
    writeFileSync(join(top, '.env'), '# filler\n'.repeat(200_000));
    const { stderr } = await box.cli(sh('true', '--folder', top));
    const [note] = ok(await box.api('GET', `/api/log?type=note&task=${(await latest()).id}`));
    expect(note.data).to.eql({ envMissed: true });
    expect(stderr).to.include(note.text);
  });

  describe('with no core running', () => {
    const defer = cleanups();
    const { make } = boxes(after);

    it('starts one core for runs that begin at once, which stop then ends', async () => {
      const idle = make();
      defer(() => idle.cli(['stop']));
      const runs = await Promise.all([1, 2, 3].map((n) => idle.cli(['--no-isolation', ...sh(`echo ${n}`)])));
      expect(
        runs.map(({ stdout }) => stdout),
        runs.map(({ stderr }) => stderr).join(),
      ).to.eql(['1\n', '2\n', '3\n']);
      expect(runs.filter(({ stderr }) => stderr.includes('Started a core'))).to.have.length(1);
      expect((await idle.cli(sh('true'))).stderr).to.include('not confined');
      expect(await printed(idle, 'stop')).to.equal('The core has stopped.\n');
      expect(readLog(idle).filter(({ state }) => state === 'done')).to.have.length(4);
    });

    it('says why a core could not start', async () => {
      const idle = make();
      writeFileSync(join(idle.home, 'vault.env'), 'oops', { mode: 0o600 });
      await expectFailure(idle, ['--no-isolation', ...sh('true')], /could not start.*line 1/);
    });
  });
});
