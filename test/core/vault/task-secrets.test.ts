import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { CREDENTIAL_MASK as GONE } from '../../../shared/scrub/spans.ts';
import { boxes, folders, HIDDEN, logText, ok, sha256, until } from '../../support.ts';

const OWN = 'value-of-the-project';
const KEY = `ghp_${sha256('made up').slice(0, 36)}`;

const APP = `import { createHash } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
const hash = ({ text }) => createHash('sha256').update(text).digest('hex');
const begun = process.env.BOX_HOME + '/begun';
export default { name: 'a', secrets: ['OF_APP'], settings: ['SITE'], tools: [
  { name: 'a.hash', description: '', run: hash },
  { name: 'a.slow', description: '', idempotent: true,
    run: (input) => (existsSync(begun) ? hash(input) : new Promise(() => writeFileSync(begun, ''))) },
  { name: 'a.read', description: '', secrets: ['OF_TOOL'], settings: ['SITE', 'UNSET'],
    run: (_, ctx) => [Buffer.from(ctx.secret('OF_TOOL')), ctx.setting('SITE'), ctx.setting('UNSET') ?? 'unset'] },
  { name: 'a.pry', description: '', secrets: ['OF_TOOL'], run: (_, ctx) => ctx.setting('OF_TOOL') },
], upstreams: [{ name: 'u', url: 'http://127.0.0.1:9', header: 'x-key', secret: 'OF_UPSTREAM', urlEnv: 'U_URL' }] };`;

