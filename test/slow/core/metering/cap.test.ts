// The cap, and what is charged for calls that do not end well.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { HELLO, LONG, latch, modelRig, NEVER, PRICES, USAGE } from '../../../core/metering/rig.ts';
import { logPath, ok, until } from '../../../support.ts';

/** `LONG` at its worst: a token for each byte, and all of its `max_tokens`. */
const WORST_CENTS = (JSON.stringify(LONG).length * 10 + 100 * 100) / 10_000;
const WORDS = Array(50).fill('word');

describe('the cap on model spending', () => {
  const rig = modelRig({ apps: ['example'], env: { BOX_APPROVAL_WAIT_MS: '20000' } });
  const arrived = (count) => until('the request', () => rig.model.requests.length >= count);
  const question = ({ task }, n = 1) =>
    until('the question', async () =>
      (await rig.box.pendingApprovals()).find(({ id }) => id === `${task.id}.budget.model:${n}`),
    );
  /** Starts a call whose stream never ends, and resolves once its text has come. */
  async function hanging(caller, options = undefined) {
    rig.model.turns = [{ say: WORDS, usage: USAGE, until: NEVER }];
    const reader = (await caller.open('anthropic/v1/messages', LONG, options)).body.getReader();
    for (let text = ''; !text.includes('content_block_stop'); ) text += Buffer.from((await reader.read()).value);
  }

  it('is passed by one call at most, however many are sent at once', async () => {
    const caller = await rig.caller({ modelBudgetCents: 5 });
    const replies = Promise.all(Array.from({ length: 30 }, () => caller.ask()));
    const asked = await question(caller);
    expect(asked).to.include({ from: 'box', costCents: 100 });
    expect(await caller.task.now()).to.include({ state: 'waiting', costCents: 6.6 });
    await rig.box.deny(asked.id);
    const statuses = (await replies).map(({ status }) => status).sort();
    expect(statuses).to.deep.equal([...Array(3).fill(200), ...Array(27).fill(402)]);
    expect(rig.model.requests).to.have.length(3);
    expect(await caller.task.events('model.call')).to.have.length(3);
  });

  it('runs calls side by side while their worst cases fit', async () => {
    const caller = await rig.caller({ modelBudgetCents: 3.5 * WORST_CENTS });
    const finished = latch();
    rig.model.script = () => ({ usage: USAGE, until: finished.opened });
    const replies = Promise.all(Array.from({ length: 6 }, () => caller.ask()));
    await arrived(4);
    await caller.send('anthropic/v1/models');
    expect(rig.model.requests.filter(({ method }) => method === 'POST')).to.have.length(4);
    finished.open();
    expect((await replies).map(({ status }) => status)).to.deep.equal(Array(6).fill(200));
  });

  it('starts no call beside one whose hosted tool could use up the cap', async () => {
    const caller = await rig.caller({ modelBudgetCents: 5000, modelTools: ['web_search'] });
    const finished = latch();
    rig.model.turns = [{ usage: { input: 6e6, output: 1 }, until: finished.opened }];
    const search = () => caller.ask({ ...HELLO, tools: [{ type: 'web_search_20250305', name: 'web_search' }] });
    const replies = Promise.all([search(), search()]);
    await arrived(1);
    await caller.send('anthropic/v1/models');
    finished.open();
    await rig.box.deny((await question(caller)).id);
    expect((await replies).map(({ status }) => status)).to.have.members([200, 402]);
  });

  it('grants as much again for each yes, and lets the held request through', async () => {
    const caller = await rig.caller({ budgetCents: 150, quota: { totalBytes: 1_000_000 } });
    rig.model.script = () => ({ usage: { output: 16_000, input: 1 } });
    await caller.ask(HELLO);
    for (const n of [1, 2]) {
      const held = caller.ask(HELLO);
      expect(await question(caller, n)).to.include({ costCents: 150 });
      expect(rig.model.requests).to.have.length(n);
      await rig.box.approve(`${caller.task.id}.budget.model:${n}`);
      expect((await held).status).to.equal(200);
    }
    expect((await caller.task.now()).usage.usedBytes).to.equal(0);
  });

  it('neither sends nor charges a held request that the task gives up', async () => {
    const caller = await rig.caller({ modelBudgetCents: 0 });
    const giveUp = new AbortController();
    const held = caller.ask(LONG, { signal: giveUp.signal }).catch(() => {});
    const { id } = await question(caller);
    giveUp.abort();
    await held;
    await caller.send('anthropic/v1/models');
    await rig.box.approve(id);
    await caller.ask(HELLO);
    expect(await caller.task.events('cost')).to.have.length(1);
    expect(rig.model.requests.map(({ body }) => body)).to.deep.equal([undefined, HELLO]);
  });

  it("counts toward the tools' budget, and takes the worker's word only for other models", async () => {
    const caller = await rig.caller({ budgetCents: 10, tools: ['example.spend'] });
    const { task } = caller;
    await caller.ask();
    const own = { cents: 50, what: 'my own count', model: 'mock[1m]', key: 'k' };
    expect(ok(await task.post('/cost', own))).to.include({ reported: true });
    expect(ok(await task.post('/cost', own))).to.include({ reported: true });
    const other = ok(await task.post('/cost', { cents: 1, what: 'elsewhere', model: 'other', metered: true }));
    expect(other).to.not.have.any.keys('reported', 'metered');
    expect((await task.now()).costCents).to.equal(3.2);
    const spending = task.post('/call', { key: 'c', tool: 'example.spend', input: { cents: 7, on: 'tea' } });
    const { id, question: words } = await rig.box.waitForApproval();
    expect(words).to.include('spent $0.0320 of its $0.10');
    await rig.box.deny(id);
    await spending;
  });

  it('charges a stream that the task cuts for its input and what was relayed', async () => {
    const caller = await rig.caller();
    const cut = new AbortController();
    await hanging(caller, { signal: cut.signal });
    cut.abort();
    const { result, cost } = await caller.latest();
    expect(result).to.include({ status: 200, output: WORDS.join('') });
    expect(result.error).to.include('task closed');
    expect(cost).to.include({ cents: 1.7, estimated: true });
    expect(cost.tokens).to.include({ input: 1000, cacheRead: 2000, output: 50 });
  });

  it('charges in full for a reply that the task never reads', async () => {
    const caller = await rig.caller();
    rig.model.turns = [{ say: Array(120).fill('word '.repeat(20_000)), usage: USAGE }];
    const unread = await caller.open('anthropic/v1/messages', LONG);
    expect((await caller.latest()).cost).to.include({ cents: 2.2 });
    await unread.body.cancel();
  });

  it('charges the worst case for a call that is cut before any reply', async () => {
    const caller = await rig.caller();
    const cut = new AbortController();
    rig.model.turns = [{ raw: () => cut.abort() }];
    await caller.ask(LONG, { signal: cut.signal }).catch(() => {});
    const { result, cost } = await caller.latest();
    expect(result.status).to.equal(0);
    expect(cost).to.include({ cents: WORST_CENTS, estimated: true });
  });

  it('charges the calls of a cancelled task before its last state, and none that only waited', async () => {
    const caller = await rig.caller({ modelBudgetCents: 5 });
    await hanging(caller);
    const waiting = caller.ask().catch(() => ({}));
    await caller.send('anthropic/v1/models');
    await caller.task.finish({ ok: false });
    expect((await waiting).status).to.not.equal(200);
    const events = await caller.task.events();
    expect(events.at(-1).type).to.equal('task.state');
    expect(events.filter(({ type }) => type === 'cost').map(({ estimated }) => estimated)).to.deep.equal([true]);
    expect(rig.model.requests.filter(({ method }) => method === 'POST')).to.have.length(1);
  });

  it('charges the worst case when the broker dies, and goes on with the next', async () => {
    const caller = await rig.caller();
    await hanging(caller);
    process.kill((await caller.task.now()).brokerPid, 'SIGKILL');
    const { result, cost } = await caller.latest();
    expect(result.error).to.include('broker stopped');
    expect(cost).to.include({ cents: WORST_CENTS, estimated: true });
    expect((await caller.ask()).status).to.equal(200);
  });

  it('charges once after a crash, also one that tore the cost from its result, and keeps the cap', async () => {
    const [cutOff, torn] = [await rig.caller({ modelBudgetCents: 5 }), await rig.caller()];
    await hanging(cutOff);
    await torn.ask();
    await rig.box.crash();
    const lines = readFileSync(logPath(rig.box), 'utf8').split(/(?<=\n)/);
    writeFileSync(
      logPath(rig.box),
      lines
        .slice(
          0,
          lines.findLastIndex((line) => line.includes('"type":"cost"')),
        )
        .join(''),
    );
    await rig.box.start();
    await Promise.all([cutOff.resumed(), torn.resumed()]);
    await rig.box.restart();
    for (const { task } of [cutOff, torn]) {
      expect(await task.events('model.result')).to.have.length(1);
      expect((await task.events('cost')).map(({ cents }) => cents)).to.deep.equal([WORST_CENTS]);
    }
    await cutOff.resumed();
    const held = cutOff.ask();
    await rig.box.deny((await question(cutOff)).id);
    expect((await held).status).to.equal(402);
  });

  it("says in a failed task's error that the key, the service's load or the cap was the cause", async () => {
    const script = `fetch(process.env.ANTHROPIC_BASE_URL + '/v1/messages', {
      method: 'POST', body: process.argv[1], headers: { 'x-api-key': process.env.ANTHROPIC_API_KEY },
    }).then((reply) => reply.text()).then(() => process.exit(1))`;
    const errorOf = async (turn, spec = {}) => {
      rig.model.turns = [turn];
      const command = [process.execPath, '-e', script, JSON.stringify(HELLO)];
      const task = await rig.box.spawn({ command, upstreams: ['anthropic'], ...spec });
      if (spec.modelBudgetCents === 0) await rig.box.deny((await question({ task })).id);
      return (await task.ended()).error;
    };
    expect(await errorOf({ status: 401 })).to.match(/rejected the API key.*vault set ANTHROPIC_API_KEY/);
    expect(await errorOf({ status: 529 })).to.match(/was busy/);
    expect(await errorOf({}, { modelBudgetCents: 0 })).to.match(/hit its cap/);
    expect(await errorOf({ say: 'Fine' })).to.not.match(/model/);
  });

  it("holds all tasks together to an upstream's daily limit, which a yes raises for the day", async () => {
    const policy = { prices: PRICES, dailyCents: { openai: 5 } };
    writeFileSync(join(rig.box.home, 'policy.json'), JSON.stringify(policy));
    await rig.box.waitForEvent({ track: 'settings' });
    const [one, other] = [await rig.caller(), await rig.caller()];
    const many = (caller) => Promise.all([1, 2, 3, 4].map(() => caller.send('openai/chat/completions', LONG)));
    const replies = [many(one), many(other)];
    const asked = await until('two questions', async () => {
      const pending = await rig.box.pendingApprovals();
      return pending.length === 2 && pending;
    });
    expect(rig.model.requests).to.have.length(3);
    const [yes, no] = [one, other].map(({ task }) =>
      asked.find(({ id }) => id.startsWith(`${task.id}.budget.daily.openai.`)),
    );
    expect(yes.question).to.include('openai had spent $0.0660 of its daily cap of $0.05');
    await rig.box.deny(no.id);
    expect((await replies[1]).map(({ status }) => status)).to.include(402);
    await rig.box.approve(yes.id);
    expect((await replies[0]).map(({ status }) => status)).to.deep.equal([200, 200, 200, 200]);
  });
});
