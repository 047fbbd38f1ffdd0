import { expect } from 'chai';
import { boxlog, SECRET, useBox } from './rig.ts';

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

  it('names what is wrong and logs nothing', async () => {
    const task = await box.spawn();
    for (const [args, error] of [
      [[], /Give the text/],
      [['a', '--data', '{oops'], /^--data is not valid JSON/],
      [['a', '--summary', '--data', '[1]'], /must be a JSON object/],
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
