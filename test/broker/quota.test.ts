import { expect } from 'chai';
import { expectRefusal, logText, ok, readLog, sharedBox, until } from '../support.ts';
import { exchange, pipeline, postChunks, rawPost, statusesIn } from './raw.ts';

const MIB = 1024 * 1024;

/** A body of exactly this many bytes, which every route with one object takes. */
const sized = (bytes) =>
  `${'{"cents":0,"what":"w","question":"q","key":"k","tool":"t","input":1,"ok":true,"text":"é'.padEnd(bytes - 3, 'x')}"}`;

describe('the quota', () => {
  const box = sharedBox({ env: { BOX_APPROVAL_WAIT_MS: '1' } });
  const used = async (task) => ok(await task.get('/quota')).usedBytes;
  const storedSteps = (task) =>
    logText(box)
      .split('\n')
      .filter((line) => line.includes(`"type":"task.step","task":"${task.id}"`))
      .map((line) => Buffer.byteLength(line) + 1);
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

  const LIMITS = {
    '/step': 65_536,
    '/cost': 65_536,
    '/ask': 65_536,
    '/report/call': 10 * MIB,
    '/report/result': 10 * MIB,
  };
  for (const [path, limit] of Object.entries(LIMITS)) {
    it(`takes ${limit} bytes on ${path}, and refuses one more at no charge`, async () => {
      const task = await box.spawn();
      expectRefusal(await task.post(path, sized(limit + 1)), 413, new RegExp(limit.toLocaleString('en')));
      expectRefusal(await postChunks(task.socket, path, [sized(limit), ' ']), 413);
      expect(await used(task)).to.equal(0);
      ok(await task.post(path, sized(limit)));
      expect((await postChunks(task.socket, path, [sized(limit)])).status).to.equal(200);
      await task.finish();
    });
  }

  it('charges the stored bytes, and says what is left', async () => {
    const task = await box.spawn();
    const reply = await task.post('/step', '{ "text": "é\u2028",   "unknown": "not stored" }');
    const quota = ok(await task.get('/quota'));
    expect(quota.usedBytes - storedSteps(task)[0]).to.be.within(0, 10);
    expect(quota).to.include({ totalBytes: 20 * MIB, stepBytes: 65_536, remainingBytes: 20 * MIB - quota.usedBytes });
    expect(reply.headers['box-quota-remaining']).to.equal(String(quota.remainingBytes));
  });

  it('refuses the request that would cross the total, and takes one that fits exactly', async () => {
    const task = await box.spawn({ quota: { totalBytes: 1000, stepBytes: 2000 } });
    const first = ok(await task.post('/step', { text: '', key: 'k' }));
    const keyed = await used(task);
    const room = 1000 - keyed - (keyed - ',"key":"k"'.length);
    const refused = await task.post('/step', { text: 'x'.repeat(room + 1) });
    expectRefusal(refused, 429, /1,000/);
    expect(refused.headers)
      .to.include({ 'box-quota-remaining': String(1000 - keyed) })
      .and.not.have.property('retry-after');
    ok(await task.post('/step', { text: 'x'.repeat(room) }));
    expect(await used(task)).to.equal(1000);
    expectRefusal(await task.post('/step', sized(2001)), 413, /2,000/);
    expectRefusal(await task.post('/cost', { cents: 1, what: 'w', key: 'new' }), 429);
    expect(ok(await task.post('/step', { text: '', key: 'k' }))).to.eql(first);
    ok(await task.get('/task'));
    await task.finish();
    expect((await task.events()).at(-1).refused).to.eql({ over_quota: 2, too_large: 1 });
  });

  it('never overshoots 20 MiB under concurrent requests, and leaves a neighbour alone', async () => {
    const [task, neighbour] = [await box.spawn(), await box.spawn()];
    const body = JSON.stringify({ text: 'x'.repeat(60_000) });
    const answers = await Promise.all(
      Array.from({ length: 40 }, () => pipeline(task.socket, rawPost('/step', body).repeat(10))),
    );
    const statuses = statusesIn(answers.join(''));
    const stored = storedSteps(task);
    expect(sum(stored)).to.be.within(20 * MIB - 65_000, 20 * MIB);
    expect(statuses.sort()).to.eql([...Array(stored.length).fill(200), ...Array(400 - stored.length).fill(429)]);
    ok(await neighbour.post('/step', { text: 'still here' }));
  });

  it('takes or refuses a batch whole', async () => {
    const task = await box.spawn({ quota: { totalBytes: 300_000 } });
    const small = { text: 'a' };
    expectRefusal(await task.post('/steps', [small, { text: 'x'.repeat(65_526) }]), 413, /Step 2/);
    expectRefusal(await task.post('/steps', Array(5).fill({ text: 'x'.repeat(65_000) })), 429);
    expectRefusal(await task.post('/steps', [small, { text: 5 }]), 400);
    expectRefusal(await task.post('/steps', Array(1001).fill(small)), 400, /1000/);
    expect(await used(task)).to.equal(0);
    const { first, last } = ok(await task.post('/steps', [...Array(999).fill(small), { text: 'x'.repeat(65_525) }]));
    expect((await task.events('task.step')).map(({ seq }) => seq)).to.eql(
      Array.from({ length: 1000 }, (_, n) => first + n),
    );
    expect(last).to.equal(first + 999);
  });

  it('lets a client that sends a huge body read its 413, and go on', async () => {
    const task = await box.spawn();
    const answers = await exchange(
      task.socket,
      rawPost('/step', sized(50 * MIB)) + rawPost('/step', '{"text":"next"}'),
    );
    expect(statusesIn(answers)).to.eql([413, 200]);
    expectRefusal(await postChunks(task.socket, '/step', Array(200).fill(Buffer.alloc(MIB, 'x'))), 413);
  });

  it("keeps the count through a broker's death, and an admin's total through the core's", async () => {
    const task = await box.spawn({ quota: { totalBytes: 100 } });
    expectRefusal(await task.post('/step', { text: 'a' }), 429);
    ok(await box.api('POST', `/api/tasks/${task.id}/quota`, { totalBytes: 300 }));
    ok(await task.post('/step', { text: 'a' }));
    process.kill((await task.now()).brokerPid, 'SIGKILL');
    expectRefusal(await until('a new broker', () => task.post('/step', { text: 'a' })), 429);
    await box.restart();
    expect(ok(await task.get('/quota'))).to.include({ usedBytes: 0, totalBytes: 300 });
    readLog(box);
  });
});
