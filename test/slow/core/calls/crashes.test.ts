import { execFileSync } from 'node:child_process';
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { approvalsOf, call, openGate, runs, send, shopOptions, shopper } from '../../../core/calls/shop.ts';
import { jobProcesses } from '../../../core/faults.ts';
import { boxes, expectRefusal, logPath, logText, needsProgram, ok, readLog, until } from '../../../support.ts';

describe('calls across faults', function () {
  this.timeout(120_000);
  const options = shopOptions();
  const { start } = boxes();

  /** Starts the box as a crash would have left it with only these lines on disk, and forgets the runs so far. */
  async function rewind(box, lines) {
    await box.crash();
    writeFileSync(logPath(box), lines.map((line) => `${line}\n`).join(''));
    rmSync(join(box.home, 'runs'), { force: true });
    await box.start();
  }

  for (const kills of [1, 2]) {
    it(`logs and charges a result whose scrubbing was killed ${kills === 1 ? 'once' : 'twice'}`, async () => {
      const box = await start(options());
      ok(await box.api('PUT', '/api/vault/LONG_KEY', { value: 'long-secret-'.repeat(2000) }));
      const task = await shopper(box);
      const answer = call(task, 'big', { bytes: 9e6 });
      const killed = new Set();
      while (killed.size < kills) {
        const pid = await until('a job process', () => jobProcesses(box.pid).find((each) => !killed.has(each)));
        killed.add(pid);
        process.kill(pid, 'SIGKILL');
      }
      const { ok: isOk, output } = await answer;
      expect(isOk).to.equal(true);
      if (kills === 1) expect(output).to.have.length(9e6);
      else expect(output.error).to.include('could not be searched for secrets');
      expect((await task.now()).costCents).to.equal(1);
    });
  }

  for (const tool of ['pay', 'safePay']) {
    it(`spends once through ${tool}, wherever the log is cut between the question and the result`, async () => {
      const box = await start(options());
      const task = await shopper(box);
      const pay = () => call(task, tool, { cents: 500 });
      await pay();
      await box.approve();
      await pay();
      const lines = logText(box).trimEnd().split('\n');
      expect(lines).to.have.length(8);
      for (let kept = 3; kept <= lines.length; kept++) {
        await rewind(box, lines.slice(0, kept));
        const has = (type) => lines.slice(0, kept).some((line) => JSON.parse(line).type === type);
        expect((await task.now()).state).to.equal(has('approval.answered') ? 'running' : 'waiting');
        if (!has('approval.answered')) {
          expect(await pay()).to.include({ pending: true });
          await box.approve();
        }
        const answer = await pay();
        const isUnknown = tool === 'pay' && has('tool.call') && !has('tool.result');
        if (isUnknown) expect(answer.error).to.match(/outcome is unknown/);
        else expect(answer).to.eql({ ok: true, output: { paid: 500 } });
        expect(runs(box, task)).to.eql(isUnknown || has('tool.result') ? [] : ['k']);
        expect((await task.now()).costCents).to.equal(500);
        expect(readLog(box).map(({ type }) => type)).to.eql(lines.map((line) => JSON.parse(line).type));
      }
    });
  }

  it('settles tools that were really running at a kill, and the questions that they had asked', async () => {
    const box = await start(options());
    const task = await shopper(box);
    const input = { cents: 30, gate: 'gate' };
    const sendAll = () =>
      Promise.allSettled(['pay', 'safePay', 'confirm', 'safeConfirm'].map((tool) => call(task, tool, input, tool)));
    const cutOff = sendAll();
    await until('all four', async () => runs(box, task).length === 2 && (await box.pendingApprovals()).length === 2);
    await box.crash();
    await cutOff;
    await box.start();
    expect(await call(task, 'pay', { cents: 41 }, 'over')).to.include({ pending: true });
    const [question, budget, ...others] = await box.pendingApprovals();
    expect([question.call.key, budget.call.key, others]).to.eql(['safeConfirm', 'over', []]);
    openGate(box, 'gate');
    await box.approve(question.id);
    expect((await sendAll()).map(({ value }) => value.ok)).to.eql([false, true, false, true]);
    expect(runs(box, task).sort()).to.eql(['pay', 'safePay', 'safePay']);
    expect((await task.now()).costCents).to.equal(60);
  });

  it('does not run after a crash a call that had failed its checks before it', async () => {
    const box = await start(options());
    const task = await shopper(box);
    const input = { cents: '9999' };
    const first = await call(task, 'safePay', input);
    await rewind(box, logText(box).trimEnd().split('\n').slice(0, -1));
    expect(await call(task, 'safePay', input)).to.eql(first);
    expect(runs(box, task)).to.eql([]);
  });

  it('stays paused through a crash, and gives a result to a call whose task ends before it can run again', async () => {
    const box = await start(options());
    const task = await shopper(box);
    const cutOff = send(task, 'safePay', { cents: 30, gate: 'never' }).catch(() => {});
    await until('the run', () => runs(box, task).length);
    await box.api('POST', '/api/pause');
    await box.crash();
    await cutOff;
    await box.start();
    expectRefusal(await task.post('/step', { text: 'a' }), 503);
    await task.finish();
    await task.waitForEvent({ type: 'tool.result', ok: false, cents: 30 });
    expect(runs(box, task)).to.eql(['k']);
  });

  it('holds the result of a tool that has run until the disk has room, and starts no other', async function () {
    needsProgram(this, 'prlimit');
    const box = await start(options());
    const task = await shopper(box);
    const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${box.pid}`, `--fsize=${bytes}:`]);
    const inputs = { a: { cents: 45, gate: 'gate' }, b: { cents: 45, gate: 'gate', log: 'paid' } };
    const pay = () => Promise.all(Object.entries(inputs).map(([key, input]) => call(task, 'pay', input, key)));
    const first = pay();
    await until('the runs', () => runs(box, task).length === 2);
    limitFiles(statSync(logPath(box)).size + 10);
    openGate(box, 'gate');
    const retried = pay();
    for (let n = 0; n < 20; n++) expectRefusal(await send(task, 'pay', { cents: n }, `other${n}`), 507);
    limitFiles('unlimited');
    expect([...(await first), ...(await retried)]).to.eql(Array(4).fill({ ok: true, output: { paid: 45 } }));
    expect(runs(box, task).sort()).to.eql(['a', 'b']);
    expect((await task.now()).costCents).to.equal(90);
    expect(readLog(box).filter(({ type }) => type === 'tool.result')).to.have.length(2);
  });

  const PRICES = [0, 20, 35, 50, 70, 120];
  const key = fc.nat(PRICES.length * 2 - 1);
  const move = fc.oneof(
    { weight: 24, arbitrary: fc.record({ kind: fc.constant('call'), key, copies: fc.integer({ min: 1, max: 3 }) }) },
    { weight: 12, arbitrary: fc.record({ kind: fc.constant('answer'), key, approved: fc.boolean() }) },
    { weight: 4, arbitrary: fc.record({ kind: fc.constant('cost'), key }) },
    { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom('crash', 'stop') }) },
  );

  for (const entries of ['1000', '1']) {
    it(`follows a model of calls, answers and restarts, with a cache of ${entries}`, async () => {
      const box = await start(options(1, { BOX_CACHE_ENTRIES: entries }));
      for (const moves of fc.sample(fc.array(move, { minLength: 50, maxLength: 50 }), { seed: 4, numRuns: 2 })) {
        const task = await shopper(box, { budgetCents: 150 });
        const standing = new Map();
        const costs = new Map();
        let spent = 0;
        for (const { kind, key, copies, approved } of moves) {
          const cents = PRICES[key % PRICES.length];
          if (kind === 'call') {
            if (!standing.has(key)) standing.set(key, cents === 0 || spent + cents <= 150 ? 'allowed' : 'pending');
            if (standing.get(key) === 'allowed') {
              spent += cents;
              standing.set(key, 'paid');
            }
            const expected = {
              paid: { ok: true, output: { paid: cents } },
              pending: { pending: true },
              denied: { error: 'not approved' },
            };
            const answers = await Promise.all(
              Array.from({ length: copies }, () => call(task, 'pay', { cents }, `${key}`)),
            );
            for (const answer of answers) expect(answer).to.deep.include(expected[standing.get(key)]);
          } else if (kind === 'answer') {
            const asked = await approvalsOf(box, task);
            const approval = asked[key % asked.length];
            if (!approval) continue;
            await (approved ? box.approve(approval.id) : box.deny(approval.id));
            const answered = Number(approval.call.key);
            if (standing.get(answered) === 'pending') standing.set(answered, approved ? 'allowed' : 'denied');
          } else if (kind === 'cost') {
            const event = ok(await task.post('/cost', { cents: 5, what: 'model', key: `${key}` }));
            if (!costs.has(key)) {
              spent += 5;
              costs.set(key, event);
            }
            expect(event).to.eql(costs.get(key));
          } else {
            await box[kind]();
            await box.start();
          }
          const state = [...standing.values()].includes('pending') ? 'waiting' : 'running';
          expect(await task.now()).to.include({ costCents: spent, state });
        }
        const paid = [...standing].filter(([, state]) => state === 'paid').map(([key]) => `${key}`);
        expect(runs(box, task)).to.have.members(paid);
        await task.finish();
      }
      readLog(box);
    });
  }
});
