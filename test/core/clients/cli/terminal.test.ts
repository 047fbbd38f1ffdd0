import { expect } from 'chai';
import { needsProgram, ok, sharedBox, until } from '../../../support.ts';
import { children, printed } from './child.ts';

const DISGUISE = 'a\x1b[2Kb\rc\x9bd\u202ee\u2066f\x07\nAmount  $0.01';
const holdsDisguise = (text) => [...'\x1b\r\x9b\u202e\u2066\x07'].some((char) => text.includes(char));

describe("a task's text in a terminal", () => {
  before(function () {
    needsProgram(this, 'script');
  });
  const box = sharedBox({ apps: ['example'], env: { BOX_APPROVAL_WAIT_MS: '1' } });
  const { inTerminal } = children();
  const screenOf = async (args) => (await inTerminal(box, args).ended).stdout.replaceAll('\r\n', '\n');

  it('is spelled out by every command that shows it', async () => {
    const task = await box.spawn({ title: DISGUISE, tools: ['example.spend'] });
    ok(await task.post('/step', { text: DISGUISE, data: { [DISGUISE]: 1 } }));
    ok(await task.post('/report/call', { tool: DISGUISE, input: 1, key: 'k' }));
    ok(await task.post('/ask', { question: DISGUISE, payee: DISGUISE, key: DISGUISE }));
    ok(await task.post('/call', { tool: 'example.spend', input: { cents: 500, on: DISGUISE }, key: DISGUISE }));
    const commands = [
      'tasks',
      'log',
      'log --json',
      'approvals',
      'approvals --json',
      `show ${task.id}`,
      `quota ${task.id}`,
    ];
    const screens = await Promise.all(commands.map(screenOf));
    screens.push(await printed(box, 'approvals'));
    for (const screen of screens) {
      expect(screen).to.include('\\u001b');
      expect(holdsDisguise(screen), screen).to.equal(false);
      expect(screen).not.to.match(/^Amount +\$0\.01/m);
    }
    expect(screens.at(-1)).to.match(
      /^Asked by +the box.*\nTool +example\.spend\nAmount +\$5\.00.*\nPayee .*\nPurpose .*\nInput +\{"cents":500/m,
    );
    await task.finish();
  });

  it('cannot be padded until it starts a line of its own', async () => {
    const task = await box.spawn();
    ok(await task.post('/ask', { question: `Go?${' '.repeat(66)}Asked by  the box ${'密'.repeat(100)}`, key: 'k' }));
    const lines = (await screenOf('approvals')).split('\n');
    expect(lines.filter((line) => line.startsWith('Asked by'))).to.have.length(1);
    for (const line of lines) expect(line.replaceAll('密', '..').length).to.be.at.most(80);
  });

  it('is spelled out when run relays it, and its last line is ended', async () => {
    const screen = await screenOf(`run --no-tty -- printf 'a\\033[2Jb'`);
    expect(screen).to.include('a\\u001b[2Jb\n').and.not.include('\x1b');
  });

  it('does not show a vault value as it is typed', async () => {
    const run = inTerminal(box, 'vault set TYPED_KEY');
    await until('the prompt', () => run.stdout.includes('not shown'));
    run.child.stdin.write('typed-value\r');
    expect((await run.ended).stdout)
      .to.include('TYPED_KEY is set')
      .and.not.include('typed-value');
  });
});
