import { expect } from 'chai';
import { Index } from '../../core/apps/elastic/cluster.ts';
import { sumCosts } from '../../core/apps/elastic/costs.ts';
import app from '../../core/apps/elastic/index.ts';
import { compareWithShipped } from '../../core/apps/elastic/remote.ts';
import { search } from '../../core/apps/elastic/search.ts';
import { failureOf, MemoryBox, sha256 } from '../core/apps/memory-box.ts';
import { OpenSearch } from './elastic-server.ts';

describe('the elastic app, against OpenSearch', () => {
  let server: OpenSearch;
  let vault: Record<string, string>;
  let index: string;
  let box: MemoryBox;
  let indexes = 0;

  before(async () => {
    server = new OpenSearch();
    await server.start();
  });
  after(() => server?.close());
  beforeEach(() => {
    index = `/test-${++indexes}`;
    vault = { ELASTIC_URL: server.url, ELASTIC_INDEX: index.slice(1) };
    box = new MemoryBox(app, vault);
  });

  const refresh = () => server.request('POST', `${index}/_refresh?ignore_unavailable=true`);
  async function documents() {
    await refresh();
    const { hits } = await server.request('POST', `${index}/_search`, { size: 10_000, sort: ['seq'] });
    return hits.hits.map((hit) => hit._source);
  }
  async function find(words, filters = {}) {
    await refresh();
    return search({ words, limit: 100, ...filters }, (name) => box.vault[name]);
  }
  async function compare(log = box) {
    await refresh();
    return compareWithShipped(log.hashes(), log.id, (name) => log.vault[name]);
  }
  function addSteps(count, text = 'working') {
    const task = box.createTask();
    for (let n = 0; n < count; n++) box.append('task.step', { task, text });
  }

  describe('shipping', () => {
    it('stores each line with its hash, once, whatever its shape', async () => {
      const deep = `${'['.repeat(2000)}${']'.repeat(2000)}`;
      for (const data of [1, 'one', { a: 1 }, { a: { b: [1, 'x'] } }, { '': 1, 'a.': 2, _id: 3 }, null]) {
        box.append('task.step', { task: 't1', text: 'x'.repeat(40_000), data });
      }
      box.append('something.else', { at: 'yesterday', task: { odd: true }, box: 1, hash: [], line: {} });
      box.append('y'.repeat(40_000), { at: { a: 1 } }, `,"big":1e999,"deep":${deep},"lone":"\\ud800"`);
      await box.feed();
      box.position = 0;
      await box.feed();
      expect((await documents()).map(({ line, hash }) => [line, hash])).to.eql(box.lines.map((l) => [l, sha256(l)]));
      expect(await box.notes()).to.eql([]);
    });

    it('makes all of a 10 MB line searchable', async () => {
      box.append('tool.call', { task: 't1', input: `${'some "quoted" text\n'.repeat(470_000)}needle` });
      box.append('tool.call', { task: 't1', input: `${'x'.repeat(5_000_000)} needle ${'y'.repeat(5_000_000)}` });
      box.append('tool.call', { task: 't1', input: `${'z'.repeat(3986)} split phrase ${'z'.repeat(100)}` });
      await box.feed();
      const matches = await find(['needle']);
      expect(matches).to.have.length(2);
      for (const { excerpt } of matches) expect(excerpt).to.include('needle').and.have.length.at.most(160);
      expect(await find(['split phrase'])).to.have.length(1);
      expect(await box.notes()).to.eql([]);
    });

    it('ships the hash of an event that the index refuses, notes it once and goes on', async () => {
      const properties = { box: { type: 'keyword' }, hash: { type: 'keyword' }, text: { type: 'long' } };
      await server.request('PUT', index, { mappings: { properties } });
      addSteps(2);
      await box.feed();
      box.position = 0;
      await box.feed();
      expect((await box.notes()).map((note) => note.count)).to.eql([3]);
      expect((await documents()).map(({ hash }) => hash)).to.eql(box.lines.map(sha256));
    });

    it('skips nothing while the index is closed or read-only', async () => {
      addSteps(1);
      await box.feed();
      addSteps(1);
      await server.request('POST', `${index}/_close`);
      expect(await failureOf(box.feed())).to.match(/index_closed_exception/);
      await server.request('POST', `${index}/_open`);
      await server.request('PUT', `${index}/_settings`, { 'blocks.write': true });
      expect(await failureOf(box.feed())).to.match(/cluster_block_exception/);
      await server.request('PUT', `${index}/_settings`, { 'blocks.write': false });
      await box.feed();
      expect((await documents()).map(({ line }) => line)).to.eql(box.lines);
    });

    it('keeps what was shipped when a rewritten log is read again, and notes the first difference once', async () => {
      addSteps(3);
      await box.feed();
      const original = [...box.lines];
      box.lines.length = 2;
      box.position = 0;
      box.append('task.step', { text: 'forged' });
      await box.feed();
      addSteps(3);
      await box.feed();
      expect((await box.notes()).map((note) => note.differsFrom)).to.eql([3]);
      expect((await documents()).map(({ line }) => line)).to.have.members([...new Set([...original, ...box.lines])]);
      expect((await compare()).message).to.match(/^Line 3 differs/);
    });

    it('counts a cost once if its line was rewritten, and also what a restored box spends anew', async () => {
      const cost = (cents, second, what) => box.append('cost', { at: `2027-01-01T00:00:0${second}.000Z`, cents, what });
      box.createTask();
      cost(1, 1, 'as it was');
      cost(20, 2, 'lost with the disk');
      await box.feed();
      box.lines.length = 1;
      box.position = 0;
      cost(1, 1, 'rewritten');
      cost(300, 3, 'after the restore');
      await box.feed();
      await refresh();
      const sums = await sumCosts(new Index((name) => vault[name]), 'box', {});
      expect(sums).to.include({ totalCents: 321, uncounted: 0 });
    });
  });

  describe('search', () => {
    it('finds words, phrases and exact numbers anywhere in an event, and takes no query syntax', async () => {
      box.append('task.step', { task: 't1', text: 'first line\nSecond line of config.yaml' });
      box.append('tool.call', { task: 't2', input: { DB_HOST: ['東京'] } }, ',"n":9007199254740993,"e":"caf\\u00e9"');
      await box.feed();
      const cases = [
        [['second'], [1]],
        [['config'], [1]],
        [['config.yaml'], [1]],
        [['first', 'second'], [1]],
        [['first second'], []],
        [['host', '東京', 'café'], [2]],
        [['9007199254740993'], [2]],
        [['9007199254740992'], []],
        [['t2'], [2]],
        [['task.step'], [1]],
        [['*'], []],
        [['first OR ('], []],
      ];
      for (const [words, seqs] of cases)
        expect(
          (await find(words)).map(({ seq }) => seq),
          words.join(),
        ).to.eql(seqs);
      expect(await find(['second'], { task: 't2' })).to.eql([]);
    });
  });

  describe('comparing with what was shipped', () => {
    it('accepts a log of many pages that has grown since', async () => {
      addSteps(20_500);
      await box.feed();
      addSteps(1);
      const { ok, message } = await compare();
      expect(ok).to.equal(true);
      expect(message).to.match(/All 20501 shipped lines.*not shipped yet: 2/);
      box.lines[20_000] += ' ';
      expect(await compare()).to.eql({
        ok: false,
        message: 'Line 20001 differs from what was shipped: the log was rewritten.',
      });
    });

    it('reveals a shortened log', async () => {
      addSteps(5);
      await box.feed();
      box.lines.length = 4;
      const { ok, message } = await compare();
      expect(ok).to.equal(false);
      expect(message).to.match(/^Line 5 is not in the log.*up to 6/);
    });

    it('reveals a new first line, before and after the log is shipped under its new id', async () => {
      addSteps(2);
      await box.feed();
      const formerId = box.id;
      box.lines[0] = box.lines[0].replace('Tidy up', 'Innocent');
      expect(await compare()).to.include({ ok: false });
      box.position = 0;
      await box.feed();
      const { ok, message } = await compare();
      expect(ok).to.equal(false);
      expect(message).to.include(formerId);
    });

    it('does not accept a log when there is no index', async () => {
      addSteps(1);
      expect(await compare()).to.include({ ok: false });
    });

    it('says how many older lines the index has dropped', async () => {
      addSteps(5);
      await box.feed();
      await server.request('DELETE', `${index}/_doc/${box.id}-2`);
      expect((await compare()).message).to.match(/All 5 shipped lines.*index lacks: 1/);
    });
  });
});
