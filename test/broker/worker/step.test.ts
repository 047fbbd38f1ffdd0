import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'chai';
import { until } from '../../support.ts';
import { BOXLOG, boxlog, SECRET, useBox } from './rig.ts';

describe('boxlog step', () => {
  const box = useBox();

  it('logs text and exact data, and prints the event on request', async () => {
    const task = await box.spawn();
    expect(await boxlog(task, ['step', 'quiet'])).to.deep.equal({ code: 0, stdout: '', stderr: '' });
    const { stdout } = await boxlog(task, ['step', 'is', SECRET, '--data', '{"id": 9007199254740993}', '--json']);
    expect(stdout).to.include('"text":"is [a vault key]","data":{"id":9007199254740993}');
  });

  it('takes a summary from standard input', async () => {
    const task = await box.spawn();
    await boxlog(task, ['step', '--summary', '-'], 'Fixed\nit: é\n');
    expect(await task.finish()).to.include({ summary: 'Fixed\nit: é' });
  });

  it('logs a key once', async () => {
    const task = await box.spawn();
    const codes = [];
    for (const text of ['-h', '-h', 'other']) codes.push((await boxlog(task, ['step', '--key', 'k', '--', text])).code);
    expect(codes).to.deep.equal([0, 0, 1]);
    expect((await task.events('task.step')).map(({ text }) => text)).to.deep.equal(['-h']);
  });

  it('logs each line with --lines, in order, and names the one that it could not', async () => {
    const task = await box.spawn();
    const numbers = Array.from({ length: 1000 }, (_, n) => `${n}`);
    const input = `\ufeff{"é\r\n\n  ${SECRET}\n${'x'.repeat(70_000)}\n${numbers.join('\n')}`;
    const { code, stdout, stderr } = await boxlog(task, ['step', '--lines', '--json', '--data', '1'], input);
    expect([code, stderr]).to.eql([1, 'Line 4 was not logged. The body is over the limit of 65,536 bytes.\n']);
    const events = await task.events('task.step');
    expect(events.map(({ text }) => text)).to.eql(['{"é', '  [a vault key]', ...numbers]);
    expect(events[0].data).to.equal(1);
    expect(stdout).to.equal(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  });

  it('logs lines as they arrive, once and in order, through a pause and the death of its broker', async () => {
    const task = await box.spawn();
    const child = spawn(process.execPath, [BOXLOG, 'step', '--lines'], { env: { BOX_SOCKET: task.socket } });
    const exited = once(child, 'exit');
    child.stdin.write('first\n');
    await task.waitForEvent({ type: 'task.step' });
    await box.api('POST', '/api/pause', {});
    const numbers = Array.from({ length: 2000 }, (_, n) => `${n}`);
    child.stdin.end(numbers.join('\n'));
    await until('a refusal', async () => (await box.api('GET', '/api/status')).json.refused.unavailable);
    await box.api('POST', '/api/resume', {});
    process.kill((await task.now()).brokerPid, 'SIGKILL');
    expect(await exited).to.eql([0, null]);
    expect((await task.events('task.step')).map(({ text }) => text)).to.eql(['first', ...numbers]);
  });

  it('names what is wrong and logs nothing', async () => {
    const task = await box.spawn();
    for (const [args, error] of [
      [[], /Give the text/],
      [['a', '--data', '{oops'], /^--data is not valid JSON/],
      [['a', '--summary', '--data', '[1]'], /must be a JSON object/],
      [['a', '--lines'], /takes no TEXT/],
      [['a', '--nonsense'], /--nonsense/],
      [['x'.repeat(70_000)], /65,?536/],
    ]) {
      const { code, stderr } = await boxlog(task, ['step', ...args]);
      expect(code).to.equal(1);
      expect(stderr).to.match(error);
    }
    expect(await task.events('task.step')).to.deep.equal([]);
  });
});

describe('outside a task', () => {
  for (const args of [['step', 'a'], ['hook'], ['mcp'], ['fake'], ['agent', 'claude', '--', 'true']]) {
    it(`boxlog ${args[0]} has help, and says how to get inside one`, async () => {
      expect((await boxlog({}, [args[0], '--help'])).stdout).to.include(`Usage: boxlog ${args[0]}`);
      const { code, stderr } = await boxlog({}, args);
      expect(code).to.equal(args[0] === 'hook' ? 2 : 1);
      expect(stderr).to.include('boxlog run --');
    });
  }
});
