import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { expectRefusal, folders, needsRoot, ok, sharedBox } from '../../support.ts';
import { addPerson, asUid, folderOf, onTcp, setPolicy } from './rig.ts';

const [ANN, BOB] = [4242, 4243];

describe('a launcher', () => {
  needsRoot('acting as other users');
  const box = sharedBox(() => onTcp({ isolated: true, apps: ['example'] }));
  const makeFolder = folders();
  let ann: Awaited<ReturnType<typeof addPerson>>;
  before(async () => {
    ann = await addPerson(box, 'ann', ['launcher'], { uid: ANN });
  });
  const start = (spec) => ann('POST', '/api/tasks', { title: 't', command: ['true'], ...spec });
  const owned = (uid) => folderOf(makeFolder(), uid);

  it('is known on people.sock by uid, and a stranger is told how to be', () => {
    expect(ok(asUid(box, ANN, '/api/me'))).to.include({ name: 'ann', uid: ANN, ownOnly: true });
    expectRefusal(asUid(box, BOB, '/api/me'), 401, /no person with uid 4243.*boxlog people add/);
  });

  it('gets no more than the defaults, and nothing of anyone else', async () => {
    const [mine, theirs] = [owned(ANN), owned(BOB)];
    symlinkSync(theirs, join(mine, 'link'));
    mkdirSync(join(box.home, 'workspaces/w'));
    const others = await box.spawn({ command: ['true'] });
    await others.ended();
    for (const [spec, says] of [
      [{ folder: theirs }, /does not belong to ann/],
      [{ folder: join(mine, 'link') }, /does not belong to ann/],
      [{ folder: join(theirs, 'absent') }, /does not exist, or does not belong/],
      [{ mounts: ['/root'] }, /does not belong to ann/],
      [{ continues: others.id }, /no task \w+ to continue/],
      [{ workspace: 'w' }, /"workspace"/],
      [{ budgetCents: 101 }, /"budgetCents" may be at most 100/],
      [{ modelBudgetCents: 1001 }, /"modelBudgetCents"/],
      [{ quota: { totalBytes: 1e9 } }, /"quota.totalBytes"/],
      [{ limits: { processes: 513 } }, /"limits.processes"/],
      [{ tools: ['example.spend'] }, /"tools"/],
      [{ upstreams: ['anthropic'] }, /"upstreams"/],
      [{ modelTools: ['web_search'] }, /"modelTools"/],
      [{ publish: ['8080:80', '80:8080'] }, /"publish" may not name port 80,/],
      [{ record: { programs: false } }, /"record.programs"/],
      [{ command: undefined, uid: 0 }, /"uid"/],
      ...['localhost:5432', '10.0.0.1:80', '[::1]:80', '0x7f.1:80'].map((host) => [{ hosts: [host] }, /"hosts"/]),
    ]) {
      expectRefusal(await start(spec), 403, says);
    }
    ok(await start({ folder: mine, mounts: [mine], hosts: ['example.test:443', '*.example.test'] }));
  });

  it('may have its traces recorded', async () => {
    const { id, otel } = ok(await start({ command: undefined, otel: true }));
    expect(otel).to.equal(true);
    ok(await ann('POST', `/api/tasks/${id}/finish`, { ok: true }));
  });

  it('sees only their own tasks in every list', async () => {
    const other = await box.spawn({ title: 'not-for-ann' });
    ok(await other.post('/cost', { cents: 77, what: 'not-for-ann' }));
    ok(await other.post('/ask', { key: 'k', question: 'not-for-ann' }));
    ok(await box.api('POST', '/api/notes', { track: 'mine', data: 'not-for-ann' }));
    const { id } = ok(await start({ command: undefined }));
    for (const path of [
      '/api/tasks',
      '/api/log',
      '/api/log?q=not-for',
      '/api/cost?by=task',
      '/api/approvals',
      '/api/status',
      '/metrics',
    ]) {
      const reply = await ann('GET', path);
      expect(reply.status, path).to.equal(200);
      expect(reply.text, path).not.to.match(new RegExp(`not-for-ann|${other.id}`));
    }
    expect((await ann('GET', `/api/log?task=${other.id}`)).text).not.to.include('not-for-ann');
    expect((await ann('GET', '/api/log')).text).to.include(id);
    const stream = await ann.open('GET', '/api/log/stream');
    let text = '';
    for await (const chunk of stream.body) {
      text += Buffer.from(chunk);
      if (text.includes(id)) break;
    }
    expect(text).not.to.include('not-for-ann');
    ok(await ann('POST', `/api/tasks/${id}/finish`, { ok: true }));
  });

  it('gets what the policy allows, with defaults lowered to fit', async () => {
    const launchers = {
      liveTasks: 2,
      budgetCents: 5,
      timeoutSeconds: 60,
      limits: { processes: 9 },
      tools: ['example.*'],
      hosts: ['*.a.test', 'localhost:9'],
    };
    await setPolicy(box, { launchers });
    const bob = await addPerson(box, 'bob', ['launcher']);
    const launch = (spec) => bob('POST', '/api/tasks', { title: 't', ...spec });
    expectRefusal(await launch({ command: ['true'], hosts: ['b.test'] }), 403, /"hosts"/);
    expectRefusal(await launch({ command: ['true'], folder: owned(BOB) }), 403, /no uid/);
    expectRefusal(await launch({ timeoutSeconds: 61 }), 403, /"timeoutSeconds"/);
    const task = ok(
      await launch({ command: ['sleep', '60'], tools: ['example.spend'], hosts: ['x.a.test:80', 'localhost:9'] }),
    );
    expect([task.budgetCents, task.timeoutSeconds, task.limits.processes]).to.eql([5, 60, 9]);
    expectRefusal(await bob('POST', `/api/tasks/${task.id}/finish`, { ok: true }), 403, /may cancel/);
    const statuses = (await Promise.all([launch({}), launch({}), launch({})])).map(({ status }) => status);
    expect(statuses.sort()).to.eql([200, 403, 403]);
    await setPolicy(box, {});
  });
});
