import { rmSync } from 'node:fs';
import { expect } from 'chai';
import { ok, sharedBox, until } from '../support.ts';
import { readerCaughtUp } from './readers.ts';
import { identityOf, SpacetimeServer } from './spacetime-server.ts';

const TOKEN = 'made-up-token-of-the-box';
const WAIT_MS = 60_000;

describe('the spacetime app', () => {
  const server = new SpacetimeServer();
  const grant = (token, role) => server.call('owner', 'grant', [identityOf(token), role]);
  const box = sharedBox(async () => {
    await server.start();
    return { apps: ['spacetime'], vault: { SPACETIME_URL: server.url, SPACETIME_TOKEN: TOKEN } };
  });
  after(() => server.close());
  afterEach(() => {
    server.intercept = undefined;
  });

  const rowOf = (table, id, test = () => true) =>
    until(`the row of ${id}`, () => server.rows(table).find((row) => row.id === id && test(row)), WAIT_MS);
  const errorLike = (text) =>
    until(text, async () => (await box.cli(['apps'])).stdout.includes(text) || box.output.includes(text), WAIT_MS);
  async function caughtUp() {
    const { seq } = (await box.events()).at(-1);
    await until('the mirror', () => server.rows('progress')[0]?.seq >= seq, WAIT_MS);
  }
  async function finishAll() {
    for (const { id } of ok(await box.api('GET', '/api/tasks?state=live'))) {
      ok(await box.api('POST', `/api/tasks/${id}/finish`, { ok: true }));
    }
  }
  const allRows = () => [...server.rows('task'), ...server.rows('approval')];
  function loseAll() {
    server.clear();
    grant(TOKEN, 'writer');
  }

  it('names the identity that lacks a role, and catches up once it has one', async () => {
    const task = await box.spawn({ title: 'Early' });
    await errorLike(`The identity ${identityOf(TOKEN)} is not a writer`);
    expect(server.rows('task')).to.eql([]);
    expect(grant(TOKEN, 'writer')).to.eql([200, '']);
    expect(await rowOf('task', task.id)).to.include({ title: 'Early' });
  });

  it('follows a task and its approval', async () => {
    const task = await box.fake(['say Looking', 'ask May I?'], { title: 'Tidy up', budgetCents: 50 });
    const { id } = await box.waitForApproval();
    const asked = await rowOf('approval', id);
    expect(asked).to.include({ task: task.id, question: 'May I?', asked_by: 'task', state: 'pending' });
    expect(await rowOf('task', task.id, ({ state }) => state === 'waiting')).to.include({ step: 'Looking' });
    await box.deny(id);
    const { state, createdAt, updatedAt } = await task.ended();
    await caughtUp();
    expect(await rowOf('approval', id)).to.include({ state: 'denied', answered_by: 'test' });
    expect(await rowOf('task', task.id)).to.include({
      key: `${server.rows('progress')[0].box}/${task.id}`,
      title: 'Tidy up',
      state,
      budget_cents: 50,
      created_at: createdAt,
      updated_at: updatedAt,
    });
  });

  it('sends any text, cut and with secrets hidden', async () => {
    const task = await box.spawn();
    ok(await task.post('/cost', { cents: 1.5, what: 'a call' }));
    ok(await task.post('/step', { text: `'); -- \u0000 ${TOKEN} ${'😀'.repeat(3000)}` }));
    const row = await rowOf('task', task.id, ({ step }) => step !== '');
    expect(row.cost_cents).to.equal(1.5);
    expect(row.step).to.have.length(2000).and.include("'); -- \u0000").and.not.include(TOKEN);
  });

  it('refills a database that lost everything, while nothing is logged', async () => {
    await caughtUp();
    const before = allRows();
    loseAll();
    await caughtUp();
    expect(allRows()).to.have.deep.members(before);
  });

  it('refills a database that was restored from a backup across a crash, while nothing is logged', async () => {
    await finishAll();
    await caughtUp();
    const backup = server.backup();
    const missed = await box.spawn();
    await missed.finish({ ok: false, error: 'It broke' });
    await caughtUp();
    await readerCaughtUp(box, 'spacetime');
    await box.crash();
    server.tables = backup;
    await box.start();
    expect(await rowOf('task', missed.id)).to.include({ state: 'failed', error: 'It broke' });
  });

  it('delays no write while the server hangs, and loses none when it then refuses', async () => {
    const task = await box.spawn();
    const release = await new Promise((held) => {
      server.intercept = () => new Promise(held);
    });
    ok(await task.post('/step', { text: 'Meanwhile' }));
    server.intercept = undefined;
    release([503, 'Try later']);
    await errorLike('SpacetimeDB answered 503 (Try later)');
    await rowOf('task', task.id, ({ step }) => step === 'Meanwhile');
  });

  it('refills in parts that the server takes, and begins again if it loses one', async () => {
    const long = '\u0001'.repeat(2000);
    for (let made = 0; made < 160; made++) await (await box.spawn()).finish({ ok: false, summary: long, error: long });
    await caughtUp();
    const before = allRows();
    expect(JSON.stringify(before).length).to.be.above(2 * 1024 * 1024);
    loseAll();
    server.intercept = () => {
      if (server.rows('task').length === 0) return;
      server.intercept = undefined;
      loseAll();
    };
    await errorLike('lost its rows again');
    await caughtUp();
    expect(allRows()).to.have.deep.members(before);
  });

  it('refills the rows of an archive that was taken away', async () => {
    await finishAll();
    await caughtUp();
    const keysOf = (rows) => rows.map(({ key, state }) => `${key} ${state}`);
    const before = keysOf(allRows());
    const { archive } = ok(await box.api('POST', '/api/archive', {}));
    await box.stop();
    rmSync(archive.file);
    loseAll();
    await box.start();
    await until('the rows', () => allRows().length === before.length, WAIT_MS);
    expect(keysOf(allRows())).to.have.members(before);
  });

  it('shows rows only to members, and lets only the owner make one', () => {
    expect(server.schema.moduleDef.tables.map(({ tableAccess }) => tableAccess.tag)).to.eql(Array(4).fill('Private'));
    const nothing = ['task', 'approval'].map((table) => `SELECT * FROM "${table}" WHERE "${table}"."key" = ''`);
    const seen = () => [server.view('guest', 'tasks'), server.view('guest', 'approvals')];
    expect(seen()).to.eql(nothing);
    expect(server.call(TOKEN, 'grant', [identityOf('guest'), 'reader'])).to.eql([530, 'Only the owner grants roles.']);
    grant('guest', 'reader');
    expect(seen()).to.eql(['SELECT * FROM "task"', 'SELECT * FROM "approval"']);
    expect(server.call('guest', 'mirror', ['b', 'h', -1, 0, [], []])[1]).to.include('is not a writer');
    grant('guest', 'none');
    expect(seen()).to.eql(nothing);
    expect([grant('guest', 'boss')[0], grant('owner', 'none')[0]]).to.eql([530, 530]);
  });
});
