import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import { peakMb } from '../../../../scripts/bench/measure.ts';
import { exchange, rawPost, statusesIn } from '../../../broker/raw.ts';
import { approvalsOf, call, openGate, runs, send, shopOptions, shopper } from '../../../core/calls/shop.ts';
import { expectRefusal, ok, sharedBox, until } from '../../../support.ts';

const objects = (count) => `[${'{},'.repeat(count - 1)}{}]`;

describe('what a task can make the core hold', () => {
  const options = shopOptions();
  const box = sharedBox(() => options(5));
  /** What the core has read from all its files and sockets. */
  const readBytes = () => Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${box.pid}/io`, 'utf8'))[1]);

  it('does not grow with replays of a large line, or with the objects in one', async () => {
    const task = await box.spawn();
    const before = peakMb(box.pid);
    const first = ok(await task.post('/report/result', { key: 'k', ok: true, output: 'x'.repeat(9e6) }));
    const answers = await exchange(task.socket, rawPost('/report/result', '{"key":"k","ok":true}').repeat(25));
    expect(statusesIn(answers)).to.eql(Array(25).fill(409));
    expect(ok(await task.post('/report/result', { key: 'k', ok: true, output: first.output }))).to.eql(first);
    expect((await task.post('/report/call', `{"key":"k","tool":"t","input":${objects(2e6)}}`)).status).to.equal(200);
    expect(peakMb(box.pid) - before).to.be.below(100);
  });

  it("takes a pending call's large input once, and again only when it is approved", async () => {
    const task = await shopper(box, { budgetCents: 0 });
    const input = { cents: 5, pad: 'x'.repeat(2e6) };
    expect(await call(task, 'pay', input)).to.include({ pending: true });
    const before = readBytes();
    for (let retry = 0; retry < 3; retry++) expect(await call(task, 'pay', input)).to.include({ pending: true });
    expect(readBytes() - before).to.be.below(1e5);
    await box.approve((await approvalsOf(box, task))[0].id);
    expect(await call(task, 'pay', input)).to.eql({ ok: true, output: { paid: 5 } });
    expect(await call(task, 'pay', input)).to.include({ ok: true });
    expect(runs(box, task)).to.eql(['k']);
    expect((await task.events('tool.call'))[0].input).to.eql(input);
  });

  it('refuses a tool input of too many parts, and gives a tool a large one whole', async () => {
    const task = await shopper(box);
    expectRefusal(
      await task.post('/call', `{"key":"k","tool":"echo","input":${objects(1e6)}}`),
      413,
      /500,000 objects/,
    );
    const input = { rows: Array.from({ length: 20_000 }, (_, id) => ({ id, tags: ['a,', { b: id }] })) };
    expect(ok(await send(task, 'echo', input)).output).to.deep.equal(input);
  });

  it('holds only so many parts of inputs at once, and runs the other calls after those', async () => {
    const task = await shopper(box);
    const pay = (key, count) =>
      task.post('/call', `{"key":"${key}","tool":"pay","input":{"cents":0,"gate":"parts","pad":${objects(count)}}}`);
    const first = [pay('a', 300_000), pay('b', 10)];
    await until('both tools to run', () => runs(box, task).length === 2);
    const before = readBytes();
    const last = pay('c', 300_000);
    await until('its input to reach the core', () => readBytes() - before > 0.9e6);
    // This one is as large, so it takes as long to parse.
    ok(await (await shopper(box)).post('/call', `{"key":"k","tool":"big","input":{"pad":${objects(300_000)}}}`));
    expect(runs(box, task)).to.have.length(2);
    openGate(box, 'parts');
    for (const answer of [...first, last]) expect(ok(await answer).ok).to.equal(true);
  });

  it('counts every refusal of a flood', async () => {
    const [task, name] = [await box.spawn(), 'boxlog_refused_total{code="bad_request"}'];
    const before = (await box.metrics())[name];
    await exchange(task.socket, rawPost('/step', '{').repeat(300));
    expect(await box.waitForMetric(name, before + 300)).to.equal(before + 300);
  });

  it('has a raised total in force when it is answered', async () => {
    const task = await box.spawn({ quota: { totalBytes: 1 } });
    const { brokerPid } = await task.now();
    process.kill(brokerPid, 'SIGSTOP');
    let isAnswered = false;
    const raise = box.api('POST', `/api/tasks/${task.id}/quota`, { totalBytes: 1000 }).finally(() => {
      isAnswered = true;
    });
    await task.waitForEvent({ track: 'settings' });
    await task.now();
    expect(isAnswered, 'answered before the broker knew').to.equal(false);
    process.kill(brokerPid, 'SIGCONT');
    ok(await raise);
    ok(await task.post('/step', { text: 'fits' }));
  });

  it('invites only a body that it will take', async () => {
    const task = await box.spawn();
    for (const [socket, path] of [
      [task.socket, '/step'],
      [join(box.home, 'api.sock'), '/api/notes'],
    ]) {
      for (const [bytes, status] of [
        [2e6, 413],
        [20, 100],
      ]) {
        const client = connect(socket);
        client.write(`POST ${path} HTTP/1.1\r\nhost: b\r\nexpect: 100-continue\r\ncontent-length: ${bytes}\r\n\r\n`);
        expect(statusesIn(String(await once(client, 'data')))).to.eql([status]);
        client.destroy();
      }
    }
  });
});
