import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { startBox, type TestBox, until } from '../../../../core/clients/testing/index.ts';
import { uidsOf } from '../../../../core/state/identity.ts';
import { removeTrees } from '../../../../core/system/files.ts';
import { MIB } from '../../../../shared/limits.ts';
import { loopsBelow } from '../../../core/sandbox/disk/disks.ts';
import { describeAsRoot, describeBothWays, put, snapshot } from '../../../core/sandbox/rig.ts';

let box: TestBox;
let folder: string;

function withBox(isolated) {
  beforeEach(async () => {
    folder = fs.realpathSync(fs.mkdtempSync('/var/tmp/project-'));
    box = await startBox({ isolated });
  });
  afterEach(async () => {
    await box.close();
    removeTrees(folder);
  });
}

const sh = (script, spec = {}) => box.spawn({ command: ['sh', '-ec', script], ...spec });
const keeps = async (task) => (await task.events('keep')).map(({ result }) => result);

describeBothWays('a whole box', (isolated) => {
  withBox(isolated);

  it('runs on a folder, shows the diff, keeps it and undoes it from the command line', async () => {
    put(folder, { 'intro.md': 'old\n' });
    expect(await box.cli(['run', '--folder', folder, '--', 'sh', '-c', 'echo new > intro.md'])).to.include({ code: 0 });
    const { task: id } = await box.waitForEvent({ type: 'keep' });
    const intro = () => fs.readFileSync(join(folder, 'intro.md'), 'utf8');
    expect((await box.cli(['diff', id])).stdout).to.include('-old\n+new\n');
    expect(intro()).to.equal('old\n');
    expect(await box.cli(['keep', id])).to.include({ code: 0 });
    expect(intro()).to.equal('new\n');
    expect(await box.cli(['undo', id])).to.include({ code: 0 });
    expect(intro()).to.equal('old\n');
    expect(await box.cli(['prune'])).to.include({ code: 0 });
    expect(fs.readdirSync(join(box.home, 'tasks'))).to.deep.equal([]);
  });

  it('resumes a task on the layers that it began with, and with its own changes', async () => {
    put(join(box.home, 'workspaces/w'), { base: '' });
    const w = { workspace: 'w' };
    const first = await (await sh('touch first', w)).waitForState('done');
    const task = await sh(
      'if test -e mine; then boxlog step "$(ls | xargs)"; else touch mine; boxlog step began; sleep 600; fi',
      w,
    );
    await task.waitForEvent({ text: 'began' });
    await (await sh('touch second', w)).waitForState('done');
    await box.crash();
    await box.start();
    expect(await task.waitForState('done')).to.deep.include({ step: 'base first mine', layers: [first.id] });
  });

  const FILES = 1500;
  const moments = {
    'while it writes the new files': () => fs.readdirSync(folder).some((name) => name.startsWith('.boxlog-')),
    'while it puts them in place': () => fs.readFileSync(join(folder, 'a'), 'utf8') !== 'old',
  };
  for (const [when, reached] of Object.entries(moments)) {
    it(`keeps all or nothing if it is killed ${when}`, async () => {
      put(folder, { a: 'old', 'gone/b': 'old', z: 'old' });
      const before = snapshot(folder);
      const task = await sh(`echo new > a; echo new > z; rm -r gone; mkdir d; cd d; seq ${FILES} | xargs touch`, {
        folder,
      });
      await task.waitForEvent({ type: 'keep' });
      const watcher = fs.watch(folder, () => reached() && box.pid && void box.crash());
      await box.api('POST', `/api/tasks/${task.id}/keep`, {}).catch(() => {});
      await until('the crash', () => box.pid === undefined);
      watcher.close();
      await box.start();
      if (!(await keeps(task)).includes('kept')) {
        expect(snapshot(folder)).to.deep.equal(before);
        expect((await box.api('POST', `/api/tasks/${task.id}/keep`, {})).status).to.equal(200);
      }
      expect(fs.readdirSync(folder)).to.deep.equal(['a', 'd', 'z']);
      expect(fs.readdirSync(join(folder, 'd'))).to.have.length(FILES);
      expect(await keeps(task)).to.deep.equal(['pending', 'kept']);
    });
  }
});

describeAsRoot('a whole box with isolation', () => {
  withBox(true);

  for (const paused of [false, true]) {
    it(`leaves no process, cgroup or loop device when it is killed${paused ? ' while paused' : ''}`, async () => {
      const task = await sh("setsid sh -c 'trap : TERM HUP; sleep 600' & boxlog step began; sleep 600", { folder });
      await task.waitForEvent({ text: 'began' });
      if (paused) await box.api('POST', '/api/pause', {});
      const processes = () => String(execFileSync('ps', ['-e', '-o', 'uid='])).includes(String(uidsOf(task.id).task));
      const cgroups = () =>
        execFileSync('find', ['/sys/fs/cgroup', '-ignore_readdir_race', '-name', `*${task.id}`]).length > 0;
      const loops = () => loopsBelow(fs.realpathSync(box.home)).length > 0;
      expect([processes(), cgroups(), loops()]).to.deep.equal([true, true, true]);
      expect(fs.readFileSync('/proc/self/mountinfo', 'utf8')).not.to.include(task.id);
      await box.crash();
      await until('the task to be gone', () => !processes() && !cgroups() && !loops());
    });
  }

  it("puts the core's event loop first, and gives all of a task's processes one share of the processors", async () => {
    const task = await sh('setsid sleep 600 & boxlog step began; sleep 600');
    await task.waitForEvent({ text: 'began' });
    const ps = (...args) => String(execFileSync('ps', args)).trim().split(/\s+/);
    const own = ps('-u', String(uidsOf(task.id).task), '-o', 'pid=');
    const cpuOf = (pid) => {
      const lines = fs.readFileSync(`/proc/${pid}/cgroup`, 'utf8');
      return (/[:,]cpu[:,].*/.exec(lines) ?? /^0::.*/m.exec(lines))[0];
    };
    expect(own.map(cpuOf).filter((line) => line.endsWith(`-${task.id}`))).to.have.length.at.least(2);
    const [loop, ...threads] = ps('-L', '-p', String(box.pid), '-o', 'ni=');
    const others = [...threads, ...ps('--ppid', String(box.pid), '-o', 'ni=')];
    expect([Number(loop), others.filter((nice) => nice < 0)]).to.eql([getPriority() || -10, []]);
    await box.api('POST', `/api/tasks/${task.id}/cancel`, {});
  });

  it('undoes a task past its disk limit, with a security note', async () => {
    const task = await sh('head -c 9000000 /dev/zero > big; sleep 600', { folder, limits: { diskBytes: MIB } });
    await task.waitForState('undone');
    expect((await task.waitForEvent({ track: 'security' })).text).to.match(/disk limit of 1 MiB/);
  });

  it('lets curl, Python and fetch reach a listed host, and logs the one that is not', async () => {
    const server = createServer((_, res) => res.end('hi')).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const host = `127.0.0.1:${server.address().port}`;
    const script = `curl -s ${host}; python3 -c "import urllib.request as r; print(r.urlopen('http://${host}').read().decode())"
      node -e "fetch('http://${host}').then((res) => res.text()).then(console.log)"; curl -sf 127.0.0.1:1 || true`;
    const { stdout, stderr } = await box
      .cli(['run', '--host', host, '--', 'sh', '-ec', script])
      .finally(() => server.close());
    expect(stdout, stderr).to.equal('hihi\nhi\n');
    expect((await box.events({ type: 'net.blocked' })).map((event) => event.host)).to.deep.equal(['127.0.0.1:1']);
  });
});
