// Searches, time ranges and cost reports, on a log that is half archived.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Admin } from '../../../core/clients/admin.ts';
import { csvLine } from '../../../core/clients/cli/csv.ts';
import type { TestTask } from '../../../core/clients/testing/index.ts';
import { Home } from '../../../core/system/paths.ts';
import { serverEvents } from '../../../shared/text-streams.ts';
import { chained, expectRefusal, folders, logPath, ok, sharedBox } from '../../support.ts';

const [ANN, BOB] = ['taaaaaaaaaa', 'tbbbbbbbbbb'];
const on = (day: number, hour = 0) => new Date(Date.UTC(2026, 0, day, hour)).toISOString();
const event = (at: string, type: string, task: string, fields: object) => ({ at, type, task, ...fields });
const filler = (at: string) =>
  Array.from({ length: 2500 }, (_, n) =>
    event(at, 'task.step', n % 2 ? ANN : BOB, { text: `hay ${n} ${'x'.repeat(99)}` }),
  );

const OLD = [
  event(on(1), 'task.created', ANN, { spec: { title: 'Mend the Café', prompt: 'long' }, who: { asked: 'ann' } }),
  event(on(1), 'task.created', BOB, { spec: { title: 'Other work', command: ['make', 'all'] } }),
  event(on(1), 'task.step', ANN, { text: 'Opened "C:\\Work\\Résumé.txt"\nand read it' }),
  event(on(1, 1), 'cost', ANN, { cents: 1.5, model: 'a', tokens: { input: 10, output: 2 } }),
  event(on(1, 2), 'tool.call', ANN, { key: 'k', tool: 'shop.buy', input: { invoiceNumber: 88213 }, digest: 'beef' }),
  ...filler(on(1, 2)),
  event(on(1, 3), 'cost', ANN, { cents: 2, model: 'a', metered: true }),
  event(on(1, 3), 'tool.result', ANN, { key: 'k', ok: true, cents: 10 }),
  event(on(1, 4), 'cost', ANN, { cents: 99, model: 'a', reported: true, tokens: { input: 1000 } }),
  event(on(3), 'exec', BOB, { argv: ['git', 'push', '--force'] }),
  ...filler(on(3)),
  // The clock has gone back.
  event(on(2), 'task.step', BOB, { text: 'prev: a needle on the second' }),
  event(on(2), 'cost', BOB, { cents: 40, model: '=cmd()' }),
  event(on(4), 'task.state', BOB, { state: 'failed', error: 'No room' }),
  event(on(4), 'task.state', ANN, { state: 'done' }),
];

