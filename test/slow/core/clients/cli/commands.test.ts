import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Admin } from '../../../../../core/clients/admin.ts';
import { followLog } from '../../../../../core/clients/cli/follow.ts';
import { Home } from '../../../../../core/system/paths.ts';
import { children, expectFailure, printed, printedJson } from '../../../../core/clients/cli/child.ts';
import {
  boxes,
  chained,
  folders,
  HIDDEN,
  logPath,
  logText,
  ok,
  sha256,
  sharedBox,
  until,
} from '../../../../support.ts';

describe('commands', () => {
  const box = sharedBox({ env: { BOX_APPROVAL_WAIT_MS: '1' } });
  const { boxlog } = children();
  const folder = folders();

  it('each have help, and those that print data take --json', async function () {
    this.timeout(90_000);
    const names = [...(await printed(box, '--help')).matchAll(/^ {2}([a-z]+) (?:[[<]| {2})/gm)]
      .map(([, name]) => name)
      .filter((name) => name !== 'help');
    expect(names).to.include.members(['run', 'search', 'vault', 'step', 'hook']);
    const helps = await Promise.all(names.map((name) => printed(box, 'help', name)));
    for (const [at, name] of names.entries()) expect(helps[at]).to.include(`Usage: boxlog ${name}`);
    expect(names.filter((_, at) => !helps[at].includes('--json'))).to.have.members([
      'serve',
      'demo',
      'vault',
      'people',
      'homes',
      'completion',
      'claude',
      'codex',
      'attach',
      'step',
      'mcp',
      'hook',
    ]);
  });

  it('list and show tasks, their events and their quota', async () => {
    const task = await box.spawn({ title: 'Fix the tests' });
    ok(await task.post('/step', '{"text":"half way","data":9007199254740993}'));
    ok(await task.post('/report/call', { tool: 'Bash', input: 'x'.repeat(3000), key: 'k' }));
    await task.post('/step', 'x'.repeat(70_000));
    expect(await printed(box, 'tasks')).to.match(new RegExp(`${task.id} +running .* Fix the tests +half way`));
    expect(await printedJson(box, 'tasks', '--state', 'live', '--last', '1')).to.eql([await task.now()]);
    expect(await printed(box, 'show', task.id))
      .to.match(/State +running/)
      .and.match(/tool\.call +Bash/);
    expect((await printedJson(box, 'show', task.id)).events).to.have.length(4);
    expect(await printed(box, 'log', '--json')).to.equal(logText(box));
    expect(await printed(box, 'log', '--task', task.id, '--type', 'task.step')).to.match(
      /^ +\d+ .* half way {2}9007199254740993\n$/,
    );
    expect(await printed(box, 'quota')).to.match(new RegExp(`${task.id} +3\\.\\d KiB +20 MiB`));
    expect(await printed(box, 'quota', task.id))
      .to.match(/Bash +1 +3\.\d KiB/)
      .and.include('Refused: 1 too_large');
    expect((await printedJson(box, 'quota', task.id, '--set', '1.5MB')).usage.totalBytes).to.equal(1.5 * 2 ** 20);
    expect(await printedJson(box, 'cancel', task.id)).to.include({ state: 'failed', error: 'The task was cancelled.' });
    expect(await printed(box, 'undo', task.id)).to.include('is undone');
    expect(await printedJson(box, 'prune')).to.have.keys('tasks', 'bytes');
  });

  it('answer an approval by the id that they show, and no other with it', async () => {
    const task = await box.spawn();
    for (const key of ['a b', 'a%20b']) ok(await task.post('/ask', { question: 'Go?', key }));
    const id = `${task.id}.task.a%20b`;
    expect(await printed(box, 'approvals'))
      .to.include(`${id}\n`)
      .and.include('the task, in its own words');
    expect(await printedJson(box, 'approve', id, '--by', 'ada')).to.include({ state: 'approved', by: 'ada' });
    await expectFailure(box, ['deny', id], /already approved/);
    expect((await printedJson(box, 'approvals')).map(({ id }) => id)).to.eql([id]);
    expect(await printed(box, 'deny', `${task.id}.task.a%2520b`)).to.match(/State +denied/);
  });

  it('work the kill switch, the vault and the apps', async () => {
    expect(await printedJson(box, 'pause')).to.include({ paused: true });
    expect(await printed(box, 'status')).to.include('paused (boxlog resume)');
    expect(await printed(box, 'resume')).to.include('running');
    expect(await box.cli(['vault', 'set', 'CLI_KEY'], "it's #1 of\ntwo lines\r\n")).to.include({ code: 0, stderr: '' });
    expect(ok(await (await box.spawn()).post('/step', { text: "it's #1 of\ntwo lines" })).text).to.equal(HIDDEN);
    expect((await box.cli(['vault', 'set', 'PLAIN'], 'some value')).stderr).to.include('is not hidden');
    await printed(box, 'vault', 'rm', 'PLAIN');
    expect(await printedJson(box, 'vault', 'list')).to.eql([{ name: 'CLI_KEY' }]);
    expect(await printedJson(box, 'apps', 'enable', 'example')).to.include({ enabled: true });
    expect(await printed(box, 'apps')).to.match(/example +on +tools: example\.spend/);
  });

  it('say what is wrong and what to do', async () => {
    const WRONG = [
      [['show', 'tnothing000'], /no task tnothing000.*boxlog tasks/],
      [['log', '--task', 'tnothing000'], /no task/],
      [['show', ''], /id is empty/],
      [['log', '--task', ''], /is empty/],
      [['log', '--tail', 'x'], /whole number/],
      [['quota', '--set', '5MB'], /Say which task/],
      [['quota', 'a', '--set', 'lots'], /such as/],
      [['approve', 'nothing'], /boxlog approvals/],
      [['vault', 'set', 'A_KEY=value'], /standard input/],
      [['vault', 'set', 'A_KEY'], /is empty/],
      [['apps', 'enable', 'nothing'], /built-in apps are/],
      [['open'], /BOX_PORT/],
      [['tasks', '--port', 'x'], /BOX_PORT.*whole number/],
      [['serve', '--no-isolation'], /Another core/],
    ];
    await Promise.all(WRONG.map(([args, says]) => expectFailure(box, args, says)));
  });

  it('follow the log through a crash', async () => {
    const note = async (data) => ok(await box.api('POST', '/api/notes', { track: 'ops', data }));
    const all = boxlog(box, 'log', '-f', '--json');
    const tail = boxlog(box, 'log', '-f', '--json', '--tail', '0');
    // Both have connected once each has printed a line.
    await until('both to follow', async () => (await note(0)) && all.stdout && tail.stdout);
    await box.crash();
    await box.start();
    await note('last');
    await until('the last note', () => [all, tail].every(({ stdout }) => stdout.includes('"last"')));
    expect(all.stdout).to.equal(logText(box));
    expect(logText(box).endsWith(tail.stdout)).to.equal(true);
  });

  it('miss nothing in a restart that comes before their first event', async () => {
    const doomed = await box.spawn({ resume: false });
    const admin = new Admin(new Home(box.home));
    // The first connection is cut at once, and the second is made after the boot has failed the task.
    admin.stream = async (...request) => {
      admin.stream = Admin.prototype.stream;
      const stream = (await admin.stream(...request)).on('error', () => {});
      await box.restart();
      return stream;
    };
    const following = followLog(admin, { task: doomed.id, last: 0 }, AbortSignal.timeout(20_000));
    const { value } = await following.next();
    await following.return();
    expect(JSON.parse(value[0])).to.include({ state: 'failed' });
  });

  describe('with no core running', () => {
    const { make } = boxes();
    const text = chained([1, 2, 3].map((data) => ({ type: 'note', track: 'ops', data })));
    const head = `3:${sha256(text.trimEnd().split('\n')[2])}`;

    it('verify, print the head and back up', async () => {
      const idle = make();
      const copy = join(folder(), 'copy.jsonl');
      writeFileSync(logPath(idle), text);
      expect(await printed(idle, 'head')).to.equal(`${head}\n`);
      expect(await printedJson(idle, 'backup', copy)).to.include({ head });
      expect(readFileSync(copy, 'utf8')).to.equal(text);
      expect(await printed(idle, 'verify', copy, '--head', head)).to.match(/^OK: 3 lines/);
      writeFileSync(logPath(idle), text.replace('"data":1', '"data":9'));
      const { code, stdout } = await idle.cli(['verify', '--json']);
      expect([code, JSON.parse(stdout).badLine]).to.eql([1, 2]);
    });

    it('edit the vault, and say how to start a core for the rest', async () => {
      const idle = make();
      expect((await idle.cli(['vault', 'set', 'A_KEY'], 'some-value\n')).code).to.equal(0);
      expect(readFileSync(join(idle.home, 'vault.env'), 'utf8')).to.equal('A_KEY=some-value\n');
      expect(statSync(join(idle.home, 'vault.env')).mode & 0o777).to.equal(0o600);
      expect(await printed(idle, 'vault', 'list')).to.equal('A_KEY\n');
      expect(await printedJson(idle, 'stop')).to.eql({ stopped: false });
      await expectFailure(idle, ['tasks'], /No core is running.*boxlog serve/);
      await expectFailure(idle, ['serve', '--no-isolation', '--home', `/tmp/${'x'.repeat(100)}`], /\d{3} bytes.*107/);
    });
  });
});
