import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import { POLICY_SCHEMA_PATH, policyFile } from '../../../scripts/openapi/policy-file.ts';
import { boxes, expectRefusal, folders, ok, sharedBox } from '../../support.ts';
import { approvalsOf, call, runs, shopOptions, shopper } from '../calls/shop.ts';
import { expectFailure, printedJson } from '../clients/cli/child.ts';
import { addPerson, onTcp, setPolicy } from '../people/rig.ts';

describe("the policy's rules for calls", () => {
  const options = shopOptions();
  const box = sharedBox(() => onTcp(options(5)));
  const folder = folders();
  const { make } = boxes();
  let keys = 0;
  const pay = async (task, cents, more = {}) => {
    const answer = await call(task, 'pay', { cents, ...more }, `k${keys++}`);
    return answer.pending ? 'asks' : answer.ok;
  };

  it('ask above an amount, whatever the budget, in words that stay true', async () => {
    await setPolicy(box, { alwaysAskCents: 50 });
    const task = await shopper(box, { budgetCents: 100_000 });
    expect([await pay(task, 50), await pay(task, 51)]).to.eql([true, 'asks']);
    ok(await task.post('/cost', { cents: 40_000, what: 'more' }));
    const [approval] = await approvalsOf(box, task);
    expect(approval).to.include({ spentCents: 50, nowSpentCents: 40_050 });
    expect(approval.question).to.equal(
      'Allow pay to spend $0.51? The policy asks above $0.50. When asked, the task had spent $0.50 of its $1000.00. It has now spent $400.50 in all.',
    );
  });

  it("hold an app to its day's limit over tasks, calls at once and restarts", async () => {
    await setPolicy(box, { dailyCents: { shop: 150 } });
    const tasks = await Promise.all([1, 2, 3].map(() => shopper(box)));
    expect((await Promise.all(tasks.map((task) => pay(task, 40)))).sort()).to.eql(['asks', true, true]);
    await box.restart();
    expect([await pay(tasks[0], 21), await pay(tasks[0], 20)]).to.eql(['asks', true]);
    expect(ok(await box.api('GET', '/api/policy')).spentToday).to.eql({ shop: 150 });
  });

  it("hold a person to theirs, with their tasks' own costs", async () => {
    await setPolicy(box, { dailyCents: { ann: 30 } });
    const ann = await addPerson(box, 'ann', ['admin']);
    const { id } = ok(await ann('POST', '/api/tasks', { title: 't', tools: ['pay'] }));
    const other = await shopper(box);
    const hers = Object.assign(Object.create(other), { id, socket: other.socket.replace(other.id, id) });
    ok(await hers.post('/cost', { cents: 25, what: 'own' }));
    expect([await pay(hers, 6), await pay(hers, 5), await pay(other, 50)]).to.eql(['asks', true, true]);
  });

  it("keep today's spending when questions about earlier days get a yes", async () => {
    const days = ['2020-01-01', '2020-01-02', '2020-01-03'];
    const task = 't0000000001';
    const questions = days.map((day) => ({
      id: `${task}.budget.daily.ann.${day}:1`,
      task,
      question: 'More?',
      costCents: 100,
      from: 'box',
      raises: { limit: 'ann', day },
    }));
    const events = [
      { type: 'task.created', spec: { title: 't', worker: 'external' }, who: { asked: 'ann' } },
      { type: 'task.state', state: 'waiting' },
      ...questions.map((approval) => ({ type: 'approval.asked', approval })),
      { type: 'cost', cents: 25, what: 'today' },
    ];
    const own = make();
    const lines = events.map((event, n) => JSON.stringify({ seq: n + 1, at: new Date(), task, ...event }));
    writeFileSync(join(own.home, 'log.jsonl'), `${lines.join('\n')}\n`);
    writeFileSync(join(own.home, 'policy.json'), '{"dailyCents":{"ann":30}}');
    await own.start();
    for (const { id } of questions) {
      expect(ok(await own.api('POST', `/api/approvals/${id}`, { approved: true })).state).to.equal('approved');
    }
    expect(ok(await own.api('GET', '/api/policy')).spentToday).to.eql({ ann: 25 });
  });

  it('ask before every call of a shadowed tool, and refuse a denied one with a note', async () => {
    await setPolicy(box, { shadow: ['ec?o'], deny: ['safe*'] });
    const task = await shopper(box);
    expect(await call(task, 'echo', 1, 'a')).to.include({ pending: true });
    const [{ id }] = await approvalsOf(box, task);
    expect(id).to.match(new RegExp(`^${task.id}\\.shadow\\.echo:[0-9a-f]{16}$`));
    await box.approve(id);
    expect(await call(task, 'echo', 1, 'a')).to.eql({ ok: true, output: 1 });
    expect(await call(task, 'echo', 1, 'b')).to.include({ pending: true });
    expect(await call(task, 'safePay', { cents: 1 }, 'c')).to.eql({
      ok: false,
      error: "The box's policy denies the tool safePay.",
    });
    expect((await task.events('note')).map(({ track, data }) => [track, data])).to.eql([
      ['permissions', { denied: 'safePay', key: 'c' }],
    ]);
    expect(runs(box, task)).to.eql([]);
  });

  it('match a name in any letter case and with spaces around it, and point out one that nothing has', async () => {
    const launchers = { tools: ['PAY', ' pay'] };
    const dailyCents = { ' ANN ': 30, Shop: 1e6, nobody: 1 };
    await setPolicy(box, { shadow: [' ECHO'], deny: ['SafePay ', 'pay, echo'], dailyCents, launchers });
    const task = await shopper(box);
    expect(await call(task, 'echo', 1, 'a')).to.include({ pending: true });
    expect((await call(task, 'safePay', { cents: 1 }, 'b')).error).to.match(/policy denies/);
    const launcher = await addPerson(box, 'launcher', ['launcher']);
    expectRefusal(await launcher('POST', '/api/tasks', { title: 't', tools: ['pay'] }), 403, /"tools"/);
    const { spentToday, warnings } = await printedJson(box, 'policy');
    expect(spentToday).to.eql({ ANN: 30, Shop: 205, nobody: 0 });
    expect(warnings).to.eql([
      `The policy's "deny" has "pay, echo", which matches no tool of this box.`,
      `The policy's "dailyCents" has "nobody", which matches no person, upstream or app with tools of this box.`,
      `The policy's "launchers.tools" has "PAY", which matches no tool of this box.`,
      `The policy's "launchers.tools" has " pay", which matches no tool of this box.`,
    ]);
    expect((await box.events({ type: 'note' })).findLast(({ data }) => data.policy).text).to.include(warnings[0]);
    expect((await box.cli(['policy', join(box.home, 'policy.json')])).stderr).to.include(warnings[0]);
  });

  it('are shown and checked by boxlog policy, and described for editors', async () => {
    expect((await printedJson(box, 'policy')).policy).to.deep.include({
      deny: ['SafePay', 'pay, echo'],
      decoys: false,
    });
    const file = join(folder(), 'policy.json');
    await expectFailure(box, ['policy', file], /no such file/);
    writeFileSync(file, '\ufeff{\r\n"launchers": {"hosts": ["https://a.test"]}}');
    await expectFailure(box, ['policy', file], /"launchers.hosts.0" must be/);
    const schema = JSON.parse(readFileSync(POLICY_SCHEMA_PATH, 'utf8'));
    expect(schema, 'run: npm run openapi').to.eql(JSON.parse(JSON.stringify(policyFile())));
    const fits = new Ajv({ strict: false }).compile(schema);
    expect([{ launchers: { liveTasks: 3 }, shadow: ['a'] }, { shadows: [] }].map((policy) => fits(policy))).to.eql([
      true,
      false,
    ]);
  });
});
