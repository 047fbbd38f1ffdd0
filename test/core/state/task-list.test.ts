import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { folders, ok, sharedBox } from '../../support.ts';

const SECRET = 'c0rrect h0rse battery staple';

describe('lists of tasks', () => {
  const box = sharedBox({ env: { BOX_APPROVAL_WAIT_MS: '1' } });
  const makeFolder = folders();
  const titles = async (query) => ok(await box.api('GET', `/api/tasks?${query}`)).map(({ title }) => title);

  it('put first what needs attention, and then what ended last', async () => {
    const [full, asks, spent, costly, idle] = await Promise.all([
      box.spawn({ title: 'full', quota: { totalBytes: 10_000 } }),
      box.spawn({ title: 'asks' }),
      box.spawn({ title: 'spent', budgetCents: 10 }),
      box.spawn({ title: 'costly', budgetCents: 10_000 }),
      box.spawn({ title: 'idle' }),
    ]);
    ok(await full.post('/step', { text: 'x'.repeat(9000) }));
    await asks.post('/ask', { key: 'k', question: 'May I?' });
    await asks.waitForState('waiting');
    ok(await spent.post('/cost', { cents: 9, what: 'a model' }));
    ok(await costly.post('/cost', { cents: 500, what: 'a model' }));
    expect(await titles('state=live&sort=attention')).to.eql(['full', 'asks', 'spent', 'costly', 'idle']);
    expect(await titles('sort=attention&skip=1&last=2')).to.eql(['asks', 'spent']);

    const undo = async ({ id }) => ok(await box.api('POST', `/api/tasks/${id}/undo`));
    await costly.finish({ ok: false });
    await undo(idle);
    await full.finish({ ok: false });
    await asks.finish();
    await undo(costly);
    // The short list comes from the last few to end, and the whole one from every task.
    expect(await titles('state=ended&sort=ended&last=4')).to.eql(['asks', 'full', 'idle', 'costly']);
    expect(await titles('state=ended&sort=ended')).to.eql(['asks', 'full', 'idle', 'costly']);
    expect(await titles('state=unsuccessful')).to.have.members(['full', 'costly']);
    expect(ok(await box.api('GET', '/api/status'))).to.nested.include({ unsuccessful: 2, 'tasks.failed': 1 });
    expect(await titles('person=nobody-here')).to.eql([]);
    expect(await titles(`person=${encodeURIComponent((await idle.now()).who.asked)}`)).to.have.length(5);
  });

  it('call a long command by its start, which never ends in part of a secret', async () => {
    const script = `echo mend\n  the parser ${'.'.repeat(60)} ${SECRET} ${'#'.repeat(60)}`;
    const folder = makeFolder();
    writeFileSync(join(folder, '.env'), `DB_PASSWORD="${SECRET}"\n`);
    await box.cli(['run', '--detach', '--folder', folder, '--', 'true', script]);
    const [title] = await titles('last=1');
    expect(title).to.equal(`true echo mend the parser ${'.'.repeat(60)} [a credentia…`);
  });
});
