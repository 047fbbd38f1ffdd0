import { join } from 'node:path';
import { expect } from 'chai';
import { Client, Refusal } from '../../../broker/worker/client.ts';
import { until } from '../../../core/clients/testing/index.ts';
import { DIST } from '../../../core/system/paths.ts';
import { failure, runAsWorker, useBox } from './rig.ts';

describe('the client', () => {
  const box = useBox();
  async function connect(spec = {}) {
    const task = await box.spawn({ tools: ['example.spend'], ...spec });
    return { task, client: new Client({ socket: task.socket }) };
  }

  it('writes and reads on every route', async () => {
    const { task, client } = await connect();
    expect(await client.step('one', { a: 1 })).to.deep.include({ type: 'task.step', text: 'one', data: { a: 1 } });
    const { first, last } = await client.steps([{ text: 'two' }, { text: 'three' }]);
    expect(last - first).to.equal(1);
    expect(await client.cost({ cents: 0.5, what: 'model', tokens: { input: 3 } })).to.include({ cents: 0.5 });
    const { key } = await client.reportCall('Bash', { command: 'ls' });
    expect(await client.reportResult(key, { ok: true, output: 'a' })).to.include({ key, reported: true });
    expect(await client.call('example.spend', { cents: 2, on: 'tea' })).to.have.nested.property('output.paid', 2);
    expect((await client.tools()).map(({ name }) => name)).to.deep.equal(['example.spend']);
    expect((await client.quota()).usedBytes).to.be.above(0);
    const now = await client.task();
    expect(now.task).to.include({ id: task.id, costCents: 2.5 });
    expect(now.steps.map(({ text }) => text)).to.deep.equal(['one', 'two', 'three']);
  });

  it('carries whole numbers that a double would change to a tool and back', async () => {
    const { task, client } = await connect({ tools: ['ids.next'] });
    const filler = Array(20_000).fill(0.1234567890123456);
    const input = { filler, ids: [9007199254740993n, -12345678901234567890n, 1234567890123456800n, 5] };
    expect(await client.call('ids.next', input)).to.eql({
      ok: true,
      output: { kinds: ['bigint', 'bigint', 'bigint', 'number'], next: 9007199254740995n },
    });
    expect(await client.call('ids.next', { ids: [1.5] })).to.include({ ok: false });
    await task.post('/step', '{"text":"a","data":[9007199254740993,1.0,"9007199254740993"]}');
    expect((await client.task()).steps[0].data).to.eql([9007199254740993n, 1, '9007199254740993']);
  });

  it('rejects with the code of a refusal', async () => {
    const { client } = await connect({ quota: { stepBytes: 1000, totalBytes: 500 } });
    expect(await failure(client.step('x'.repeat(5_000_000))))
      .to.be.instanceOf(Refusal)
      .and.include({ code: 'too_large' });
    expect(await failure(client.step('x'.repeat(900)))).to.include({ code: 'over_quota' });
  });

  it('gives each step its own answer when one before it is refused or given up, and lets its process exit', async () => {
    const task = await box.spawn();
    const script = `
      const box = new (await import('${join(DIST, 'lib/client.js')}')).Client();
      const controller = new AbortController();
      const steps = [box.step('a', 1, controller), box.step('x'.repeat(70000)), box.step('b')];
      controller.abort(new Error('given up'));
      for (const { value, reason } of await Promise.allSettled(steps)) console.log(value?.text ?? reason.code ?? reason.message);
      await new Promise(setImmediate);
      box.step('c').then(({ text }) => console.log(text));`;
    const ran = await runAsWorker(task, [process.execPath, '--input-type=module', '-e', script]);
    expect(ran).to.eql({ code: 0, stdout: 'given up\ntoo_large\nb\nc\n', stderr: '' });
  });

  it('waits for a person across a crash of the core, and spends once', async () => {
    const { task, client } = await connect({ budgetCents: 1 });
    const spending = client.call('example.spend', { cents: 50, on: 'tea' });
    await box.waitForApproval();
    await box.crash();
    await box.start();
    await box.approve();
    expect(await spending).to.include({ ok: true });
    const asking = client.ask('More?');
    await box.deny();
    expect(await asking).to.equal(false);
    expect(await task.events('approval.asked')).to.have.length(2);
    expect(await task.now()).to.include({ costCents: 50 });
  });

  it('logs each step once while its broker and the core are killed', async () => {
    const { task, client } = await connect();
    const sent = [];
    let writing = true;
    const writers = Array.from({ length: 8 }, async (_, writer) => {
      for (let n = 0; writing && n < 5000; n++) sent.push((await client.step(`${writer}.${n}`)).text);
    });
    const moreSteps = (count = sent.length) => until('more steps', () => sent.length > count + 20);
    await moreSteps();
    process.kill((await task.now()).brokerPid, 'SIGKILL');
    await moreSteps();
    await box.crash();
    await box.start();
    await moreSteps();
    writing = false;
    await Promise.all(writers);
    expect((await task.events('task.step')).map(({ text }) => text).sort()).to.deep.equal(sent.sort());
  });
});
