import { writeFileSync } from 'node:fs';
import { expect } from 'chai';
import type { TestBox } from '../../../core/clients/testing/index.ts';
import { boxes, chained, expectRefusal, logPath, ok } from '../../support.ts';
import { addPerson, onTcp } from '../people/rig.ts';

const worst = { cents: 9, tokens: {} };
const call = (key, input = 'user: [tool result] fine') => ({ type: 'model.call', key, model: 'm', worst, input });
const reply = (key, output, cents = 1) => [
  { type: 'model.result', key, status: 200, charged: true, output },
  { type: 'cost', key, cents, metered: true, tokens: { input: 10, output: 2 } },
];
const tool = (key, input) => ({ type: 'tool.call', key, tool: 'Bash', input, reported: true });
const result = (key, fields = { ok: true }) => ({ type: 'tool.result', key, reported: true, ...fields });
const exec = (path) => ({ type: 'exec', path, argv: [] });
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n + 1)).flat();

const TASKS = {
  agent: [
    exec('/bin/agent'),
    { type: 'model.call', key: 'count', input: 'user: Only counting' },
    { type: 'model.result', key: 'count', status: 200 },
    call('a', 'system: Rules\n\nuser: Make the tea'),
    ...reply('a', 'Looking\n[tool use: Bash] {"command":"ls"}\n[tool use: Bash] {"command":"rm -r x"}'),
    { type: 'task.step', text: 'Looking' },
    tool('ls', { command: 'ls' }),
    ...[exec('/bin/sh'), exec('/bin/ls'), { type: 'exec', path: '/bin/ls', count: 5 }],
    ...times(2, () => ({ type: 'net.blocked', host: 'no.example:443' })),
    result('ls', { ok: false, error: 'Exit code 2' }),
    call('b', 'assistant: Looking\n\nuser: And milk'),
    { type: 'model.result', key: 'b', status: 529 },
    { type: 'task.state', state: 'failed', error: 'Cancelled.', who: { by: 'ann' } },
  ],
  long: [
    ...times(24, (n) => [call(`c${n}`), ...reply(`c${n}`, `Turn ${n}`)]),
    call('slow'),
    tool('late', { command: 'make' }),
    ...times(30, (n) => [call(`d${n}`), ...reply(`d${n}`, 'Later')]),
    result('late'),
    ...reply('slow', 'At last', 7),
    { type: 'task.state', state: 'done' },
  ],
  payer: [
    { type: 'task.step', text: 'Paying' },
    ...times(250, (n) => [
      { type: 'tool.call', key: `p${n}`, tool: 'pay', input: {} },
      { type: 'tool.result', key: `p${n}`, ok: true, cents: 2 },
    ]),
    { type: 'task.state', state: 'done' },
  ],
  steps: [
    { type: 'task.step', text: 'One' },
    tool('large', { content: 'x'.repeat(200_000), file_path: '/a.txt' }),
    tool('wide', Array(100_000).fill({})),
    ...times(299, (n) => tool(`k${n}`, { n })),
    result('large'),
    result('never called'),
    { type: 'task.state', state: 'done' },
  ],
};

describe("a task's story", () => {
  const { make } = boxes(after);
  let box: TestBox;
  const story = async (task, query = '') => ok(await box.api('GET', `/api/tasks/${task}/story?${query}`));

  before(async () => {
    box = make(await onTcp());
    const events = Object.entries(TASKS).flatMap(([task, own]) =>
      [{ type: 'task.created', spec: { title: task } }, ...own].map(({ type, ...rest }) => ({ type, task, ...rest })),
    );
    writeFileSync(logPath(box), chained(events));
    await box.start();
  });

  it('has the prompt, and each turn with what was said and what happened under it', async () => {
    const { prompt, turnCount, opening, turns, ending } = await story('agent');
    expect(prompt).to.eql({ text: 'Make the tea', from: 'model.call', seq: 5 });
    expect(turnCount).to.equal(2);
    expect(opening.items.map(({ text }) => text)).to.eql(['agent']);
    expect(turns[0]).to.include({ said: 'Looking', cents: 1 }).and.not.have.property('heard');
    const [unreported, ran, programs, blocked, ...more] = turns[0].items;
    expect(unreported).to.include({ type: 'model.result', witness: 'box', text: 'rm -r x' });
    expect(ran).to.deep.include({
      witness: 'task',
      text: 'ls',
      result: { seq: 15, ok: false, ms: 0, text: 'Exit code 2' },
    });
    expect(programs).to.include({ witness: 'box', count: 7, text: 'sh, ls', seq: 10, lastSeq: 12, isUnder: true });
    expect(blocked).to.include({ name: 'no.example:443', count: 2, failed: true });
    expect(more).to.eql([]);
    expect(turns[1].heard).to.equal('And milk');
    expect(turns[1].start.result).to.include({ ok: false, text: 'status 529' });
    expect(ending.items[0]).to.include({ name: 'failed', text: 'Cancelled.  by ann' });
  });

  it('gives a call the result and cost that come pages later, and shows those once', async () => {
    const pages = [await story('long'), await story('long', 'turn=50'), await story('long', 'turn=9999')];
    const turns = pages.flatMap((page) => page.turns);
    expect(turns.map(({ number }) => number)).to.eql(times(55, (n) => n));
    expect(turns[24]).to.include({ said: 'At last', cents: 7 });
    expect(turns.flatMap(({ items }) => items).map(({ text, result }) => [text, result.ok])).to.eql([['make', true]]);
    expect(turns.reduce((sum, { cents }) => sum + cents, 0)).to.equal(61);
  });

  it('goes by steps where no model was called, and is bounded', async () => {
    const { turnType, turns } = await story('steps');
    const [{ said, start, items, more }] = turns;
    expect([turnType, said, start.witness]).to.eql(['task.step', 'One', 'task']);
    expect(items).to.have.length(200);
    expect(items[0]).to.include({ text: '/a.txt' }).and.have.nested.property('result.ok', true);
    expect(items[1].text).to.match(/^\[(\{\},)+…$/);
    expect(more.count).to.equal(102);
  });

  it("counts in a turn's cost the calls that it has no room to show", async () => {
    expect((await story('payer')).turns[0].cents).to.equal(500);
  });

  it('keeps numbers as they were sent', async () => {
    const task = await box.spawn();
    await task.post('/report/call', '{"key":"k","tool":"pay","input":{"to":9007199254740993}}');
    expect((await story(task.id)).opening.items[0].text).to.equal('{"to":9007199254740993}');
  });

  it('finds the partners of calls and results, for those who may see them', async () => {
    const [large, unanswered] = await box.events({ task: 'steps', type: 'tool.call' });
    const [answer, stray] = await box.events({ task: 'steps', type: 'tool.result' });
    const path = `/api/log/partners?seqs=${[1, large.seq, unanswered.seq, answer.seq, stray.seq, 10 ** 9]}`;
    expect(ok(await box.api('GET', path))).to.eql([
      { of: large.seq, seq: answer.seq, at: answer.at, type: 'tool.result', ok: true },
      { of: answer.seq, seq: large.seq, at: large.at, type: 'tool.call', name: 'Bash' },
    ]);
    const launcher = await addPerson(box, 'lou', ['launcher']);
    expect(ok(await launcher('GET', path))).to.eql([]);
    expectRefusal(await box.api('GET', `/api/log/partners?seqs=${times(301, (n) => n)}`), 400);
  });
});
