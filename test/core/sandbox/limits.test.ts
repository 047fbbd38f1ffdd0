import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { findHierarchies } from '../../../core/sandbox/cgroups.ts';
import { MIB } from '../../../shared/limits.ts';
import { describeAsRoot, failure, put, Rig } from './rig.ts';

describeAsRoot("a task's limits", () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  function smallDisk() {
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=200m', 'tmpfs', rig.home.root]);
    rig.cleanups.push(() => execFileSync('umount', [rig.home.root]));
    fs.mkdirSync(rig.home.tasks);
  }

  it('stop it at its memory', async () => {
    const task = await rig.run(['python3', '-c', 'x = b"x" * (300 << 20)'], { limits: { memoryBytes: 64 * MIB } });
    expect(task).to.include({ code: 137, cause: 'The task ran out of memory: its limit is 64 MiB.' });
  });

  it('refuse it more processes', async () => {
    const task = await rig.run('for n in $(seq 20); do sleep 60 & echo $n; done', { limits: { processes: 8 } });
    expect(task.stdout.trim().split('\n').at(-1)).to.equal('7');
  });

  const limits = { diskBytes: 4 * MIB };
  const writers = {
    'in its folder': 'head -c 9000000 /dev/zero > big; sleep 600',
    'in its home and /tmp together': 'head -c 3000000 /dev/zero | tee ~/big > /tmp/big; sleep 600',
    'just before it exits': 'fallocate -l 9M big',
    'in a file that it has deleted': 'exec 3> big; rm big; head -c 9000000 /dev/zero >&3; sleep 600',
    'in empty files': 'seq 9000 | xargs touch',
  };
  for (const [where, script] of Object.entries(writers)) {
    it(`stop it past its disk limit ${where}, and free the space`, async () => {
      const task = await rig.run(script, { limits, ...rig.workspace() });
      expect(task).to.include({ overDisk: true });
      expect(task.cause).to.match(/^The task went past its disk limit of 4 MiB/);
      expect(Number.parseInt(execFileSync('du', ['-sk', rig.home.tasks]), 10)).to.be.below(200);
      expect((await failure(rig.start('true', {}, task))).message).to.match(/thrown away/);
    });
  }

  it('do not count what it was given', async () => {
    await rig.done('cat big > /dev/null; echo x > small', { limits, ...rig.workspace({ big: Buffer.alloc(9 * MIB) }) });
  });

  it("stop it before it fills the log's disk, and spare its neighbour", async () => {
    smallDisk();
    const neighbour = await rig.start('head -c 20000000 /dev/zero > mine; echo ready; read _');
    await neighbour.said();
    const task = await rig.run('for n in $(seq 300); do head -c 1000000 /dev/zero > $n; done');
    expect(task).to.include({ overDisk: true, stderr: '' });
    expect(task.cause).to.match(/log's disk/);
    neighbour.worker.stdin.end('\n');
    expect((await neighbour.finish()).state).to.equal('done');
  });

  it('spare it when another program fills the disk', async () => {
    smallDisk();
    const { worker, said, finish } = await rig.start('head -c 20000000 /dev/zero > mine; echo ready; read _');
    await said();
    await rig.done('true');
    fs.writeFileSync(join(rig.home.root, 'filler'), Buffer.alloc(170 * MIB));
    await rig.done('true');
    worker.stdin.end('\n');
    expect(await finish()).to.include({ state: 'done' });
  });
});

describe('finding cgroups', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(false);
  });
  afterEach(() => rig.close());

  const v2 = (controllers) => {
    put(rig.root, { 'box.service/cgroup.controllers': controllers });
    return [{ type: 'cgroup2', root: '/', point: rig.root, options: 'rw' }];
  };

  it("uses the core's own cgroup in v2, also once the core has moved below it", () => {
    const own = { folder: join(rig.root, 'box.service'), unified: true };
    for (const membership of ['0::/box.service\n', '0::/box.service/boxlog-core\n']) {
      expect(findHierarchies(membership, v2('cpu memory pids\n'))).to.deep.equal({
        memory: own,
        pids: own,
        freezer: own,
      });
    }
  });

  it('uses v1 where a container mounts only its own part', () => {
    const names = ['memory', 'pids', 'freezer'];
    const mounts = names.map((name) => ({ type: 'cgroup', root: '/c', point: `/cg/${name}`, options: `rw,${name}` }));
    const found = findHierarchies(names.map((name, n) => `${n}:${name}:/c/box\n`).join(''), mounts);
    expect(found.freezer).to.deep.equal({ folder: '/cg/freezer/box', unified: false });
  });

  it('names a controller that is missing', () => {
    expect(() => findHierarchies('0::/box.service\n', v2('pids\n'))).to.throw(/no memory controller/);
  });
});
