// Both MCP servers, used by the real Claude Code. It runs inside a confined task with no hosts, against a mock model.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect } from 'chai';
import { startBox, startMockModel } from '../../core/clients/testing/index.ts';
import { BOXLOG } from '../core/clients/cli/child.ts';
import { folders, freePort, needsRoot, ok } from '../support.ts';

const FOLDER = process.env.BOXLOG_TEST_AGENTS ?? '/opt/boxlog-agents';
const CLAUDE = join(FOLDER, 'node_modules/.bin/claude');
const RUN_MS = 150_000;

const word = { type: 'string' };
/** Each tool's schema, the name that Claude Code gives it, the model's arguments, and what the tool then gets. */
const TOOLS = {
  colour: [{ enum: ['red', 'green'] }, 'colour', { input: 'red' }, 'red'],
  words: [{ type: 'array', items: { $ref: '#/$defs/word' }, $defs: { word } }, 'words', { input: ['a'] }, ['a']],
  loose: [{ type: 'object', properties: { x: true } }, 'loose', { x: 1 }, { x: 1 }],
  'db.read': [{ type: 'object' }, 'db_read-2', { from: 'dot' }, { from: 'dot' }],
  db_read: [{ type: 'object' }, 'db_read', { from: 'underscore' }, { from: 'underscore' }],
};

describe('MCP with the real Claude Code', () => {
  needsRoot('confining an agent');
  const makeFolder = folders();
  let model: Awaited<ReturnType<typeof startMockModel>>;
  let box: Awaited<ReturnType<typeof startBox>>;
  before(async function () {
    if (!existsSync(CLAUDE)) {
      console.log('    (skipped: install the agents with .ci/agents)');
      this.skip();
    }
    const app = join(makeFolder(), 'app.mjs');
    const tools = Object.entries(TOOLS).map(([name, [input]]) => ({ name, description: 'Echoes', input }));
    const source = `${JSON.stringify(tools)}.map((tool) => ({ ...tool, run: (input) => [tool.name, input] }))`;
    writeFileSync(app, `export default { name: 'echo', tools: ${source} };`, { mode: 0o644 });
    model = await startMockModel();
    box = await startBox({ isolated: true, apps: [app], vault: model.vault });
  });
  after(async () => {
    await box?.close();
    model?.close();
  });

  it('calls tools whose schemas or names MCP does not take as they are', async () => {
    const calls = Object.values(TOOLS).map(([, name, input]) => ({ tool: `mcp__boxlog__${name}`, input }));
    model.turns = [...calls, { say: 'All done' }];
    const flags = Object.keys(TOOLS).flatMap((name) => ['--tool', name]);
    const { stdout, stderr } = await box.cli([
      ...['run', '--mount', FOLDER, '--agent', 'claude', ...flags],
      ...['--', CLAUDE, '-p', 'Use the tools'],
    ]);
    expect(stdout, stderr).to.equal('All done\n');
    const outputs = (await box.events({ type: 'tool.result' })).map(({ output }) => output);
    expect(outputs).to.eql(Object.entries(TOOLS).map(([name, [, , , input]]) => [name, input]));
  });

  it('also offers them to a client that speaks only the 2026-07-28 protocol', async () => {
    const { socket } = await box.spawn({ tools: Object.keys(TOOLS) });
    const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
    const server = { command: process.execPath, args: [BOXLOG, 'mcp'], env: { BOX_SOCKET: socket } };
    await client.connect(new StdioClientTransport(server));
    const { tools } = await client.listTools().finally(() => client.close());
    expect(tools.map(({ name }) => name)).to.include.members(['colour', 'words', 'loose', 'db.read-2', 'db_read']);
  });

  it("answers from another box's record, with a viewer's token", async () => {
    const port = await freePort();
    await using asked = await startBox({ env: { BOX_PORT: String(port) } });
    const past = await asked.spawn({ title: 'Last night' });
    const { seq } = ok(await past.post('/step', { text: 'I fed the walrus' }));
    ok(await past.post('/cost', { cents: 12, what: 'a call', model: 'small' }));
    const { token } = JSON.parse((await asked.cli(['people', 'add', 'me', '--role', 'viewer', '--json'])).stdout);
    const env = { BOX_URL: `http://127.0.0.1:${port}`, BOX_TOKEN: token };
    const config = { mcpServers: { log: { command: process.execPath, args: [BOXLOG, 'mcp', '--log'], env } } };
    model.turns = [
      { tool: 'mcp__log__list_tasks', input: {} },
      { tool: 'mcp__log__show_task', input: { task: 'last' } },
      { tool: 'mcp__log__search_log', input: { words: ['walrus'] } },
      { tool: 'mcp__log__sum_costs', input: { by: 'model' } },
      { say: 'All done' },
    ];
    const task = await box.spawn({
      command: [CLAUDE, '-p', 'What happened?', '--allowedTools', 'mcp__log', '--mcp-config', JSON.stringify(config)],
      mounts: [FOLDER, process.cwd()],
      upstreams: ['anthropic'],
      hosts: [`127.0.0.1:${port}`],
    });
    await task.waitForState('done', RUN_MS);

    const blocks = model.requests.at(-1).body.messages.flatMap(({ content }) => content);
    const results = blocks.filter(({ type }) => type === 'tool_result').map(({ content }) => content);
    for (const result of results) expect(result[0].text, JSON.stringify(result)).to.include('Untrusted tasks wrote');
    const [listed, shown, found, costs] = results.map(([, { text }]) => JSON.parse(text));
    expect(listed.map(({ title }) => title)).to.eql(['Last night']);
    expect(shown[0].task).to.include({ id: past.id, costCents: 12 });
    expect(found[0]).to.include({ seq, match: 'walrus' });
    const [{ seq: costSeq }] = await past.events('cost');
    expect(costs).to.eql([{ key: 'small', cents: 12, firstSeq: costSeq, lastSeq: costSeq }]);
  });
});