describe('looking back over the log', () => {
  const box = sharedBox(() => {
    const home = makeFolder();
    writeFileSync(logPath({ home }), chained(OLD));
    return { home };
  });
  // After the box, so that its core has stopped by the time its home is removed.
  const makeFolder = folders();
  let live: TestTask;
  const get = async (path: string, query: object | string[][]) =>
    ok(await box.api('GET', `${path}?${new URLSearchParams(query as string[][])}`));
  const found = async (query: object) => (await get('/api/log', query)).map(({ text, type }) => text ?? type);
  const said = async (...args: string[]) => {
    const { code, stdout, stderr } = await box.cli(args);
    expect(code, stderr).to.equal(0);
    return stdout;
  };

  before(async () => {
    ok(await box.api('POST', '/api/archive'));
    live = await box.spawn({ title: 'Now' });
    ok(
      await live.post('/step', { text: 'A NEEDLE today', data: { deep: [{ note: `${'far '.repeat(500)}ЖУК away` }] } }),
    );
  });

  it('finds a literal in any letter case, in the text as a person reads it', async () => {
    const needles = ['prev: a needle on the second', 'A NEEDLE today'];
    const expected = {
      '"c:\\work\\RÉSUMÉ.txt"\nand': [OLD[2].text],
      'Re\u0301sume\u0301': [OLD[2].text],
      needle: needles,
      жук: [needles[1]],
      'git push --force': ['exec'],
      invoicenumber: ['tool.call'],
      '88213': ['tool.call'],
      prev: [needles[0]],
      'n.edle': [],
      '\\n': [],
      beef: [],
      '"text"': [],
      '2026-01': [],
      [JSON.parse(chained(OLD.slice(0, 2)).split('\n')[1]).prev]: [],
    };
    for (const [q, texts] of Object.entries(expected)) expect(await found({ q }), q).to.eql(texts);
  });

  it('narrows a search as any other read', async () => {
    expect(await found({ q: 'needle', task: live.id })).to.eql(['A NEEDLE today']);
    expect(await found({ q: 'needle', until: '2026-02-01' })).to.eql(['prev: a needle on the second']);
    expect(await found({ q: 'needle', type: 'note' })).to.eql([]);
    expect(
      await found([
        ['q', 'needle'],
        ['q', 'today'],
      ]),
    ).to.eql(['A NEEDLE today']);
    const seqs = async (query: object) => (await get('/api/log', { q: 'HAY', ...query })).map(({ seq }) => seq);
    const all = OLD.flatMap(({ text }, index) => (text?.startsWith('hay') ? [index + 1] : []));
    expect(await seqs({})).to.eql(all);
    expect(await seqs({ last: 3000, limit: 700 })).to.eql(all.slice(-3000, -2300));
    expect(await seqs({ after: 100, before: 104 })).to.eql([101, 102, 103]);
    expect(await seqs({ task: ANN, last: 2 })).to.eql([all.at(-3), all.at(-1)]);
  });

  it('takes a time range from `since` up to `until`, wherever its lines stand', async () => {
    const range = { since: '2026-01-02', until: '2026-01-03' };
    expect(await found(range)).to.eql(['prev: a needle on the second', 'cost']);
    expect(await found({ ...range, last: 1 })).to.eql(['cost']);
    expect(await found({ ...range, task: BOB, last: 5 })).to.have.length(2);
    expect(await found({ since: '1h', type: 'task.step' })).to.eql(['A NEEDLE today']);
    expectRefusal(await box.api('GET', '/api/log?since=soon'), 400, /since.*a date/);
    expectRefusal(await box.api('GET', `/api/log?q=${'x'.repeat(501)}`), 400, /500/);
  });

  it('follows a search', async () => {
    const stream = await new Admin(new Home(box.home)).stream('/api/log/stream?q=needle&last=1');
    const texts = [];
    for await (const events of serverEvents(stream.setEncoding('utf8'))) {
      if (texts.push(...events.map(({ data }) => JSON.parse(data).text)) === 2) break;
      for (const text of ['straw', 'one more needle']) ok(await live.post('/step', { text }));
    }
    expect(texts).to.eql(['A NEEDLE today', 'one more needle']);
  });

  it('shows the match on the command line, even deep in an event', async () => {
    const [grep, search] = await Promise.all([said('log', '--grep', 'жук'), said('search', 'жук', 'needle')]);
    expect(grep).to.match(/A NEEDLE today.*\n +data: .*far ЖУК away\n$/);
    expect(search).to.match(/task\.step\n +.*far ЖУК away\n$/);
  });

  it('finds and sorts tasks', async () => {
    const ids = async (query: object) => (await get('/api/tasks', query)).map(({ id }) => id);
    expect(await ids({ q: 'CAFÉ' })).to.eql([ANN]);
    expect([await ids({ q: 'make all' }), await ids({ q: 'no room' })]).to.eql([[BOB], [BOB]]);
    expect(await ids({ sort: 'updated' })).to.eql([live.id, ANN, BOB]);
    const lines = chained(OLD).split(/(?<=\n)/);
    const logBytes = Buffer.byteLength(lines.filter((line) => line.includes(ANN)).join(''));
    expect((await get('/api/tasks', { sort: 'quota', last: 1 }))[0]).to.include({ id: ANN, logBytes });
    expect(await said('tasks', '--sort', 'quota')).to.match(/IN THE LOG.*\ntaaaaaaaaaa +done +\d+(\.\d)? KiB/);
    expect(JSON.parse(await said('tasks', '--sort', 'cost', '--grep', 'o', '--last', '2', '--json'))[0].id).to.equal(
      BOB,
    );
  });

  it('sums costs in every way to the same total, without those that were only reported', async () => {
    const costs = async (query: object) => (await get('/api/cost', query)).map(({ key, cents }) => `${key} ${cents}`);
    expect(await costs({})).to.eql(['2026-01-01 13.5', '2026-01-02 40']);
    expect(await costs({ by: 'model' })).to.eql(['=cmd() 40', '(none) 10', 'a 3.5']);
    expect(await costs({ by: 'task' })).to.eql([`${BOB} 40`, `${ANN} 13.5`]);
    expect(await costs({ by: 'person' })).to.eql(['(none) 40', 'ann 13.5']);
    expect(await costs({ by: 'tool' })).to.eql(['(none) 43.5', 'shop.buy 10']);
    expect(await costs({ since: on(1, 2) })).to.eql(['2026-01-01 12', '2026-01-02 40']);
    expect(await costs({ until: on(1, 3) })).to.eql(['2026-01-01 1.5']);
    expect(await box.metrics()).to.include({
      'boxlog_cost_cents_total{kind="worker"}': 41.5,
      'boxlog_cost_cents_total{kind="metered"}': 2,
      'boxlog_cost_cents_total{kind="tool"}': 10,
      'boxlog_model_tokens_total{kind="input"}': 10,
    });
  });

  it('prints costs as a chart, and as CSV whose cells stay text', async () => {
    const [chart, csv] = await Promise.all([said('cost'), said('cost', '--by', 'model', '--csv')]);
    expect(chart).to.match(/2026-01-01 +\$0\.1350 +█{8}\S?\n2026-01-02 +\$0\.4000 +█{24}\nTotal +\$0\.5350\n/);
    expect(csv).to.equal("model,cents\n'=cmd(),40\n(none),10\na,3.5\n");
    expect(csvLine([' +1', '@a', 'a;=b', 'x,"y"', '\t=1', 'a\nb', '007', '1e5'])).to.equal(
      `' +1,'@a,"a;'=b","x,""y""",\\t=1,a\\nb,'007,'1e5`,
    );
  });

  it("keeps rows for a task's first 50 models, and sums the rest together", async () => {
    const costs = [];
    for (let n = 0; n < 60; n++) costs.push(ok(await live.post('/cost', { cents: 1, what: 'x', model: `m${n}` })));
    const rows = await get('/api/cost', { by: 'model', since: '1h' });
    expect([rows.length, rows[0]]).to.eql([51, { key: '(other)', cents: 10 }]);
    const since = costs.at(-1).at;
    const cents = costs.slice(50).filter(({ at }) => at >= since).length;
    expect((await get('/api/cost', { by: 'model', since }))[0]).to.eql({ key: '(other)', cents });
  });

  it('sums part of a day exactly once its archive is taken away, and the index is built without it', async () => {
    rmSync(join(box.home, 'archive'), { recursive: true });
    for (const isRebuilt of [false, true]) {
      if (isRebuilt) await box.restart();
      expect(await get('/api/cost', { by: 'model', since: on(1, 2), until: on(2) })).to.eql([
        { key: '(none)', cents: 10 },
        { key: 'a', cents: 2 },
      ]);
    }
  });
});
