import { appendFileSync, copyFileSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { LoopDisk } from '../../../../scripts/torture/disks.ts';
import { writeFileAndStep } from '../../../../scripts/torture/trials.ts';
import { MIB } from '../../../../shared/limits.ts';
import { gone, leaveRoom } from '../../../core/faults.ts';
import { failureOf } from '../../../core/log/rig.ts';
import {
  boxes,
  cleanups,
  expectRefusal,
  folders,
  logPath,
  logText,
  needsRoot,
  ok,
  readLog,
  until,
} from '../../../support.ts';

const LARGE_STEP = { text: 'é'.repeat(10_000) };

describe('a full disk', () => {
  const { start } = boxes();
  const folder = folders();

  it('refuses what does not fit, changes nothing, and takes it once there is room', async () => {
    const box = await start();
    const task = await box.spawn();
    const [log, usage] = [logText(box), ok(await task.get('/quota'))];
    const makeRoom = leaveRoom(box, 1001);
    const refused = await Promise.all([
      task.post('/step', { ...LARGE_STEP, key: 'k' }),
      task.post('/steps', [{ text: 'fits alone' }, LARGE_STEP]),
      task.post('/cost', { cents: 5, what: LARGE_STEP.text }),
      box.api('POST', '/api/notes', { track: 'mine', data: LARGE_STEP }),
      box.api('POST', '/api/tasks', { title: LARGE_STEP.text }),
    ]);
    refused.push(await box.api('POST', `/api/tasks/${task.id}/finish`, { ok: true, summary: LARGE_STEP.text }));
    for (const reply of refused) expectRefusal(reply, 507, /full/);
    expect(logText(box)).to.equal(log);
    expect(ok(await task.get('/quota'))).to.eql(usage);
    expect(await box.events()).to.eql(readLog(box));
    expect(await task.now()).to.include({ state: 'running', costCents: 0 });
    expect(readdirSync(join(box.home, 'tasks'))).to.eql([task.id]);

    expect(ok(await task.post('/step', { text: 'small' })).seq).to.equal(3);
    makeRoom();
    expect(ok(await task.post('/step', { text: 'the key is still free', key: 'k' })).seq).to.equal(4);
    expect((await task.finish()).state).to.equal('done');
    expect(readLog(box)).to.have.length(5);
  });

  it("holds a worker's exit, and a cancel that killed one, until there is room", async () => {
    const box = await start();
    const files = folder();
    const script = (name: string) =>
      `echo $$ > ${files}/${name}; until [ -e ${files}/go.${name} ]; do sleep 0.02; done`;
    const [exiting, cancelled] = await Promise.all(
      ['a', 'b'].map((name) => box.spawn({ command: ['sh', '-c', script(name)] })),
    );
    const pidOf = (name: string) => until('a worker', () => Number(readFileSync(join(files, name), 'utf8')));
    const pids = [await pidOf('a'), await pidOf('b')];
    const makeRoom = leaveRoom(box, 0);
    writeFileSync(join(files, 'go.a'), '');
    await gone(pids[0]);
    expectRefusal(await box.api('POST', `/api/tasks/${cancelled.id}/finish`, { ok: false, error: 'enough' }), 507);
    expect((await exiting.now()).state).to.equal('running');
    makeRoom();
    expect((await exiting.ended()).state).to.equal('done');
    expect(await cancelled.ended()).to.include({ state: 'failed', error: 'enough' });
    expect(readLog(box)).to.have.length(6);
  });

  it('obeys a pause, a denial and a cancel at once, and logs them once there is room', async () => {
    const box = await start({ env: { BOX_APPROVAL_WAIT_MS: '20000' } });
    const [asking, cancelled] = [await box.spawn(), await box.spawn()];
    const worker = await box.spawn({ command: ['sh', '-c', 'echo $$; exec sleep 600'] });
    const pid = await until('a worker', async () =>
      Number(ok(await box.api('GET', `/api/tasks/${worker.id}/output`)).output),
    );
    const answer = asking.post('/ask', { key: 'k', question: 'May I?' });
    const path = `/api/approvals/${(await box.waitForApproval()).id}`;
    const [log, makeRoom] = [logText(box), leaveRoom(box, 0)];
    const inForce = /in force but not yet on disk/;

    expectRefusal(await box.api('POST', path, { approved: true }), 507, /nothing was written/);
    expectRefusal(await box.api('POST', path, { approved: false, by: 'ann' }), 507, inForce);
    expect(ok(await answer)).to.eql({ approved: false });
    expectRefusal(await box.api('POST', path, { approved: true }), 507, /denial is in force/);
    expect(await box.pendingApprovals()).to.eql([]);

    expectRefusal(
      await box.api('POST', `/api/tasks/${cancelled.id}/finish`, { ok: false, error: 'enough' }),
      507,
      inForce,
    );
    expectRefusal(await cancelled.post('/step', { text: 'more' }), 409);

    expectRefusal(await box.api('POST', '/api/pause'), 507, inForce);
    await until('the worker to stop', () => readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') T '));
    expectRefusal(await asking.post('/step', { text: 'more' }), 503, /paused/);
    expectRefusal(await box.api('POST', '/api/resume'), 507, /nothing was written/);
    expect(ok(await box.api('GET', '/api/health')).paused).to.equal(true);
    expect(logText(box)).to.equal(log);

    makeRoom();
    await box.waitForEvent({ track: 'kill-switch', data: { paused: true } });
    await asking.waitForEvent({ type: 'approval.answered', approved: false, by: 'ann' });
    expect(await cancelled.ended()).to.include({ state: 'failed', error: 'enough' });
    expect(ok(await box.api('POST', '/api/resume')).paused).to.equal(false);
    ok(await asking.post('/step', { text: 'more' }));
  });

  it('stops in good order while an end is held', async () => {
    const box = await start();
    const task = await box.fake('sleep 600');
    leaveRoom(box, 0);
    expectRefusal(await box.api('POST', `/api/tasks/${task.id}/finish`, { ok: true }), 507);
    await box.restart();
    expect((await task.now()).state).to.equal('running');
    expect(readLog(box)).to.have.length(2);
  });
});

