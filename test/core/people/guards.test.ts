import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { expectRefusal, folders, needsRoot, ok, sharedBox } from '../../support.ts';
import { addPerson, folderOf, onTcp } from './rig.ts';

const [ANN, BOB] = [4242, 4243];
const SECRET = 'not-for-ann';

describe("a launcher's task", () => {
  needsRoot('acting as other users');
  const box = sharedBox(() => onTcp({ isolated: true }));
  const makeFolder = folders();
  let ann: Awaited<ReturnType<typeof addPerson>>;
  let bob: typeof ann;
  before(async () => {
    ann = await addPerson(box, 'ann', ['launcher'], { uid: ANN });
    bob = await addPerson(box, 'bob', ['launcher'], { uid: BOB });
  });
  const owned = (uid, files = {}) => folderOf(makeFolder(), uid, files);
  const admin = (...request) => box.api(...request);
  const start = (script, spec = {}, person = ann) =>
    person('POST', '/api/tasks', { title: 't', command: ['sh', '-c', script], ...spec });

  async function ended(id) {
    const end = await box.waitForEvent(({ state }) => state === 'done' || state === 'failed', undefined, id);
    return { id, ...end, output: (await box.api('GET', `/api/tasks/${id}/output`)).json.output ?? '' };
  }
  const run = async (...given) => ended(ok(await start(...given)).id);

  /** A folder of ann's in one that only root may enter, as in a container's volume. */
  function outOfReach() {
    const folder = join(owned(0), 'volume');
    fs.mkdirSync(folder);
    return folderOf(folder, ANN, { file: SECRET });
  }

  it('is given nothing that they own but cannot get to', async () => {
    const folder = outOfReach();
    const script = `cat ${folder}/file`;
    expectRefusal(await start(script, { folder }), 403, /cannot enter/);
    expect((await run(script, { mounts: [folder] })).error).to.match(/cannot enter/);
    expect((await run(script, { toolchains: [folder] })).output).to.match(/No such file/);
  });

  it("is given no toolchain of someone else's, and none of their variables reaches root", async () => {
    const [roots, bobs, mine] = [0, BOB, ANN].map((uid) => owned(uid, { file: uid === ANN ? 'mine' : SECRET }));
    fs.symlinkSync(bobs, join(mine, 'link'));
    for (const name of ['setpriv', 'nsenter', 'unshare', 'prlimit'])
      fs.writeFileSync(join(mine, name), '#!/bin/sh\necho replaced\n', { mode: 0o755 });
    const spec = { toolchains: [roots, bobs, join(mine, 'link'), mine], callerEnv: { PATH: mine } };
    const { output } = await run(`cat ${roots}/file ${bobs}/file ${mine}/link/file ${mine}/file 2>/dev/null`, spec);
    expect(output).to.equal('mine');
  });

  it('learns nothing through a git directory that they cannot get to', async () => {
    const closed = outOfReach();
    spawnSync('git', ['init', '-q', '--bare', closed]);
    spawnSync('chown', ['-R', `${ANN}:${ANN}`, closed]);
    const seen = [];
    for (const gitDir of [closed, `${closed}-absent`]) {
      const { id, output } = await run('ls -A', { folder: owned(ANN, { '.git': `gitdir: ${gitDir}\n` }) });
      const { warnings } = ok(await ann('GET', `/api/tasks/${id}/view`));
      seen.push([output, warnings.join().replace(gitDir, 'PATH')]);
    }
    const warning = "Git will not work in the task: PATH does not belong to the folder's owner.";
    expect(seen).to.eql(Array(2).fill(['', warning]));
  });

  it('is checked again when it starts, since a link can be swapped meanwhile', async () => {
    const [mine, theirs] = [owned(ANN), owned(BOB, { file: SECRET })];
    const link = join(owned(ANN), 'link');
    fs.symlinkSync(mine, link);
    ok(await admin('POST', '/api/pause'));
    const script = `cat file ${link}/file`;
    const tasks = [ok(await start(script, { mounts: [link] })), ok(await start(script, { folder: link }))];
    fs.rmSync(link);
    fs.symlinkSync(theirs, link);
    ok(await admin('POST', '/api/resume'));
    const ends = await Promise.all(tasks.map(({ id }) => ended(id)));
    expect(ends[0].error).to.match(/does not belong to its launcher/);
    for (const { output } of ends) expect(output).not.to.include(SECRET);
  });

  it('is kept and undone through no link, and hides nothing outside its folder', async () => {
    const [folder, roots] = [owned(ANN), owned(0, { file: SECRET })];
    fs.mkdirSync(join(folder, 'sub'));
    folderOf(join(folder, 'sub'), ANN, { file: SECRET });
    expectRefusal(await start('true', { folder, hide: [roots] }), 400, /no path inside the folder/);
    const { id } = await run('echo new > sub/file; echo new > sub/more', { folder });
    async function whileLinked(action) {
      fs.renameSync(join(folder, 'sub'), join(folder, 'aside'));
      fs.symlinkSync(roots, join(folder, 'sub'));
      const reply = await ann('POST', `/api/tasks/${id}/${action}`, {});
      fs.rmSync(join(folder, 'sub'));
      fs.renameSync(join(folder, 'aside'), join(folder, 'sub'));
      expect([fs.readdirSync(roots), fs.readFileSync(join(roots, 'file'), 'utf8')]).to.eql([['file'], SECRET]);
      return reply;
    }
    expect(ok(await whileLinked('keep')).keep).to.equal('conflict');
    expect(ok(await ann('POST', `/api/tasks/${id}/keep`, {})).keep).to.equal('kept');
    expectRefusal(await whileLinked('undo'), 409);
  });

  it("gains none of root's rights when an admin continues it", async () => {
    const [folder, roots] = [owned(ANN), owned(0, { file: SECRET })];
    fs.mkdirSync(join(folder, 'roots'), { mode: 0o755 });
    const script = `cat ${roots}/file; mv roots old; mkdir roots; echo planted > roots/file`;
    const first = await run(script, { folder, toolchains: [roots] });
    const second = await ended(ok(await admin('POST', '/api/tasks', { continues: first.id })).id);
    expect(second.output)
      .to.match(/No such file/)
      .and.not.include(SECRET);
    expect((await admin('POST', `/api/tasks/${second.id}/keep`, {})).status).not.to.equal(200);
    expect(fs.readdirSync(join(folder, 'roots'))).to.eql([]);
  });

  it('shares no named home with anyone else', async () => {
    await run(`echo ${SECRET} > ~/file`, { home: 'same' }, bob);
    expect(ok(await ann('GET', '/api/homes'))).to.eql([]);
    expect((await run('cat ~/file', { home: 'same' })).output).to.match(/No such file/);
    ok(await ann('DELETE', '/api/homes/same'));
    expect(ok(await bob('GET', '/api/homes')).map(({ name }) => name)).to.eql(['same']);
    expectRefusal(await ann('DELETE', '/api/homes/..%2F..%2Fhomes'), 404);
  });

  it("is all that they find, and someone else's id reads like one that does not exist", async () => {
    const other = await run(`boxlog step ${SECRET}; boxlog cost 7 ${SECRET}`, { title: SECRET }, bob);
    const mine = await run('boxlog step mine');
    ok(await admin('POST', '/api/archive'));
    const lists = ['tasks?last=1', `tasks?prefix=${other.id}`, `tasks?q=${SECRET}`, 'tasks?sort=cost', 'progress'];
    const logs = ['log?last=500', `log?q=${SECRET}&as=matches`, 'log?type=note', `log?task=${other.id}&as=lines`];
    for (const path of [...lists, ...logs, 'cost?by=person', 'cost?by=task', `tasks/${mine.id}/export`]) {
      const { status, text } = await ann('GET', `/api/${path}`);
      expect(status, path).to.equal(200);
      expect(text, path).not.to.match(new RegExp(`${SECRET}|${other.id}|"bob"`));
    }
    for (const path of ['tasks?before=ID', 'tasks/ID', 'tasks/ID/export', 'log?task=ID']) {
      const about = async (id) => (await ann('GET', `/api/${path.replace('ID', id)}`)).text.replace(id, 'ID');
      expect(await about(other.id), path).to.equal(await about('t0000000000'));
    }
  });

  it('fails rather than run as root, if the core comes back without isolation', async () => {
    const mark = join(owned(0), 'mark');
    ok(await admin('POST', '/api/pause'));
    const { id } = ok(await start(`touch ${mark}`));
    await box.stop();
    await box.start('--no-isolation');
    ok(await admin('POST', '/api/resume'));
    expect((await ended(id)).error).to.match(/without isolation/);
    expect(fs.existsSync(mark)).to.equal(false);
  });
});
