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

  it('stop it at its memory', async () => {
    const task = await rig.run(['python3', '-c', 'x = b"x" * (300 << 20)'], { limits: { memoryBytes: 64 * MIB } });
    expect(task).to.include({ code: 137, cause: 'The task ran out of memory: its limit is 64 MiB.' });
  });

  it('refuse it more processes', async () => {
    const task = await rig.run('for n in $(seq 20); do sleep 60 & echo $n; done', { limits: { processes: 8 } });
    expect(task.stdout.trim().split('\n').at(-1)).to.equal('7');
  });

  it('keep it from starting if the kernel refuses them, and let go of the thread that made its disk', async () => {
    const spec = rig.spec({});
    rig.spec = () => ({ ...spec, limits: { ...spec.limits, processes: -1 } });
    expect((await failure(rig.start('true'))).message).to.match(/could not be started \(EINVAL/);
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
        cpu: own,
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
