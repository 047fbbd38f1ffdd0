import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import type { TestBox } from '../../../../core/clients/testing/index.ts';
import { dialing, hostsOf, linesOf, PUBLIC, world } from '../../../broker/direct/world.ts';
import { run, sh } from '../../../core/observed/rig.ts';
import { asUid, setPolicy } from '../../../core/people/rig.ts';
import { expectRefusal, folders, logText, ok, until } from '../../../support.ts';

const LAUNCHER_UID = 61234;

describe('a task with askHosts', () => {
  const net = world();
  const makeFolder = folders();
  let box: TestBox;
  before(async () => {
    await net.greeter(22);
    await net.site(80);
    box = await net.start({ vault: { TENANT_PASSWORD: 'RoseBudz' } });
  });

  it('waits for a person, once for each host, and looks nothing up before', async () => {
    const targets = ['yes.test:22', 'yes.test:22', 'no.test:22', 'no.test:22', `${PUBLIC}:22`, 'private.test:22'];
    const running = run(box, dialing(...targets, '10.0.0.5:22'), { askHosts: true });
    const { id, task: taskId, question } = await box.waitForApproval();
    expect([id, net.askedNames]).to.eql([`${taskId}.host.yes.test:22`, []]);
    expect(question).to.include('yes.test:22');
    for (const answer of ['approve', 'deny', 'approve', 'approve']) await box[answer]();
    const task = await running;
    expect(linesOf(task)).to.eql(['hello', 'hello', 'ECONNRESET', 'ECONNRESET', 'hello', 'ECONNRESET', 'ECONNRESET']);
    expect(task.of('approval.asked')).to.have.length(4);
    expect(hostsOf(task, 'net.blocked')).to.eql(['no.test:22', 'private.test:22', '10.0.0.5:22']);
    expect(net.askedNames).not.to.include('no.test');
  });

  it('asks nobody about its own names, and still logs UDP', async () => {
    const script = `curl -s --noproxy '*' own.test:81 || echo $?; echo x > /dev/udp/${PUBLIC}/123`;
    const task = await run(box, ['bash', '-c', script], { askHosts: true });
    expect([task.output, hostsOf(task, 'net.blocked')]).to.eql(['7\n', [`${PUBLIC}:123`]]);
  });

  it("logs no value of its .env in a host's name, whether the host is listed or not", async () => {
    const [folder, name] = [makeFolder(), 'Tenant4711Name'];
    writeFileSync(join(folder, '.env'), `TENANT_TOKEN=${name}\n`);
    const command = sh(`curl -s ${name}.listed.test; curl -s ${name}.other.test; true`);
    const task = await run(box, command, { folder, askHosts: true, hosts: [`${name}.listed.test`] });
    expect([...hostsOf(task, 'net.allowed'), ...hostsOf(task, 'net.blocked')]).to.eql([
      '[a credential].listed.test:80',
      '[a credential].other.test:80',
    ]);
    expect(logText(box).toLowerCase()).not.to.include(name.toLowerCase());
  });

  it("logs no short secret and no maker's key in a host's name, which has lost its capitals", async () => {
    const keys = [`AKIA${'MADEUPXY'.repeat(2)}`, `AIza${'MadeUp7'.repeat(5)}`];
    const names = ['Rose""Budz', ...keys].flatMap((name) => [`${name}.listed.test`, `${name}.other.test`]);
    const task = await run(box, sh(`boxlog step "$(curl -s ${names.join(' ')} | grep blocked)"`), {
      askHosts: true,
      hosts: ['*.listed.test'],
    });
    expect(hostsOf(task, 'net.allowed').sort()).to.eql([
      '[a credential].listed.test:80',
      '[a credential].listed.test:80',
      '[a vault key].listed.test:80',
    ]);
    expect(task.of('net.blocked')).to.have.length(3);
    for (const key of ['RoseBudz', ...keys]) expect(logText(box).toLowerCase()).not.to.include(key.toLowerCase());
  });

  it('keeps its answers across a restart', async () => {
    const script = `curl -s yes.test no.test > ~/got; boxlog step "$(cat ~/got)"; [ -e ~/again ] && exit; : > ~/again; boxlog step up; sleep 60`;
    const task = await box.spawn({ command: sh(script), askHosts: true });
    await box.approve();
    await box.deny();
    await task.waitForEvent({ text: 'up' });
    await box.restart();
    await task.waitForState('done');
    expect((await task.events('task.step')).at(-1).text).to.match(/^site yes.test\n.*no.test:80: a person.*said no/);
    expect(await task.events('approval.asked')).to.have.length(2);
  });

  it('asks about only so many hosts', async () => {
    const source = `for (let n = 0; n <= 100; n++) require('net').connect(22, 'n' + n + '.test').on('error', () => process.exit())`;
    const task = await run(box, ['node', '-e', source], { askHosts: true });
    expect([task.of('approval.asked').length, task.of('net.blocked').length]).to.eql([100, 1]);
  });

  it('may be answered by its launcher, within the policy and about hosts only', async () => {
    await setPolicy(box, { launchers: { hosts: ['*.fine.test', 'private.test'] } });
    const as = (uid) => (path, body) => asUid(box, uid, path, body);
    const [ann, bob] = [as(LAUNCHER_UID), as(LAUNCHER_UID + 1)];
    for (const [index, name] of ['ann', 'bob'].entries()) {
      ok(await box.api('POST', '/api/people', { name, roles: ['launcher'], uid: LAUNCHER_UID + index }));
    }
    const ask = `curl -s --unix-socket $BOX_SOCKET box/ask -d '{"key":"host.a.fine.test:80","question":"?"}'`;
    const command = sh(`curl -s a.fine.test & curl -s other.test & ${ask}`);
    const { id } = ok(ann('/api/tasks', { title: 'asks', command, askHosts: true }));
    await until('three questions', async () => (await box.pendingApprovals()).length === 3);
    const answer = (person, what, approved = true) => person(`/api/approvals/${id}.${what}`, { approved });
    expectRefusal(answer(bob, 'host.a.fine.test:80'), 403, /their own tasks/);
    expectRefusal(answer(ann, 'host.other.test:80'), 403, /launchers.hosts/);
    expectRefusal(answer(ann, 'task.host.a.fine.test:80'), 403, /role approver/);
    expect(ok(answer(ann, 'host.a.fine.test:80'))).to.include({ state: 'approved', by: 'ann' });
    expect(ok(answer(ann, 'host.other.test:80', false))).to.include({ state: 'denied' });
    await box.waitForEvent({ type: 'net.allowed', host: 'a.fine.test:80' });
  });
});
