// `boxlog agent` around a stand-in that prints an agent's events. The real programs are in test/services.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { folders } from '../../support.ts';
import { boxlog, useBox } from './rig.ts';

const assistant = (block, parent_tool_use_id = null) => ({
  type: 'assistant',
  message: { content: [block] },
  parent_tool_use_id,
});
const said = (text) => assistant({ type: 'text', text });
const usage = (turns) => ({
  inputTokens: 10 * turns,
  outputTokens: turns,
  cacheCreationInputTokens: 0,
  cacheReadInputTokens: 0,
  costUSD: 0.1 * turns,
});
const result = (text, turns = 1) => ({ type: 'result', result: text, modelUsage: { model: usage(turns) } });

describe('boxlog agent', () => {
  const box = useBox();
  const folder = folders();

  /** The stand-in prints `events`, then runs `script`, in which `hook(event)` runs the hook that it was given. */
  async function run(name, events, { args = [], script = '', spec = {} } = {}) {
    const task = await box.spawn(spec);
    const program = join(folder(), 'agent.cjs');
    const lines = events.map((event) => `${typeof event === 'string' ? event : JSON.stringify(event)}\n`).join('');
    writeFileSync(
      program,
      `const settings = () => require(process.argv[process.argv.indexOf('--settings') + 1]);
       const hook = (event) =>
         require('child_process').execSync(settings().hooks.PreToolUse[0].hooks[0].command, { input: JSON.stringify(event) });
       process.stdout.write(${JSON.stringify(lines)}, () => { ${script} });`,
    );
    const printed = await boxlog(task, ['agent', name, '--', process.execPath, program, ...args]);
    return { ...printed, task };
  }

  it('logs messages once, makes the last the summary, and prints only the answer', async () => {
    const aside = assistant({ type: 'text', text: 'Aside' }, 'toolu_1');
    const { code, stdout, task } = await run('claude', [said('One\u2028two'), said('Done'), aside, result('Done')]);
    expect({ code, stdout }).to.deep.equal({ code: 0, stdout: 'Done\n' });
    expect((await task.events('task.step')).map(({ text }) => text)).to.deep.equal(['One\u2028two', 'Done', 'Aside']);
    expect(await task.finish()).to.include({ summary: 'Done' });
  });

  it('prints the format that was asked for', async () => {
    const events = [said('Done'), result('Done')];
    const print = async (...args) => (await run('claude', events, { args })).stdout;
    expect(JSON.parse(await print('--output-format=json'))).to.deep.equal(events[1]);
    expect(JSON.parse(await print('--output-format', 'json', '--verbose'))).to.deep.equal(events);
    expect(await print('--output-format', 'stream-json')).to.equal(
      events.map((e) => `${JSON.stringify(e)}\n`).join(''),
    );
  });

  it('counts running totals once, also when they start again', async () => {
    const { task } = await run('claude', [result('a', 2), result('b', 3), result('c', 3), result('d', 1)]);
    const costs = (await task.events('cost')).map(({ cents, tokens }) => [cents, tokens.input]);
    expect(costs).to.deep.equal([
      [20, 20],
      [10, 10],
      [10, 10],
    ]);
  });

  it('gives every call a result', async () => {
    const call = assistant({ type: 'tool_use', id: 'refused', name: 'Bash', input: {} });
    const refusal = { type: 'tool_result', tool_use_id: 'refused', is_error: true, content: 'No' };
    const script = "hook({ hook_event_name: 'PreToolUse', tool_name: 'Bash', tool_use_id: 'cut/off' })";
    const { task } = await run('claude', [call, { type: 'user', message: { content: [refusal] } }], { script });
    expect((await task.events('tool.call')).map(({ key }) => key)).to.have.members(['refused', 'cut/off']);
    const results = (await task.events('tool.result')).map(({ key, ok }) => [key, ok]);
    expect(results).to.deep.equal([
      ['refused', false],
      ['cut/off', false],
    ]);
  });

  it('still gives the answer when it cannot be logged', async () => {
    const long = 'x'.repeat(200_000);
    const { stdout, task } = await run('claude', [said(long), result(long)]);
    expect(stdout).to.equal(`${long}\n`);
    expect((await task.events('task.step'))[0].data).to.include({ truncated: true, bytes: 200_000 });
    const full = await run('claude', [said('Done'), result('Done')], { spec: { quota: { totalBytes: 1 } } });
    expect(full.stdout).to.equal('Done\n');
    expect(full.stderr).to.include('could not record a message');
  });

  it('passes on other output and the exit code', async () => {
    expect(await run('claude', ['1.0 (Agent)'], { script: 'process.exit(7)' })).to.include({
      code: 7,
      stdout: '1.0 (Agent)\n',
    });
    expect(await run('claude', [], { script: "process.kill(process.pid, 'SIGKILL')" })).to.include({ code: 137 });
    expect(await boxlog(await box.spawn(), ['agent', 'claude', '--', '/no/claude'])).to.include({ code: 127 });
  });

  it("records Codex's answer and uncached tokens", async () => {
    const events = [
      { type: 'item.completed', item: { type: 'agent_message', text: 'Done' } },
      { type: 'turn.completed', usage: { input_tokens: 100, cached_input_tokens: 30, output_tokens: 5 } },
    ];
    const { stdout, task } = await run('codex', events, { args: ['exec'] });
    expect(stdout).to.equal('Done\n');
    expect((await task.events('cost'))[0].tokens).to.deep.equal({ input: 70, output: 5, cacheWrite: 0, cacheRead: 30 });
  });

  it("leaves Codex's sandbox on where the task is not confined", async () => {
    const script = 'console.log(process.argv.join(" "))';
    const { stdout } = await run('codex', [], { args: ['exec', '-s', 'read-only'], script });
    expect(stdout).to.include('exec -s read-only').and.not.include('default_permissions');
  });

  it("turns Codex's web search off, unless the user says otherwise", async () => {
    const script = 'console.log(process.argv.filter((word) => word.startsWith("web_search")).join())';
    const { stdout } = await run('codex', [], { args: ['exec', '-c', 'web_search="live"'], script });
    expect(stdout).to.equal('web_search="disabled",web_search="live"\n');
  });

  it('does not bring back hooks that the user turned off', async () => {
    const given = { disableAllHooks: true, hooks: { Stop: [{}] } };
    const script = 'console.log(Object.keys(settings().hooks).join())';
    const { stdout } = await run('claude', [], { args: ['--settings', JSON.stringify(given)], script });
    expect(stdout).to.equal('PreToolUse,PostToolUse\n');
  });

  it('refuses a command that could not be recorded', async () => {
    for (const [name, args, cause] of [
      ['claude', ['--bare'], /hooks/],
      ['codex', ['exec', '--disable', 'hooks'], /hooks/],
      ['codex', [], /codex exec/],
    ]) {
      const { code, stdout, stderr } = await run(name, ['started'], { args });
      expect({ code, stdout }).to.deep.equal({ code: 1, stdout: '' });
      expect(stderr).to.match(cause);
    }
  });
});