describe("a task's secrets", () => {
  const { make } = boxes();
  const folder = folders();
  const step = async (task, text, key?) => ok(await task.post('/step', { text, key })).text;

  function start(vault = {}) {
    const box = make({ vault });
    mkdirSync(join(box.home, 'apps'));
    writeFileSync(join(box.home, 'apps/a.mjs'), APP, { mode: 0o600 });
    return box.start();
  }

  it('include the values of .env files in saved, ignored and hidden folders, also once those have changed', async () => {
    const [box, top] = [await start(), folder()];
    const put = (path, text) => {
      mkdirSync(join(top, path, '..'), { recursive: true });
      writeFileSync(join(top, path), text);
    };
    const places = ['a/b/c/d/e/f/.env', 'd/ignored/e/f/g/h/i/.env.local', 'f/hidden/prod.env', 'plain/later/.env'];
    const values = places.map((_, n) => `${OWN}-${n}`);
    put('.gitignore', 'ignored\n');
    put('plain/later/notes', '');
    for (const count of [3, 4]) {
      for (const [n, place] of places.slice(0, count).entries()) put(place, `API_KEY=${values[n]}\n`);
      const task = await box.spawn({ folder: top, hide: ['hidden'], command: ['sleep', '60'] });
      expect(await step(task, values.join())).to.equal(values.map((value, n) => (n < count ? GONE : value)).join());
    }
  });

  it('include a deep .env file beside more ignored folders than are searched', async () => {
    const [box, top] = [await start(), folder()];
    for (let n = 0; n <= 10_000; n++) mkdirSync(join(top, `build/${n}`), { recursive: true });
    mkdirSync(join(top, 'a/b/c'), { recursive: true });
    writeFileSync(join(top, 'a/b/c/.env'), `API_KEY=${OWN}\n`);
    writeFileSync(join(top, '.gitignore'), 'build\n');
    expect(await step(await box.spawn({ folder: top, command: ['sleep', '60'] }), OWN)).to.equal(GONE);
  });

  it('include what an app, a tool or an upstream declares, even if it is set later', async () => {
    const box = await start({
      OF_APP: 'declared-by-app',
      OF_TOOL: 'declared-by-tool',
      SITE: 'plain.example',
      DB: 'postgres://app:postgres@db',
    });
    const task = await box.spawn({ tools: ['a.read', 'a.pry'], env: { TOKEN_LIMIT: '5' } });
    ok(await box.api('PUT', '/api/vault/OF_UPSTREAM', { value: 'declared-by-upstream' }));
    expect(await step(task, 'declared-by-app declared-by-upstream postgres://app:postgres@db')).to.equal(
      `${HIDDEN} ${HIDDEN} postgres://app:${HIDDEN}@db`,
    );
    const call = async (tool) => ok(await task.post('/call', { tool, input: {}, key: tool }));
    expect((await call('a.read')).output).to.eql([HIDDEN, 'plain.example', 'unset']);
    expect((await call('a.pry')).error).to.include('did not declare OF_TOOL in its "settings"');
  });

  it("include the box's tokens", async () => {
    const box = await start();
    const token = readFileSync(join(box.home, 'admin.token'), 'utf8').trim();
    const task = await box.spawn();
    expect(await step(task, `${token} ${Buffer.from(token).toString('base64')}`)).to.equal(`${HIDDEN} ${HIDDEN}`);
  });

  it('leave retries and what a tool is run with as they were sent, across a crash too', async () => {
    const box = await start();
    const task = await box.spawn({ tools: ['a.hash', 'a.slow'] });
    const call = (tool, text) => task.post('/call', { tool, input: { text }, key: tool });
    for (const _ of [1, 2]) {
      expect(await step(task, KEY, 'http://a:b@c')).to.equal(GONE);
      expect(ok(await call('a.hash', KEY)).output).to.equal(sha256(KEY));
    }
    expect((await task.events('task.step')).map(({ key }) => key)).to.eql([`sha256-${sha256('http://a:b@c')}`]);
    expect((await call('a.hash', `${KEY}2`)).status).to.equal(409);

    call('a.slow', KEY).catch(() => {});
    await task.waitForEvent({ type: 'tool.call', tool: 'a.slow' });
    await until('the tool to begin', () => existsSync(join(box.home, 'begun')));
    await box.crash();
    await box.start();
    expect((await task.waitForEvent({ type: 'tool.result', key: 'a.slow' })).output).to.equal(sha256(KEY));
    expect(logText(box)).not.to.include(KEY);
  });

  it("hide its .env values and its spec's credentials, which its worker still gets after a restart", async () => {
    const box = await start();
    const project = folder();
    writeFileSync(join(project, '.env'), `SHOP_SECRET=${OWN}\n`);
    const script = `boxlog step "$(printf %s "$GIVEN ${KEY}" | sha256sum)"; sleep 600`;
    const task = await box.spawn({ folder: project, command: ['sh', '-c', script], env: { GIVEN: OWN }, prompt: KEY });
    const runs = (count) => until('the worker', async () => (await task.events('task.step')).length === count);
    await runs(1);
    rmSync(join(project, '.env'));
    await box.restart();
    await runs(2);
    for (const { text } of await task.events('task.step')) expect(text).to.include(sha256(`${OWN} ${KEY}`));
    expect(await step(task, OWN)).to.equal(GONE);
    expect(ok(await task.get('/task')).task.prompt).to.equal(KEY);
    expect(await task.now()).to.deep.include({ env: { GIVEN: GONE }, prompt: GONE });
    expect(logText(box)).not.to.include(OWN).and.not.include(KEY);
    expect(await step(await box.spawn(), OWN)).to.equal(OWN);
  });

  it('hide the passwords in its command, title and variables, which its worker and a follow-up still get', async () => {
    const box = await start();
    const project = folder();
    writeFileSync(join(project, 'say.sh'), 'boxlog step "$(printf %s "$* $DB_PASS" | sha256sum)"; sleep 600');
    const words = 'sh say.sh --password open --token=sesame curl -u me:barley';
    const env = { DB_PASS: 'rye-and-wheat', FIRST_PASS: '1', APP_CREDENTIALS: '/etc/app.json' };
    const task = await box.spawn({ title: `open: ${words}`, folder: project, command: words.split(' '), env });
    await task.waitForEvent({ type: 'task.step' });
    await box.restart();
    await until('the worker', async () => (await task.events('task.step')).length === 2);
    await task.finish({ ok: true });
    const next = await box.spawn({ continues: task.id });
    await next.waitForEvent({ type: 'task.step' });
    const real = sha256(`${words.slice('sh say.sh '.length)} rye-and-wheat`);
    for (const { text } of await box.events({ type: 'task.step' })) expect(text).to.include(real);

    const shown = `sh say.sh --password ${GONE} --token=${GONE} curl -u me:${GONE}`;
    const { title, command, env: logged } = await task.now();
    expect([title, command.join(' '), logged]).to.eql([`open: ${shown}`, shown, { ...env, DB_PASS: GONE }]);
    expect((await box.cli(['run', '--external', '--', 'true', '--token', 'sesame'])).code).to.equal(0);
    expect(logText(box)).not.to.match(/password\W+open|sesame|barley|rye-and/);
  });

  it('hide the values of a .env file that an earlier task wrote, until prune removes the task', async () => {
    const box = await start();
    mkdirSync(join(box.home, 'workspaces/w'), { recursive: true });
    // The spec must not hold the value, so the script puts it together.
    const write = (name) => `printf 'KEY=%s-%s\\n' ${OWN} ${name} > .env.${name}`;
    const run = (spec, script) => box.spawn({ ...spec, command: ['sh', '-c', script] });
    async function said(task) {
      expect((await task.ended()).state).to.equal('done');
      return (await task.events('task.step'))[0].text;
    }
    const SAY = 'boxlog step "$(cat .env.*)"';

    const first = await run({ folder: folder() }, write('a'));
    await first.ended();
    const next = await run({ continues: first.id }, SAY);
    expect(await said(next)).to.equal(`KEY=${GONE}`);

    await (await run({ workspace: 'w' }, write('b'))).ended();
    const late = await run({ workspace: 'w' }, `${write('c')}; boxlog step wrote; sleep 600`);
    await late.waitForEvent({ type: 'task.step' });
    ok(await box.api('POST', '/api/pause'));
    const queued = await run({ workspace: 'w' }, SAY);
    ok(await box.api('POST', `/api/tasks/${late.id}/finish`, { ok: true }));
    ok(await box.api('POST', '/api/resume'));
    expect(await said(queued)).to.equal(`KEY=${GONE}\nKEY=${GONE}`);

    const withheld = join(box.home, 'tasks', next.id, 'withheld-env.json');
    expect(existsSync(withheld)).to.equal(true);
    ok(await box.api('POST', '/api/prune', { unkept: true }));
    expect(existsSync(withheld)).to.equal(false);
  });
});