describe('a real disk', () => {
  needsRoot('mounting a loop device');
  const { start } = boxes();
  const defer = cleanups();
  const folder = folders();

  async function boxOnLoopDisk() {
    const disk = new LoopDisk(folder(), 96 * MIB);
    defer(() => disk.unmount());
    return { disk, box: await start({ home: disk.path, isolated: true }) };
  }

  it('keeps, through a power cut, a step and the file that was written before it', async () => {
    const { disk, box } = await boxOnLoopDisk();
    const checkFile = await writeFileAndStep(box);
    writeFileSync(join(box.home, 'never-synced'), 'x');
    await disk.cutPower(box);
    expect(readdirSync(box.home), 'the cut was real').not.to.include('never-synced');
    expect(readLog(box).findLast(({ type }) => type === 'task.step').text).to.match(/^wrote in/);
    await box.start();
    await checkFile();
  });

  it('boots when full, with a torn tail and no cache; serves reads; and catches up once there is room', async () => {
    const { disk, box } = await boxOnLoopDisk();
    const [resumed, interrupted] = [await box.spawn(), await box.spawn({ resume: false })];
    await box.crash();
    rmSync(join(box.home, 'cache'), { recursive: true });
    appendFileSync(logPath(box), '{"seq":5,');
    disk.fill();
    // `start` would wait for a broker for the task whose end does not fit.
    const starting = box.start();
    await until('the core', async () => (await resumed.now()).brokerPid);
    expect(box.output).to.match(/9 bytes of an unfinished line.*no room to save them/);
    expect(await box.events()).to.eql(readLog(box));
    expectRefusal(await resumed.post('/step', LARGE_STEP), 507);
    expectRefusal(await box.api('POST', '/api/tasks', { title: 'new' }), 507);
    disk.free();
    await starting;
    expect((await interrupted.ended()).error).to.match(/interrupted/);
    expect(ok(await resumed.post('/step', LARGE_STEP)).seq).to.equal(readLog(box).length);
  });
});

describe('a failed fsync', () => {
  const { start } = boxes();

  it('acknowledges nothing, cuts the batch off, and ends the core with no second try', async () => {
    const box = await start({ env: { NODE_OPTIONS: `--require "${join(import.meta.dirname, 'failing-fsync.cjs')}"` } });
    const task = await box.spawn();
    const [log, trigger] = [logText(box), join(box.home, 'fail-fsync')];
    await box.stop();
    const serving = box.cli(['serve', '--no-isolation']);
    await until('the broker', async () => ok(await task.get('/quota')));
    writeFileSync(trigger, '');
    await failureOf(task.post('/step', { text: 'never acknowledged' }));
    const { code, stderr } = await serving;
    expect(code).to.equal(1);
    expect(stderr).to.match(/fsync of the log failed \(EIO/);
    expect(readFileSync(trigger, 'utf8')).to.equal('failed\n');
    expect(logText(box)).to.equal(log);

    expect(await failureOf(box.start()), 'a boot whose own fsync fails').to.match(/fsync of .*log.jsonl failed \(EIO/);
    rmSync(trigger);
    await box.start();
    expect(ok(await task.post('/step', { text: 'next' })).seq).to.equal(3);
  });
});

describe('a log that is replaced under a running core', () => {
  const { start } = boxes();

  it('ends the core, which first saves all that it acknowledged', async () => {
    const box = await start();
    const task = await box.spawn();
    const copy = join(box.home, 'edited');
    copyFileSync(logPath(box), copy);
    ok(await task.post('/step', { text: 'not in the copy' }));
    renameSync(copy, logPath(box));
    await gone(box.pid);
    const saved = await until(
      'the message',
      () => /moved, deleted or replaced.* saved in (\S+);/.exec(box.output)?.[1],
    );
    renameSync(saved, logPath(box));
    await box.restart();
    expect((await task.now()).step).to.equal('not in the copy');
  });

  for (const next of ['a stop', 'a step']) {
    it(`loses nothing that was acknowledged if ${next} follows at once`, async () => {
      const box = await start();
      const task = await box.spawn();
      copyFileSync(logPath(box), join(box.home, 'edited'));
      ok(await task.post('/step', { text: 'not in the copy' }));
      renameSync(join(box.home, 'edited'), logPath(box));
      if (next === 'a step') await failureOf(task.post('/step', { text: 'never acknowledged' }));
      await box.stop();
      const saved = readdirSync(box.home).filter((name) => name.startsWith('log.displaced'));
      expect(saved).to.have.length(1);
      expect(readFileSync(join(box.home, saved[0]), 'utf8')).to.include('not in the copy');
    });
  }

  it('ends the core if it is emptied in place, whether or not more is appended', async () => {
    for (const appends of [0, 1]) {
      const box = await start();
      const task = await box.spawn();
      writeFileSync(logPath(box), '');
      if (appends > 0) await task.post('/step', { text: 'after the cut' }).catch(() => {});
      await gone(box.pid);
      await until('the message', () => box.output.includes('was cut short by another program'));
    }
  });
});
