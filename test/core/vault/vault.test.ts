import { appendFileSync, chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Vault } from '../../../core/vault/vault.ts';
import { Scrubber } from '../../../shared/scrub/scrubber.ts';
import {
  boxes,
  expectRefusal,
  folders,
  HIDDEN,
  logText,
  ok,
  readLog,
  sha256,
  sharedBox,
  until,
} from '../../support.ts';

const KEY = 'sk-test-91c4e7a2b6';

describe('what a broker is told of the secrets', () => {
  const folder = folders();

  it('lacks the tokens, even one that is in the vault too, and still hides them', () => {
    const [path, token] = [join(folder(), 'vault.env'), sha256('token')];
    writeFileSync(path, `BOX_TOKEN="Bearer ${token}"\n`, { mode: 0o600 });
    const vault = new Vault(path, `${path}.traces`);
    vault.hideTokens([token]);
    const sent = JSON.stringify(vault.scrubber.secrets);
    expect(new Scrubber([token]).holdsSecret(sent)).to.equal(false);
    expect(new Scrubber(JSON.parse(sent)).scrub(token)).to.equal(HIDDEN);
  });
});

describe('the vault', () => {
  const vault = { API_KEY: KEY, SITE: 'example.atlassian.net', PIN_KEY: '1234567' };
  const box = sharedBox({ vault, apps: ['example'], env: { CORE_ONLY: 'the core has this' } });
  const put = (name, value) => box.api('PUT', `/api/vault/${name}`, { value });
  const logged = async (task, text) => ok(await task.post('/step', { text })).text;

  it("hides secrets and the box's tokens, and leaves other values", async () => {
    const tokens = ['admin', 'metrics'].map((name) => readFileSync(join(box.home, `${name}.token`), 'utf8').trim());
    const text = await logged(await box.spawn(), [...tokens, ...Object.values(vault)].join(' '));
    expect(text).to.equal(`${HIDDEN} ${HIDDEN} ${HIDDEN} example.atlassian.net 1234567`);
  });

  it('hides a secret in every event and answer, whoever wrote it', async () => {
    const task = await box.spawn({ title: KEY, prompt: KEY, source: KEY });
    const replies = [
      await task.post('/step', `{"text":"\\u0073${KEY.slice(1)}","data":[{"${KEY}":["${KEY}"]}]}`),
      await task.post('/steps', [{ text: KEY, data: { summary: true } }]),
      await task.post('/cost', { cents: 1, what: KEY, model: KEY }),
      await task.post('/report/call', { tool: KEY, input: KEY, key: 'k' }),
      await task.post('/report/result', { key: 'k', ok: false, output: KEY, error: KEY }),
      await task.get('/task'),
      await box.api('POST', '/api/notes', { track: KEY, data: KEY, text: KEY }),
      await box.api('POST', `/api/tasks/${task.id}/finish`, { ok: false, summary: KEY, error: 'x'.repeat(290) + KEY }),
    ];
    replies.forEach(ok);
    replies.push(
      await box.api('GET', `/api/tasks/${KEY}`),
      await box.api('POST', '/api/tasks', { title: 'a', [KEY]: 1 }),
    );
    replies.push(await box.api('GET', '/metrics'));
    expect(replies.map(({ text }) => text).join() + logText(box)).not.to.include(KEY.slice(0, 8));
  });

  it('clips a report only after it has scrubbed it', async () => {
    const task = await box.spawn();
    const long = KEY.repeat(20);
    const { input } = ok(await task.post('/report/call', { tool: 't', input: long, key: 'k', clipBytes: 10 }));
    expect(input).to.include({ truncated: true, start: '"[a vault ', bytes: HIDDEN.length * 20 + 2 });
    const { error } = ok(await task.post('/report/result', { key: 'k', ok: false, error: long, clipBytes: 10 }));
    expect(error).to.match(/^\[a vault k …/);
  });

  it('refuses a secret where it could not be hidden', async () => {
    const create = (spec) => box.api('POST', '/api/tasks', { title: 'a', command: ['true'], ...spec });
    expectRefusal(await create({ command: ['echo', `--key=${KEY}`] }), 400, /"command"/);
    expectRefusal(await create({ env: { A: btoa(KEY) } }), 400, /"env"/);
    expectRefusal(await create({ env: { my_token: 'a' } }), 400, /my_token/);
    expectRefusal(await (await box.spawn()).post('/step', { text: 'a', key: KEY }), 400, /"key"/);
  });

  it("gives a worker or broker no secret, and none of the core's environment", async () => {
    const worker = await box.spawn({ command: ['env'] });
    await worker.waitForState('done');
    const { output } = ok(await box.api('GET', `/api/tasks/${worker.id}/output`));
    expect(output).to.include(`BOX_TASK=${worker.id}`).and.not.include('CORE_ONLY').and.not.include(HIDDEN);
    const { brokerPid } = await (await box.spawn()).now();
    for (const file of ['cmdline', 'environ'])
      expect(readFileSync(`/proc/${brokerPid}/${file}`, 'utf8')).not.to.include(KEY);
  });

  it('keeps no secret that a worker printed', async () => {
    const task = await box.spawn({
      command: ['sh', '-c', `printf ${KEY.slice(0, 5)} >&2; echo ${KEY.slice(5)} >&2; exit 1`],
    });
    expect((await task.ended()).error).to.equal(HIDDEN);
    for (const file of readdirSync(join(box.home, 'tasks', task.id), { recursive: true, withFileTypes: true })) {
      if (file.isFile()) expect(readFileSync(join(file.parentPath, file.name), 'utf8')).not.to.include(KEY);
    }
  });

  it('notes names only, and goes on hiding what was replaced or removed', async () => {
    const task = await box.spawn();
    await logged(task, 'early first-value');
    const after = readLog(box).length;
    expect(ok(await put('NEW_TOKEN', 'first-value'))).to.eql({ name: 'NEW_TOKEN' });
    ok(await put('NEW_TOKEN', 'second-value'));
    expect(ok(await box.api('GET', '/api/vault'))).to.deep.include({ name: 'NEW_TOKEN' });
    ok(await box.api('DELETE', '/api/vault/NEW_TOKEN'));
    const notes = (await box.events({ after })).map(({ track, data }) => [track, data]);
    expect(notes).to.eql(
      [{ set: 'NEW_TOKEN' }, { set: 'NEW_TOKEN' }, { removed: 'NEW_TOKEN' }].map((data) => ['vault', data]),
    );
    expect(await logged(task, 'first-value second-value')).to.equal(`${HIDDEN} ${HIDDEN}`);
    expect((await task.get('/task')).text).not.to.include('first-value');
  });

  it('refuses a bad name or value', async () => {
    for (const name of ['1A', 'A%20B', 'A%0AB=1']) expectRefusal(await put(name, 'value'), 400, /name/);
    for (const value of [5, undefined, 'a\0b', '\ud800']) expectRefusal(await put('A_KEY', value), 400, /value/);
    expectRefusal(await box.api('DELETE', '/api/vault/NOTHING'), 404);
  });

  it('logs a value in no line after its PUT has answered, under load', async () => {
    const values = Array.from({ length: 12 }, (_, n) => `racing-value-${n}-end`);
    const text = values.join(' ');
    const task = await box.spawn({ tools: ['example.spend'], quota: { totalBytes: 1e9 } });
    const writers = [
      () => task.post('/step', { text }),
      (key) => task.post('/step', { text, key }),
      () => task.post('/steps', Array(20).fill({ text })),
      (key) => task.post('/call', { tool: 'example.spend', input: { cents: 0, on: text }, key }),
      () => box.api('POST', '/api/notes', { track: 'load', data: text }),
    ];
    let written = 0;
    let isOver = false;
    const load = [...writers, ...writers].map(async (write) => {
      while (!isOver) ok(await write(`k${written++}`));
    });
    const answeredAt = [];
    for (const [n, value] of values.entries()) {
      await until('more writes', () => written > 20 * (n + 1));
      ok(await put(`RACE_${n}_KEY`, value));
      answeredAt.push(logText(box).length);
    }
    isOver = true;
    await Promise.all(load);
    const log = logText(box);
    for (const [n, value] of values.entries()) expect(log.lastIndexOf(value)).to.be.within(0, answeredAt[n]);
  });

  it('follows an edit of the file, and keeps the last good set through a bad one', async () => {
    const task = await box.spawn();
    const path = join(box.home, 'vault.env');
    appendFileSync(path, 'EDITED_KEY=edited-one#edited-two\n');
    await box.waitForEvent({ track: 'vault', data: { set: 'EDITED_KEY' } });
    const good = readFileSync(path);
    writeFileSync(path, 'A=1\nprivate words\n');
    await until('the warning', () => /line 2/.test(box.output));
    expect(box.output).not.to.include('private');
    expect(await logged(task, 'edited-one, edited-one#edited-two')).to.equal(`${HIDDEN}, ${HIDDEN}`);
    expect(ok(await box.api('GET', '/api/vault'))).to.deep.include({ name: 'EDITED_KEY' });
    writeFileSync(path, good);
    await until('the problem to clear', async () => !ok(await box.api('GET', '/api/status')).vaultProblem);
  });

  describe('at boot', () => {
    const { make } = boxes();
    const cases = {
      'its group can read it': ['A=1', 0o640, /chmod 600/],
      'a line is unreadable': ['\nprivate', 0o600, /line 2/],
    };
    for (const [when, [text, mode, says]] of Object.entries(cases)) {
      it(`stops the core if ${when}`, async () => {
        const unstarted = make();
        writeFileSync(join(unstarted.home, 'vault.env'), text);
        chmodSync(join(unstarted.home, 'vault.env'), mode);
        const { code, stderr } = await unstarted.cli(['serve', '--no-isolation']);
        expect(code).to.equal(1);
        expect(stderr).to.match(says).and.not.include('private');
      });
    }
  });
});
