import * as newest from '@modelcontextprotocol/client';
import * as newestStdio from '@modelcontextprotocol/client/stdio';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect } from 'chai';
import { BOXLOG, boxlog, failure, useBox } from '../../../broker/worker/rig.ts';

const SPEND = { name: 'example.spend', arguments: { cents: 40, on: 'stamps' } };
const textOf = ({ content }) => content[0].text;

describe('boxlog mcp', () => {
  const box = useBox();
  let client = new Client({ name: 'test', version: '1' });
  afterEach(() => client.close());

  async function connect(spec = {}, ...flags) {
    const task = await box.spawn({ tools: ['example.spend', 'list.sum'], ...spec });
    client = new Client({ name: 'test', version: '1' });
    const server = { command: process.execPath, args: [BOXLOG, 'mcp', ...flags], env: { BOX_SOCKET: task.socket } };
    await client.connect(new StdioClientTransport(server));
    return task;
  }

  it("offers the task's tools and a way to ask", async () => {
    await connect();
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).to.have.members(['example.spend', 'list.sum', 'ask_person']);
    expect(tools.find(({ name }) => name === SPEND.name).inputSchema.properties).to.include.keys('cents', 'on');
    expect(textOf(await client.callTool({ name: 'list.sum', arguments: { input: [1, 2] } }))).to.equal('3');
  });

  it('serves a client that speaks only the 2026-07-28 protocol', async () => {
    const task = await box.spawn({ tools: ['list.sum'] });
    const server = { command: process.execPath, args: [BOXLOG, 'mcp'], env: { BOX_SOCKET: task.socket } };
    client = new newest.Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
    await client.connect(new newestStdio.StdioClientTransport(server));
    expect(client.getNegotiatedProtocolVersion()).to.equal('2026-07-28');
    expect((await client.listTools()).tools).to.have.length(2);
    expect(textOf(await client.callTool({ name: 'list.sum', arguments: { input: [1, 2] } }))).to.equal('3');
  });

  it('runs a call again once its outcome has been given', async () => {
    const task = await connect();
    await client.callTool(SPEND);
    expect(JSON.parse(textOf(await client.callTool(SPEND)))).to.include({ paid: 40 });
    expect(await task.now()).to.include({ costCents: 80 });
  });

  it('gives a failure to the model as an error result', async () => {
    await connect();
    for (const call of [
      { name: 'other.tool' },
      { name: 'ask_person' },
      { ...SPEND, arguments: { cents: 'many' } },
      { ...SPEND, arguments: { on: 'x'.repeat(11_000_000) } },
    ]) {
      expect(await client.callTool(call)).to.include({ isError: true });
    }
  });

  it('shows a long whole number exactly, and takes none that may be rounded', async () => {
    await connect({ tools: ['ids.next'] });
    const answer = await client.callTool({ name: 'ids.next', arguments: { ids: [Number.MAX_SAFE_INTEGER] } });
    expect(textOf(answer)).to.equal('{"kinds":["number"],"next":9007199254740993}');
    const rounded = await client.callTool({ name: 'ids.next', arguments: { ids: [2 ** 53] } });
    expect([rounded.isError, textOf(rounded)]).to.eql([
      true,
      'The argument "0" is too large a number to arrive exactly. Pass it as a string.',
    ]);
  });

  it('still takes calls after very many were refused', async () => {
    await connect();
    for (let n = 0; n <= 1000; n++) await client.callTool({ name: 'ask_person', arguments: { n } });
    expect(await client.callTool(SPEND)).to.include({ isError: false });
  });

  it('keeps the key of a call that is retried while pending', async () => {
    const task = await connect({ budgetCents: 1 });
    expect(textOf(await client.callTool(SPEND))).to.include('Call this tool again');
    await box.approve();
    expect(await client.callTool({ ...SPEND, arguments: { on: 'stamps', cents: 40 } })).to.include({ isError: false });
    expect(await task.events('approval.asked')).to.have.length(1);
    expect(await task.now()).to.include({ costCents: 40 });
  });

  it('keeps the key of a call that the client gave up on', async () => {
    const task = await connect({ budgetCents: 1 }, '--wait');
    const controller = new AbortController();
    const first = failure(client.callTool(SPEND, undefined, { signal: controller.signal }));
    await box.waitForApproval();
    controller.abort();
    await first;
    await client.ping();
    await box.approve();
    expect(await client.callTool(SPEND)).to.include({ isError: false });
    expect(await task.now()).to.include({ costCents: 40 });
  });

  it('asks a person', async () => {
    await connect({}, '--wait');
    const asking = client.callTool({ name: 'ask_person', arguments: { question: 'Deploy?', payee: 'Nobody' } });
    expect(await box.deny()).to.include({ question: 'Deploy?', payee: 'Nobody' });
    expect(textOf(await asking)).to.equal('denied');
  });

  it('ends with its input, even while a question is open', async () => {
    const params = { name: 'ask_person', arguments: { question: 'Anyone there?' } };
    const request = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })}\n`;
    expect(await boxlog(await box.spawn(), ['mcp', '--wait'], request)).to.include({ code: 0 });
  });
});
