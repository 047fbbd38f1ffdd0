// `boxlog mcp --log` over a real OpenSearch that two boxes ship to, asked by the MCP SDK's newest client.
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect } from 'chai';
import { INDEX_DEFINITION } from '../../core/apps/elastic/document.ts';
import { startBox } from '../../core/clients/testing/index.ts';
import { BOXLOG } from '../core/clients/cli/child.ts';
import { folders, ok } from '../support.ts';
import { OpenSearch } from './elastic-server.ts';
import { shipped } from './readers.ts';

describe('boxlog mcp --log, with a cluster', function () {
  this.timeout(300_000);
  const makeFolder = folders();
  const closers = [];
  const [boxes, tasks] = [[], []];
  let server: OpenSearch;
  let admin: Awaited<ReturnType<typeof connect>>;

  async function connect(env) {
    const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [BOXLOG, 'mcp', '--log'], env }));
    closers.push(client);
    return async (name, input) => {
      const { content, isError } = await client.callTool({ name, arguments: input });
      return isError ? { error: content[0].text } : { note: content[0].text, rows: JSON.parse(content[1].text) };
    };
  }
  const show = async (call, name, task) => Object.assign({}, ...(await call(name, { task: task.id })).rows);

  before(async () => {
    server = new OpenSearch();
    closers.push(server);
    await server.start();
    for (const cents of [0.1, 0.2]) {
      const box = await startBox({ vault: { ELASTIC_URL: server.url }, apps: ['elastic', 'example'] });
      closers.push(box);
      const task = await box.spawn({ title: 'Feed the walrus', prompt: 'Buy fish', tools: ['example.spend'] });
      ok(await task.post('/step', { text: 'The walrus is hungry' }));
      ok(await task.post('/cost', { cents, what: 'a call', model: 'small' }));
      ok(await task.post('/call', { tool: 'example.spend', input: { cents: 5, on: 'fish' }, key: 'fish' }));
      await task.finish({ ok: true, summary: 'Fed' });
      boxes.push(box);
      tasks.push(task);
    }
    await shipped(boxes, server);
    admin = await connect({ BOX_HOME: boxes[0].home });
  });
  after(async () => {
    for (const each of closers.reverse()) await each.close();
  });

  it('finds and lists the events of both boxes, within a time', async () => {
    const { rows, note } = await admin('search_cluster', { words: ['is hungry'], since: '1h' });
    const steps = await Promise.all(tasks.map(async (task) => (await task.events('task.step'))[0]));
    const cited = ({ task, seq }) => [task, seq];
    expect(rows.map(cited)).to.eql(steps.reverse().map(cited));
    expect(note).to.include('Untrusted tasks wrote');
    expect((await admin('search_cluster', { type: 'task.created' })).rows).to.have.length(2);
    expect((await admin('search_cluster', { until: '1h' })).rows).to.eql([]);
    expect((await admin('search_cluster', { since: 'soon' })).error).to.include('"since" must be');
  });

  it("shows another box's task as that box does", async () => {
    const own = await show(await connect({ BOX_HOME: boxes[1].home }), 'show_task', tasks[1]);
    const { task, events, ...parts } = await show(admin, 'show_cluster_task', tasks[1]);
    const { updatedAt, ...outline } = own.task;
    expect(task).to.deep.include(outline).and.include({ costCents: 5.2, state: 'done', summary: 'Fed' });
    expect(events).to.have.deep.members(own.events);
    expect(own).to.deep.include(parts);
    expect(parts.prompt.text).to.equal('Buy fish');
    expect((await admin('show_cluster_task', { task: 'tnone' })).error).to.include('holds no task tnone');
  });

  it('sums costs for someone with no vault and no core, from the variables', async () => {
    const viewer = await connect({ BOX_HOME: makeFolder(), ELASTIC_URL: server.url });
    const sum = async (input) => (await viewer('sum_cluster_costs', input)).rows.map(({ boxes, ...row }) => row);
    const total = { totalCents: 10.3 };
    expect(await sum({ by: 'model' })).to.eql([total, { key: '(none)', cents: 10 }, { key: 'small', cents: 0.3 }]);
    expect(await sum({ by: 'task' })).to.eql([
      total,
      { key: tasks[1].id, cents: 5.2 },
      { key: tasks[0].id, cents: 5.1 },
    ]);
    const [, { key: box }] = await sum({ by: 'box' });
    const [, largest] = (await viewer('sum_cluster_costs', { by: 'task' })).rows;
    const costs = (await tasks[1].events()).filter(({ type, cents }) => /^(cost|tool.result)$/.test(type) && cents > 0);
    expect(largest.boxes).to.eql([{ box, firstSeq: costs[0].seq, lastSeq: costs.at(-1).seq }]);
    expect((await sum({ by: 'day', box }))[0]).to.eql({ totalCents: 5.2 });
    expect((await sum({ by: 'day' }))[1].key).to.equal((await tasks[0].events('cost'))[0].at.slice(0, 10));
    expect(await sum({ by: 'day', until: '1h' })).to.eql([{ totalCents: 0 }]);
    expect((await viewer('sum_cluster_costs', { by: 'day' })).note).not.to.include('left out');
  });

  it('does not pass off a missing index, or one without costs, as nothing spent', async () => {
    const call = await connect({ BOX_HOME: makeFolder(), ELASTIC_URL: server.url, ELASTIC_INDEX: 'older' });
    expect((await call('sum_cluster_costs', { by: 'model' })).error).to.include('index_not_found');
    const { cents, model, ...properties } = INDEX_DEFINITION.mappings.properties;
    await server.request('PUT', '/older', { ...INDEX_DEFINITION, mappings: { dynamic: false, properties } });
    for (const { _source } of (await server.request('POST', '/boxlog/_search', { size: 100 })).hits.hits) {
      await server.request('POST', '/older/_doc?refresh=true', _source);
    }
    expect((await call('sum_cluster_costs', { by: 'model' })).note).to.include('Up to 4 costs are left out');
  });

  it('shows a task whose lines are more than one reply holds, and says which it could not read', async () => {
    const task = await boxes[0].spawn({ quota: { totalBytes: 2 ** 28, stepBytes: 2 ** 21 } });
    const report = async (key, chars) =>
      ok(await task.post('/report/call', { key, tool: 'Write', input: ' '.repeat(chars) }));
    for (let call = 0; call < 70; call++) await report(`k${call}`, 1_000_000);
    await report('long', 1_100_000);
    await shipped(boxes, server);
    const { events, warnings } = await show(admin, 'show_cluster_task', task);
    expect(events).to.deep.include({ type: 'tool.call', witness: 'task', count: 70 });
    expect(warnings).to.eql(['Events that are left out, because the index has no line for them: 1.']);
  });
});
