import { expect } from 'chai';
import { boxlog, SECRET, useBox } from './rig.ts';

const use = { tool_name: 'Bash', tool_use_id: 'toolu_1', tool_input: { command: 'ls' } };
const hook = (task, name, fields = {}) =>
  boxlog(task, ['hook'], JSON.stringify({ hook_event_name: name, ...use, ...fields }));

describe('boxlog hook', () => {
  const box = useBox();
  const reported = async (task) => (await task.events()).filter((event) => event.reported);

  it('records calls and results once, and prints nothing', async () => {
    const task = await box.spawn();
    await hook(task, 'PreToolUse');
    expect(await hook(task, 'PreToolUse')).to.deep.equal({ code: 0, stdout: '', stderr: '' });
    await hook(task, 'PostToolUse', { tool_response: { stdout: 'a' } });
    await hook(task, 'PostToolUseFailure', { tool_use_id: 'toolu_2', error: 'Exit code 1' });
    const [call, result, failed, ...more] = await reported(task);
    expect(call).to.deep.include({ type: 'tool.call', key: 'toolu_1', tool: 'Bash', input: { command: 'ls' } });
    expect(result).to.deep.include({ type: 'tool.result', key: 'toolu_1', ok: true, output: { stdout: 'a' } });
    expect(failed).to.include({ key: 'toolu_2', ok: false, error: 'Exit code 1' });
    expect(more).to.deep.equal([]);
  });

  it("leaves the box's own tools and other events alone", async () => {
    const task = await box.spawn();
    expect(await hook(task, 'PreToolUse', { tool_name: 'mcp__boxlog__example_spend' })).to.include({ code: 0 });
    expect(await boxlog(task, ['hook'], '{"hook_event_name": "Stop"}')).to.include({ code: 0 });
    expect(await reported(task)).to.deep.equal([]);
  });

  it('clips a large output without leaving part of a secret', async () => {
    const task = await box.spawn();
    await hook(task, 'PostToolUse', { tool_response: `${SECRET} `.repeat(10_000) });
    const [{ output }] = await reported(task);
    expect(output).to.have.keys('truncated', 'bytes', 'sha256', 'start');
    expect(output.start).to.include('[a vault key]').and.not.include('s');
    expect(output.start.length).to.be.at.most(4096);
  });

  it('records the size and hash of an input that no request could carry', async () => {
    const task = await box.spawn();
    expect(await hook(task, 'PreToolUse', { tool_input: 'x'.repeat(11_000_000) })).to.include({ code: 0 });
    const [{ input }] = await reported(task);
    expect(input).to.have.keys('truncated', 'bytes', 'sha256').and.include({ bytes: 11_000_002 });
  });

  describe('blocks the tool', () => {
    const expectBlocked = ({ code, stderr }, cause) => {
      expect(code).to.equal(2);
      expect(stderr).to.match(cause);
    };

    it('on input that it cannot read', async () => {
      const task = await box.spawn();
      for (const input of ['', '{', 'null', '{}', '{"hook_event_name": "PreToolUse"}']) {
        expectBlocked(await boxlog(task, ['hook'], input), /The hook's input/);
      }
    });

    it('when the quota is used up', async () => {
      expectBlocked(await hook(await box.spawn({ quota: { totalBytes: 1 } }), 'PreToolUse'), /quota/);
    });

    it('when the box is paused or the broker is gone', async () => {
      const task = await box.spawn();
      await box.api('POST', '/api/pause', {});
      const [paused, gone] = await Promise.all(
        [task, { socket: `${task.socket}.gone` }].map((at) => hook(at, 'PreToolUse')),
      );
      await box.api('POST', '/api/resume', {});
      expectBlocked(paused, /paused/);
      expectBlocked(gone, /does not answer/);
    });

    it('when the broker never answers', async () => {
      const task = await box.spawn();
      const { brokerPid } = await task.now();
      process.kill(brokerPid, 'SIGSTOP');
      const input = JSON.stringify({ hook_event_name: 'PreToolUse', ...use });
      const outcome = await boxlog(task, ['hook', '--timeout', '0.2'], input);
      process.kill(brokerPid, 'SIGCONT');
      expectBlocked(outcome, /No answer in 0.2 seconds/);
    });
  });
});
