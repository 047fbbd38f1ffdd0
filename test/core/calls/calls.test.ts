import { expect } from 'chai';
import { expectRefusal, HIDDEN, logText, ok, sharedBox, until } from '../../support.ts';
import { approvalsOf, call, openGate, runs, SHOP_KEY, send, shopOptions, shopper, story } from './shop.ts';

describe('calls', () => {
  const options = shopOptions();
  const box = sharedBox(() => options());

  it("lists only the task's own tools, each with a schema", async () => {
    const task = await shopper(box, { tools: ['echo', 'missing'] });
    expect(ok(await task.get('/tools'))).to.eql([{ name: 'echo', description: 'echo', input: { type: 'object' } }]);
  });

  it('logs the call, then the result, and counts the cost once', async () => {
    const task = await shopper(box);
    for (const input of [
      { cents: 7, to: 'a' },
      { to: 'a', cents: 7 },
    ]) {
      expect(await call(task, 'pay', input)).to.eql({ ok: true, output: { paid: 7 } });
    }
    expect(await story(task)).to.eql(['tool.call', 'tool.result']);
    expect((await task.now()).costCents).to.equal(7);
    expectRefusal(await send(task, 'pay', { cents: 8 }), 409);
    expectRefusal(await send(task, 'safePay', { cents: 7, to: 'a' }), 409);
  });

  it('joins retries to a call that is running', async () => {
    const task = await shopper(box);
    const sent = Array.from({ length: 10 }, () => call(task, 'pay', { cents: 60, gate: task.id }));
    await until('the run', () => runs(box, task).length);
    openGate(box, task.id);
    expect(await Promise.all(sent)).to.eql(Array(10).fill({ ok: true, output: { paid: 60 } }));
    expect(runs(box, task)).to.eql(['k']);
  });

  it('runs a call once though its broker dies under it', async () => {
    const task = await shopper(box);
    const input = { cents: 60, gate: task.id };
    const cutOff = send(task, 'pay', input).catch(() => 'cut off');
    await until('the run', () => runs(box, task).length);
    process.kill((await task.now()).brokerPid, 'SIGKILL');
    expect(await cutOff).to.equal('cut off');
    openGate(box, task.id);
    expect(await until('the new broker', () => call(task, 'pay', input))).to.include({ ok: true });
    expect(runs(box, task)).to.eql(['k']);
  });

  it('answers a tool that the task lacks with a result and no call', async () => {
    const task = await shopper(box, { tools: ['missing'] });
    expect((await call(task, 'pay', { cents: 1 }, 'a')).error).to.match(/not among/);
    expect((await call(task, 'missing', {}, 'b')).error).to.match(/no tool missing/);
    expect(await story(task)).to.eql(['tool.result', 'tool.result']);
  });

  it('fails at no cost on input that does not fit, or a cost that is no amount', async () => {
    const task = await shopper(box);
    for (const input of ['{}', '{"cents":"5"}', '{"cents":-5}', '{"cents":1e999}', 'null', '[]']) {
      const answer = ok(await task.post('/call', `{"tool":"pay","key":${JSON.stringify(input)},"input":${input}}`));
      expect(answer.ok, input).to.equal(false);
      expect(answer.error).to.match(/schema|cost/);
    }
    expect(runs(box, task)).to.eql([]);
    expect((await task.now()).costCents).to.equal(0);
  });

  it('fails at no cost whatever a tool throws', async () => {
    const task = await shopper(box);
    const said = { error: /^no stock$/, text: /^no stock$/, object: /no stock/, bare: /./, nothing: /no reason/ };
    for (const [kind, words] of Object.entries(said))
      expect((await call(task, 'fail', { kind }, kind)).error).to.match(words);
    expect((await task.now()).costCents).to.equal(0);
  });

  it('keeps ok and the cost when the output is not JSON', async () => {
    const task = await shopper(box);
    expect(await call(task, 'loop', {})).to.nested.include({ ok: true, 'output.truncated': true });
    expect((await task.now()).costCents).to.equal(1);
  });

  it('gives a tool its key and task, and counts its further costs', async () => {
    const task = await shopper(box);
    expect((await call(task, 'context', {})).output).to.eql({ key: `${task.id}.k`, task: task.id });
    expect((await task.now()).costCents).to.equal(2.5);
  });

  it('never answers a call from a reported result', async () => {
    const task = await shopper(box);
    ok(await task.post('/report/call', { tool: 'pay', input: { cents: 3 }, key: 'k' }));
    ok(await task.post('/report/result', { key: 'k', ok: true, output: 'forged', cents: 50 }));
    expect((await call(task, 'pay', { cents: 3 })).output).to.eql({ paid: 3 });
    expect((await task.now()).costCents).to.equal(3);
  });

  it('aborts the signal when the task ends, and still logs the result', async () => {
    const task = await shopper(box);
    const sent = send(task, 'pay', { cents: 4, gate: 'never', log: 'late' }).catch(() => {});
    await until('the run', () => runs(box, task).length);
    await task.finish();
    await task.waitForEvent({ type: 'tool.result', ok: true, cents: 4 });
    await sent;
    expect(await task.now()).to.include({ state: 'done', costCents: 4 });
  });

  describe('with secrets', () => {
    it('gives the tool the value, and hides it in steps, output and errors', async () => {
      const task = await shopper(box);
      const { output } = await call(task, 'secret', { name: 'SHOP_KEY' });
      expect(output).to.include({ value: HIDDEN, length: SHOP_KEY.length });
      expect(output.basic).to.include(HIDDEN);
      // The second error is cut in the middle of where the value stood.
      for (const fail of [1, 1990]) {
        expect((await call(task, 'secret', { name: 'SHOP_KEY', fail }, `f${fail}`)).error).to.include('x[a vault');
      }
      expect(logText(box)).not.to.include(SHOP_KEY.slice(0, 7));
    });

    it('knows a retry whose input has since become a secret, and hides it in the answer', async () => {
      const task = await shopper(box);
      const spend = { cents: 500, to: 'later-a-secret' };
      await call(task, 'echo', ['later-a-secret', 1], 'done');
      await call(task, 'pay', spend, 'asked');
      ok(await box.api('PUT', '/api/vault/LATER_KEY', { value: 'later-a-secret' }));
      await box.approve((await approvalsOf(box, task))[0].id);
      expect(await call(task, 'echo', ['later-a-secret', 1], 'done')).to.eql({ ok: true, output: [HIDDEN, 1] });
      expectRefusal(await send(task, 'echo', ['later-a-secret', 2], 'done'), 409);
      for (let n = 0; n < 2; n++) expect(await call(task, 'pay', spend, 'asked')).to.include({ ok: true });
      expect(runs(box, task)).to.eql(['asked']);
    });

    it('refuses a name that the tool did not declare or the vault lacks', async () => {
      const task = await shopper(box);
      expect((await call(task, 'secret', { name: 'OTHER_KEY' }, 'a')).error).to.match(/did not declare OTHER_KEY/);
      expect((await call(task, 'secret', { name: 'ABSENT_KEY' }, 'b')).error).to.match(/vault set ABSENT_KEY/);
    });

    it('refuses a key that holds one, and hides one in a tool name or a question', async () => {
      const task = await shopper(box);
      expectRefusal(await send(task, 'echo', {}, SHOP_KEY), 400, /"key"/);
      expectRefusal(await task.post('/ask', { question: 'q', key: SHOP_KEY }), 400, /"key"/);
      expect((await call(task, SHOP_KEY, {})).error).to.include(HIDDEN);
      await call(task, 'pay', { cents: 500, to: SHOP_KEY }, 'p');
      ok(await task.post('/ask', { question: SHOP_KEY, payee: SHOP_KEY, purpose: SHOP_KEY, key: 'q' }));
      expect((await approvalsOf(box, task)).map(({ payee }) => payee)).to.eql([HIDDEN, HIDDEN]);
      expect(logText(box)).not.to.include(SHOP_KEY);
    });
  });

  describe('under the kill switch', () => {
    afterEach(() => box.api('POST', '/api/resume'));

    it("holds new steps, calls and questions, and logs a running tool's result", async () => {
      const task = await shopper(box);
      const running = call(task, 'pay', { cents: 1, gate: task.id });
      await until('the run', () => runs(box, task).length);
      expect(ok(await box.api('POST', '/api/pause')).paused).to.equal(true);
      expectRefusal(await task.post('/step', { text: 'a' }), 503, /paused/);
      expectRefusal(await task.post('/steps', [{ text: 'a' }]), 503);
      expectRefusal(await task.post('/ask', { question: 'q', key: 'q' }), 503);
      expectRefusal(await task.post('/report/call', { tool: 't', input: 1, key: 'r' }), 503);
      expectRefusal(await send(task, 'echo', {}, 'new'), 503);
      openGate(box, task.id);
      expect(await running).to.include({ ok: true });
      expect(await story(task)).to.eql(['tool.call', 'tool.result']);
    });

    it('runs no approved call and starts no task until it is off', async () => {
      const task = await shopper(box);
      await call(task, 'pay', { cents: 500 });
      await box.api('POST', '/api/pause');
      await box.approve((await approvalsOf(box, task))[0].id);
      expectRefusal(await send(task, 'pay', { cents: 500 }), 503);
      const queued = await box.fake('say hello');
      expect((await queued.now()).state).to.equal('queued');
      await box.api('POST', '/api/resume');
      expect(await call(task, 'pay', { cents: 500 })).to.include({ ok: true });
      await queued.waitForState('done');
    });
  });
});
