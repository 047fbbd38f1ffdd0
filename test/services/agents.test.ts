// The real Claude Code and Codex, as .ci/agents installs them. They run only inside confined tasks with no hosts,
// with made-up keys, against a mock model on loopback.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { needsRoot, sharedBox, until } from '../support.ts';

const FOLDER = process.env.BOXLOG_TEST_AGENTS ?? '/opt/boxlog-agents';
const program = (name) => join(FOLDER, 'node_modules/.bin', name);
const PROMPT = 'Make the tea';
const SPEND = { cents: 500, on: 'tea' };

const AGENTS = {
  claude: {
    command: [program('claude'), '-p', PROMPT, '--allowedTools', 'Bash'],
    shell: (command) => ({ tool: 'Bash', input: { command } }),
    spend: { tool: 'mcp__boxlog__example_spend', input: SPEND },
    keyOf: (headers) => headers['x-api-key'],
  },
  codex: {
    command: [program('codex'), 'exec', '--skip-git-repo-check', PROMPT],
    shell: (cmd) => ({ tool: 'exec_command', input: { cmd } }),
    spend: { namespace: 'mcp__boxlog', tool: 'example_spend', input: SPEND },
    keyOf: (headers) => headers.authorization.replace('Bearer ', ''),
  },
};

describe('real agents', () => {
  needsRoot('confining an agent');
  before(function () {
    if (Object.keys(AGENTS).every((name) => existsSync(program(name)))) return;
    console.log('    (skipped: install the agents with .ci/agents)');
    this.skip();
  });

  const rig = { model: undefined };
  const box = sharedBox(async () => {
    rig.model = await startMockModel();
    return { isolated: true, apps: ['example'], vault: rig.model.vault, env: { BOX_APPROVAL_WAIT_MS: '200' } };
  });
  after(() => rig.model?.close());

  async function run(name, turns, { flags = [], args = [] } = {}) {
    Object.assign(rig.model, { turns, requests: [] });
    const command = [...AGENTS[name].command, ...args];
    const printed = await box.cli(['run', '--mount', FOLDER, '--agent', name, ...flags, '--', ...command]);
    const task = (await box.api('GET', '/api/tasks')).json.at(-1);
    const events = await box.events({ task: task.id });
    return { ...printed, task, of: (type) => events.filter((event) => event.type === type) };
  }

  for (const [name, { shell, spend, keyOf }] of Object.entries(AGENTS)) {
    describe(name, () => {
      it('is recorded in full, and never holds the key', async () => {
        const turns = [
          { say: 'Looking', ...shell('boxlog step Inside && seq 1 3000') },
          shell('env; exit 3'),
          spend,
          { say: 'All done' },
        ];
        const running = run(name, turns, { flags: ['--tool', 'example.spend'] });
        await box.approve((await box.waitForApproval(60_000)).id);
        const { code, stdout, stderr, task, of } = await running;

        expect({ code, stdout }, stderr).to.deep.equal({ code: 0, stdout: 'All done\n' });
        expect(task).to.include({ state: 'done', summary: 'All done' });
        expect(of('task.step').map(({ text }) => text)).to.deep.equal(['Looking', 'Inside', 'All done']);
        expect(of('tool.call').map(({ tool }) => tool)).to.deep.equal(['Bash', 'Bash', 'example.spend']);
        expect(of('tool.result').map(({ key }) => key)).to.deep.equal(of('tool.call').map(({ key }) => key));
        const [long, failed, paid] = of('tool.result');
        expect(long.output).to.include({ truncated: true });
        expect(failed.error).to.include('Exit code 3');
        expect(paid).to.include({ ok: true, cents: 500 });
        const metered = of('cost').filter((cost) => cost.metered);
        expect(metered.map(({ tokens }) => tokens)).to.deep.equal(
          Array(4).fill({ input: 100, output: 20, cacheWrite: 0, cacheRead: 50 }),
        );
        const [own, ...more] = of('cost').filter((cost) => !cost.metered);
        expect(own).to.deep.include({
          reported: true,
          tokens: { input: 400, output: 80, cacheWrite: 0, cacheRead: 200 },
        });
        expect(task.costCents).to.be.closeTo(SPEND.cents + 4 * metered[0].cents, 1e-9);
        const [first, second] = of('model.call').map(({ input }) => input);
        expect(first).to.include(PROMPT);
        expect(second).to.include('Looking').and.not.include(PROMPT);
        expect([...more, ...of('net.blocked')]).to.deep.equal([]);
        expect(of('task.state').at(-1)).to.not.have.property('refused');

        expect(rig.model.requests.map(({ headers }) => keyOf(headers))).to.deep.equal(Array(4).fill(rig.model.key));
        expect(JSON.stringify(rig.model.requests.at(-1).body))
          .to.include('_API_KEY=')
          .and.not.include(rig.model.key);
      });

      it('does not run a tool whose call cannot be logged', async () => {
        const { of } = await run(name, [shell('echo ran-$((6*7))'), { say: 'Stopped' }], {
          flags: ['--quota', '1', '--no-programs'],
        });
        expect(of('tool.call')).to.deep.equal([]);
        const told = JSON.stringify(rig.model.requests.at(-1).body);
        expect(told).to.include('boxlog could not record this tool use').and.not.include('ran-42');
      });

      it('waits at the cap for a yes, and fails in plain words after a no', async () => {
        const costly = { ...shell('true'), usage: { input: 1, output: 100_000 } };
        const running = run(name, [costly, { say: 'Never' }], { flags: ['--budget-cents', '0'] });
        const { id } = await box.waitForApproval(60_000);
        // Longer than a request is held, so that the agent has met a 429.
        await sleep(600);
        await box.approve(id);
        await box.deny((await box.waitForApproval(60_000)).id);
        const { task } = await running;
        expect(task.error).to.match(/^The task hit its cap on model spending, and a person refused more/);
        expect(rig.model.requests).to.have.length(1);
      });

      it('is charged for the call that it was stopped in', async () => {
        const running = run(name, [{ say: 'Thinking', until: new Promise(() => {}) }]);
        await until('the request', () => rig.model.requests.length, 60_000);
        const { id } = (await box.api('GET', '/api/tasks')).json.at(-1);
        await box.api('POST', `/api/tasks/${id}/finish`, { ok: false });
        const { task, of } = await running;
        expect(of('cost').map(({ estimated }) => estimated)).to.deep.equal([true]);
        expect(task.costCents).to.be.above(0);
      });

      it("fails with the model's error", async () => {
        const { code, task } = await run(name, [{ status: 400 }]);
        expect(code).to.equal(1);
        expect(task.error).to.include('The mock model refuses.');
      });
    });
  }

  it("keeps Claude Code's own settings and output format, and records a refused tool", async () => {
    const settings = { disableAllHooks: true, env: { GREETING: 'hello' } };
    const turns = [AGENTS.claude.shell('echo $GREETING'), { tool: 'Write', input: { file_path: 'a', content: '' } }];
    const args = ['--output-format', 'json', '--settings', JSON.stringify(settings)];
    const { stdout, of } = await run('claude', [...turns, { say: 'All done' }], { args });
    expect(JSON.parse(stdout)).to.include({ type: 'result', result: 'All done' });
    expect(of('tool.result').map(({ ok, output }) => [ok, output?.stdout])).to.deep.equal([
      [true, 'hello'],
      [false, undefined],
    ]);
  });

  it("records the tools of Claude Code's subagents", async () => {
    const delegate = { tool: 'Agent', input: { description: 'Look', prompt: 'Look', run_in_background: false } };
    const { task, of } = await run('claude', [
      delegate,
      AGENTS.claude.shell('ls'),
      { say: 'Seen' },
      { say: 'All done' },
    ]);
    expect(of('tool.call').map(({ tool }) => tool)).to.deep.equal(['Agent', 'Bash']);
    expect(of('tool.result').map(({ ok }) => ok)).to.deep.equal([true, true]);
    expect(task.summary).to.equal('All done');
  });

  it('takes the MCP and hook settings of docs/agents.md', async () => {
    const page = readFileSync(new URL('../../docs/agents.md', import.meta.url), 'utf8');
    const [mcp, hooks] = page
      .split('```json')
      .slice(1)
      .map((part) => part.split('```')[0].trim());
    const { command, shell, spend } = AGENTS.claude;
    rig.model.turns = [shell('ls'), shell('exit 3'), spend, { say: 'All done' }];
    const task = await box.spawn({
      command: [...command, 'mcp__boxlog', '--mcp-config', mcp, '--settings', hooks],
      mounts: [FOLDER],
      upstreams: ['anthropic'],
      tools: ['example.spend'],
      // The model's cost counts toward it too.
      budgetCents: SPEND.cents + 100,
    });
    expect(await task.ended(60_000)).to.include({ state: 'done' });
    expect((await task.events('tool.result')).map(({ ok }) => ok)).to.deep.equal([true, false, true]);
  });

  it('gives Codex a web search only if the task may search, and then of the cache', async () => {
    const searches = async (flags) => {
      const args = ['--model', 'gpt-5.4', '--config', 'sandbox_mode="workspace-write"'];
      const { of } = await run('codex', [AGENTS.codex.shell('echo x > a'), { say: 'All done' }], { flags, args });
      expect(of('tool.result').map(({ ok }) => ok)).to.deep.equal([true]);
      return rig.model.requests[0].body.tools.filter(({ type }) => type === 'web_search');
    };
    expect(await searches([])).to.deep.equal([]);
    expect(await searches(['--model-tool', 'web_search'])).to.deep.equal([
      { type: 'web_search', external_web_access: false },
    ]);
  });

  it("refuses Claude Code's web search, and tells the model why", async () => {
    const search = { tool: 'WebSearch', input: { query: 'tea' } };
    const { of } = await run('claude', [search, { say: 'All done' }], { args: ['WebSearch'] });
    expect(of('net.blocked').map(({ host }) => host.replace(/^[^/]*/, ''))).to.deep.equal([
      '/v1/messages [web_search]',
    ]);
    expect(JSON.stringify(rig.model.requests.at(-1).body)).to.include('--model-tool web_search');
  });

  it("records Codex's searches, and the patches that its scripts apply", async () => {
    const apply = (change) =>
      `await tools.apply_patch(${JSON.stringify(`*** Begin Patch\n${change}\n*** End Patch`)});`;
    const script = apply('*** Add File: a\n+x') + apply('*** Delete File: missing');
    const turns = [{ search: 'tea', tool: 'exec', input: script }, { say: 'All done' }];
    const { stdout, of } = await run('codex', turns, { args: ['--json', '--sandbox', 'workspace-write'] });
    expect(JSON.parse(stdout.trim().split('\n').at(-1))).to.include({ type: 'turn.completed' });
    expect(of('tool.call').map(({ tool }) => tool)).to.deep.equal(['web_search', 'apply_patch', 'apply_patch']);
    expect(of('tool.result').map(({ ok }) => ok)).to.deep.equal([true, true, false]);
  });
});
