import { randomInt } from 'node:crypto';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Ledger } from '../../../../scripts/torture/ledger.ts';
import { Load } from '../../../../scripts/torture/load.ts';
import { seeded } from '../../../../scripts/torture/random.ts';
import { childrenOf, created, gone, isAlive, moved, running, withLog } from '../../../core/faults.ts';
import { boxes, chained, expectRefusal, logPath, logText, needsRoot, ok, readLog, until } from '../../../support.ts';

/** Resolves once another broker has taken its place. */
async function killBroker(task): Promise<void> {
  const { brokerPid } = await task.now();
  process.kill(brokerPid, 'SIGKILL');
  await until('a new broker', async () => ![brokerPid, undefined].includes((await task.now()).brokerPid));
}

describe('a dead broker', () => {
  const { start } = boxes();

  it('is replaced by one with the same usage and keys', async () => {
    const box = await start();
    const task = await box.spawn({ quota: { totalBytes: 100_000 } });
    const step = { text: 'x'.repeat(60_000), key: 'k' };
    const [first, usage] = [ok(await task.post('/step', step)), ok(await task.get('/quota'))];
    await killBroker(task);
    expect(ok(await task.get('/quota'))).to.eql(usage);
    expectRefusal(await task.post('/step', { text: step.text }), 429);
    expect(ok(await task.post('/step', step))).to.eql(first);
    expect(await box.metrics()).to.include({ boxlog_broker_restarts_total: 1 });
  });

  it('is replaced ever more slowly if it keeps dying', async () => {
    const task = await (await start()).spawn();
    for (let deaths = 0; deaths < 5; deaths++) await killBroker(task);
    // Only a lower bound, which a slow machine cannot break: the sixth wait is 640 ms.
    const killedAt = Date.now();
    await killBroker(task);
    expect(Date.now() - killedAt).to.be.at.least(600);
    ok(await task.post('/step', { text: 'still served' }));
  });
});

describe('a dead core', () => {
  const { make, start } = boxes();

  it('loses nothing that it acknowledged under load, and a restart writes no task.state', async () => {
    const box = await start();
    const ledger = new Ledger();
    const task = await box.spawn();
    const load = new Load([task], ledger, seeded(1));
    try {
      for (const hurt of [() => box.crash().then(() => box.start()), () => killBroker(task), () => box.restart()]) {
        await load.flowing();
        await hurt();
      }
      await load.flowing();
    } finally {
      await load.stop();
    }
    ledger.judge(Buffer.from(logText(box)));
    expect(await box.events({ type: 'task.state' })).to.have.length(1);
  });

  it('resumes a task where it was, fails one whose resume is off, and starts the quota again', async () => {
    const box = await start();
    const resumed = await box.fake(['say one', 'cost 3 model', 'ask Go on?', 'say two']);
    const [once, external] = [await box.fake('sleep 600', { resume: false }), await box.spawn()];
    ok(await external.post('/step', { text: 'before' }));
    const { id } = await box.waitForApproval();
    await box.crash();
    await box.start();
    expect((await once.now()).error).to.match(/interrupted/);
    expect(ok(await external.get('/quota')).usedBytes).to.equal(0);
    await box.approve(id);
    expect(await resumed.ended()).to.include({ state: 'done', costCents: 3 });
    expect((await resumed.events('task.step')).map(({ data }) => data.n)).to.eql([1, 2, 3, 4]);
  });

  it('keeps the keys of steps and costs, each route its own', async () => {
    const box = await start();
    const task = await box.spawn();
    const send = () =>
      Promise.all([
        task.post('/step', { text: 'once', key: 'k' }),
        task.post('/cost', { cents: 2, what: 'x', key: 'k' }),
      ]);
    const [first, joined] = await Promise.all([send(), send()]);
    await box.crash();
    await box.start();
    for (const again of [joined, await send()]) expect(again.map(ok)).to.eql(first.map(ok));
    expectRefusal(await task.post('/step', { text: 'other', key: 'k' }), 409);
    expectRefusal(await task.post('/cost', { cents: 3, what: 'x', key: 'k' }), 409);
    expect((await task.now()).costCents).to.equal(2);
    expect(readLog(box)).to.have.length(4);
  });

  it('counts a timeout from the first `running`, and starts a task that was only queued', async () => {
    const ago = (seconds: number) => ({ at: new Date(Date.now() - seconds * 1000).toISOString() });
    const spec = { title: 'old', worker: 'fake', prompt: 'sleep 600', timeoutSeconds: 3600 };
    const [overdue, due, queued] = ['toverdue000', 'tdue0000000', 'tqueued0000'];
    const log = chained([
      created(overdue, spec),
      { ...moved(overdue, 'running'), ...ago(3700) },
      { ...moved(overdue, 'running'), ...ago(1) },
      created(due, spec),
      { ...moved(due, 'running'), ...ago(3598.5) },
      created(queued, { ...spec, prompt: 'say hello', resume: false }),
    ]);
    const box = await withLog(make(), log).start();
    for (const task of [overdue, due])
      expect((await box.waitForEvent({ task, state: 'failed' })).error).to.match(/timed out/);
    await box.waitForEvent({ task: queued, state: 'done' });
  });

  describe('with isolation', () => {
    needsRoot('confining a task');

    it('leaves no broker, worker or daemon, and the next core runs the worker once', async () => {
      const box = await start({ isolated: true });
      const [daemon, worker] = [0, 1].map(() => ['sleep', `600.${randomInt(1e9)}`]);
      const script = `trap '' HUP TERM; (setsid ${daemon.join(' ')} >/dev/null 2>&1 &); exec ${worker.join(' ')}`;
      const task = await box.spawn({ command: ['sh', '-c', script] });
      const both = () => [...running(...daemon), ...running(...worker)];
      const started = () => until('the worker and its daemon', () => both().length === 2 && both());
      const first = [...(await started()), ...childrenOf(box.pid)];
      expect(first).to.include((await task.now()).brokerPid);
      await box.crash();
      await Promise.all(first.map(gone));
      await box.start();
      const second = await started();
      await task.finish();
      expect(second.filter(isAlive)).to.eql([]);
    });
  });
});

describe('a second core', () => {
  const { start } = boxes();

  it('exits before it touches the log, the socket or a task', async () => {
    const box = await start();
    const task = await box.spawn();
    const socket = statSync(join(box.home, 'api.sock')).ino;
    const { brokerPid } = await task.now();
    // As if the first core were in the middle of a write.
    appendFileSync(logPath(box), '{"seq":3');
    const log = logText(box);
    const { code, stderr } = await box.cli(['serve', '--no-isolation', '--accept-damage']);
    expect(code).to.equal(1);
    expect(stderr).to.match(/Another core is running/);
    expect(logText(box)).to.equal(log);
    expect(statSync(join(box.home, 'api.sock')).ino).to.equal(socket);
    expect(await task.now()).to.include({ brokerPid });
  });
});

describe('stop --drain', () => {
  const { start } = boxes();

  it('takes no new task, serves the live ones, and stops when they have ended', async () => {
    const box = await start();
    const task = await box.spawn();
    const stopping = box.cli(['stop', '--drain']);
    await until('the drain', async () => ok(await box.api('GET', '/api/status')).draining);
    expectRefusal(await box.api('POST', '/api/tasks', { title: 'late' }), 503, /stopping/);
    ok(await task.post('/step', { text: 'last' }));
    expect((await task.finish()).state).to.equal('done');
    expect((await stopping).code).to.equal(0);
    expect(isAlive(box.pid)).to.equal(false);
    expect(readLog(box).at(-1).state).to.equal('done');
  });
});
