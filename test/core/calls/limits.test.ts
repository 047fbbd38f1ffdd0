import { expect } from 'chai';
import { postChunks } from '../../broker/raw.ts';
import { expectRefusal, ok, sha256, sharedBox, until } from '../../support.ts';
import { call, openGate, runs, send, shopOptions, shopper } from './shop.ts';

const MIB = 1024 * 1024;

describe('limits on calls', () => {
  const options = shopOptions();
  const box = sharedBox(() => options());

  const senders = {
    whole: (task, body) => task.post('/call', body),
    'in chunks': (task, body) => postChunks(task.socket, '/call', [JSON.stringify(body)]),
  };
  for (const [how, post] of Object.entries(senders)) {
    it(`runs 8 tools at once and the rest in turn, sent ${how}`, async () => {
      const task = await shopper(box);
      const input = { cents: 0, gate: task.id };
      const sent = Array.from({ length: 12 }, (_, n) => post(task, { tool: 'pay', input, key: `k${n}` }));
      await until('eight runs', () => runs(box, task).length >= 8).finally(() => openGate(box, task.id));
      expect((await Promise.all(sent)).map(({ status }) => status)).to.eql(Array(12).fill(200));
      let running = 0;
      const counts = (await task.events()).slice(2).map(({ type }) => (type === 'tool.call' ? ++running : --running));
      expect(Math.max(...counts)).to.equal(8);
    });
  }

  it('holds 100 approvals pending, and goes on serving those', async () => {
    const task = await shopper(box);
    const ask = (key) => task.post('/ask', { question: 'Go?', key });
    const replies = await Promise.all(Array.from({ length: 105 }, (_, n) => ask(`k${n}`)));
    expect(replies.filter(({ status }) => status === 200)).to.have.length(100);
    expectRefusal(await send(task, 'pay', { cents: 500 }), 429, /100/, 'too_many_pending');
    const key = `k${replies.findIndex(({ status }) => status === 200)}`;
    expect(ok(await ask(key))).to.eql({ pending: true });
    await box.deny(`${task.id}.task.${key}`);
    ok(await ask('one more'));
  });

  it('takes a body of exactly 10 MiB, and counts it toward the total', async () => {
    const task = await shopper(box);
    const body = (key, bytes) =>
      `${`{"tool":"big","key":"${key}","input":{"bytes":1,"pad":"`.padEnd(bytes - 3, 'p')}"}}`;
    expectRefusal(await task.post('/call', body('a', 10 * MIB + 1)), 413, /10,485,760/);
    expect(ok(await task.post('/call', body('a', 10 * MIB))).ok).to.equal(true);
    expectRefusal(await task.post('/call', body('b', 10 * MIB)), 429);
    expect(await task.events('tool.result')).to.have.length(1);
  });

  for (const [over, bytes, totalBytes] of [
    ['10 MiB', 10 * MIB, 20 * MIB],
    ['what is left', 5000, 4000],
  ]) {
    it(`truncates an output over ${over}, and ok and cents stand`, async () => {
      const task = await shopper(box, { quota: { totalBytes } });
      const output = { truncated: true, bytes: bytes + 2, sha256: sha256(`"${'x'.repeat(bytes)}"`) };
      expect(await call(task, 'big', { bytes })).to.eql({ ok: true, output });
      expect((await task.events('tool.result'))[0]).to.deep.include({ ok: true, cents: 1, output });
    });
  }

  it('serves replays and polls with no quota left, and runs nothing new', async () => {
    const task = await shopper(box);
    const requests = [
      () => call(task, 'pay', { cents: 1 }, 'done'),
      () => call(task, 'pay', { cents: 500 }, 'asked'),
      async () => ok(await task.post('/ask', { question: 'Go?', key: 'q' })),
    ];
    const before = await Promise.all(requests.map((request) => request()));
    ok(await box.api('POST', `/api/tasks/${task.id}/quota`, { totalBytes: 1 }));
    expect(await Promise.all(requests.map((request) => request()))).to.eql(before);
    expectRefusal(await send(task, 'pay', { cents: 1 }, 'new'), 429);
    expectRefusal(await task.post('/ask', { question: 'Go?', key: 'new' }), 429);
    expect(runs(box, task)).to.eql(['done']);
  });

  it('charges for a tool that has paid, though its own step does not fit', async () => {
    const task = await shopper(box, { quota: { totalBytes: 5000 } });
    for (const times of [10_000, 100_000]) {
      expect(await call(task, 'pay', { cents: 40, log: 'x', times }, `k${times}`)).to.include({ ok: true });
    }
    expect((await task.finish()).costCents).to.equal(80);
    expect((await task.events()).at(-1).refused).to.eql({ over_quota: 1, too_large: 1 });
  });
});
