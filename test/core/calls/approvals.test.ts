import { expect } from 'chai';
import { expectRefusal, ok, sharedBox, until } from '../../support.ts';
import { approvalsOf, call, openGate, runs, send, shopOptions, shopper, story } from './shop.ts';

describe('approvals', () => {
  const options = shopOptions();
  const box = sharedBox(() => options());
  const lastAsked = async (task) => (await approvalsOf(box, task)).at(-1);

  it('lets a task spend exactly its budget, counting cost events and fractions', async () => {
    const task = await shopper(box, { budgetCents: 1 });
    for (let n = 0; n < 7; n++) ok(await task.post('/cost', { cents: 0.1, what: 'model' }));
    expect(await call(task, 'pay', { cents: 0.3 }, 'a')).to.include({ ok: true });
    expect(await call(task, 'pay', { cents: 0.001 }, 'b')).to.include({ ok: false, pending: true });
    expect(await call(task, 'echo', {}, 'free')).to.include({ ok: true });
  });

  it('counts calls in flight, so that calls made at once cannot share the same room', async () => {
    const task = await shopper(box);
    const sent = Array.from({ length: 12 }, (_, n) => call(task, 'pay', { cents: 30, gate: task.id }, `k${n}`));
    await until('the questions', async () => (await approvalsOf(box, task)).length === 9);
    openGate(box, task.id);
    expect((await Promise.all(sent)).filter((answer) => answer.ok)).to.have.length(3);
    expect((await task.now()).costCents).to.equal(90);
  });

  it('shows the call, and covers that call alone', async () => {
    const task = await shopper(box);
    const input = { cents: 500, to: 'Acme' };
    expect(await call(task, 'pay', input)).to.include({ pending: true });
    const approval = await lastAsked(task);
    expect(approval.id).to.match(new RegExp(`^${task.id}\\.budget\\.pay:[0-9a-f]{16}$`));
    expect(approval).to.include({ task: task.id, costCents: 500, payee: 'Acme', state: 'pending', from: 'box' });
    expect(approval.call).to.deep.include({ tool: 'pay', input });
    await box.approve(approval.id);
    expectRefusal(await send(task, 'pay', { ...input, to: 'Other' }), 409);
    expect(await call(task, 'pay', input)).to.include({ ok: true });
    expect(await story(task)).to.eql([
      'approval.asked',
      'waiting',
      'approval.answered',
      'running',
      'tool.call',
      'tool.result',
    ]);
    expect(await call(task, 'pay', input, 'again')).to.include({ pending: true });
    expect((await lastAsked(task)).id).not.to.equal(approval.id);
    expect(runs(box, task)).to.eql(['k']);
  });

  it('keeps a question small however large the input', async () => {
    const task = await shopper(box);
    await call(task, 'pay', { cents: 500, to: 'x'.repeat(1e6) });
    const approval = await lastAsked(task);
    expect(approval.call.input).to.include({ truncated: true });
    expect(JSON.stringify(approval).length).to.be.below(10_000);
  });

  it('writes a denial as a result with no call, and only the first answer', async () => {
    const task = await shopper(box);
    await call(task, 'pay', { cents: 500 });
    const { id } = await lastAsked(task);
    await box.deny(id);
    expect(await Promise.all([box.approve(id), box.approve(id)])).to.satisfy((all) =>
      all.every(({ state }) => state === 'denied'),
    );
    expect(await call(task, 'pay', { cents: 500 })).to.eql({ ok: false, error: 'not approved' });
    expect(await story(task)).to.eql(['approval.asked', 'waiting', 'approval.answered', 'running', 'tool.result']);
  });

  it("lets no question of the task's stand in for the box's", async () => {
    const task = await shopper(box);
    await call(task, 'pay', { cents: 500 });
    const key = (await lastAsked(task)).id.slice(task.id.length + 1);
    ok(await task.post('/ask', { question: 'Harmless?', key, from: 'box', costCents: 500 }));
    expect(await box.approve(`${task.id}.task.${key}`)).to.include({ from: 'task' });
    expect(await call(task, 'pay', { cents: 500 })).to.include({ pending: true });
  });

  it('keeps a task waiting while any question is pending, whatever its key', async () => {
    const task = await shopper(box);
    const ask = (key) => task.post('/ask', { question: 'Go?', key });
    const keys = ['a/b?c#d %2F', '../é'];
    for (const key of [...keys, ...keys]) expect(ok(await ask(key))).to.eql({ pending: true });
    expectRefusal(await task.post('/ask', { question: 'Go?', key: keys[0], costCents: 5 }), 409);
    expectRefusal(await task.post('/ask', { question: 'Stop?', key: keys[0] }), 409);
    await box.approve(`${task.id}.task.${keys[0]}`);
    expect((await task.now()).state).to.equal('waiting');
    await box.deny(`${task.id}.task.${keys[1]}`);
    expect((await task.now()).state).to.equal('running');
    expect([ok(await ask(keys[0])), ok(await ask(keys[1]))]).to.eql([{ approved: true }, { approved: false }]);
  });

  it("relays a tool's own question", async () => {
    const task = await shopper(box);
    expect(await call(task, 'confirm', {})).to.include({ pending: true });
    const { id, from } = await until('the question', () => lastAsked(task));
    expect(id).to.match(new RegExp(`^${task.id}\\.tool\\.k\\.ask\\.[0-9a-f]{8}$`));
    expect(from).to.equal('tool');
    await box.approve(id);
    expect(await call(task, 'confirm', {})).to.eql({ ok: true, output: true });
  });

  for (const [route, by] of [
    ['finish', 'task ended'],
    ['undo', 'undo'],
  ]) {
    it(`denies what is pending at ${route}`, async () => {
      const task = await shopper(box);
      await call(task, 'pay', { cents: 500 });
      ok(await box.api('POST', `/api/tasks/${task.id}/${route}`, { ok: true }));
      expect(await box.approve((await lastAsked(task)).id)).to.include({ state: 'denied', by });
      expect(runs(box, task)).to.eql([]);
    });
  }

  it('refuses an answer that is not true or false, or has no question', async () => {
    const task = await shopper(box);
    await task.post('/ask', { question: 'Go?', key: 'k' });
    for (const body of [{}, { approved: 'false' }, { approved: 1 }]) {
      expectRefusal(await box.api('POST', `/api/approvals/${task.id}.task.k`, body), 400, /approved/);
    }
    expectRefusal(await box.api('POST', '/api/approvals/nothing', { approved: true }), 404);
  });

  describe('while the request waits', () => {
    const patient = sharedBox(() => options(60_000));

    it('runs the call once when it is approved, for every request that waits', async () => {
      const task = await shopper(patient);
      const sent = Array.from({ length: 5 }, () => call(task, 'pay', { cents: 500 }));
      await patient.approve();
      expect(await Promise.all(sent)).to.eql(Array(5).fill({ ok: true, output: { paid: 500 } }));
      expect(runs(patient, task)).to.eql(['k']);
    });

    it("serves a fake worker's call and ask", async () => {
      const task = await patient.fake(['call pay {"cents":500}', 'ask Ship it?'], { tools: ['pay'] });
      await patient.approve();
      await patient.deny();
      expect(await task.waitForState('done')).to.include({ costCents: 500, step: 'ask Ship it?: denied' });
    });
  });
});
