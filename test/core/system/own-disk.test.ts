import * as fs from 'node:fs';
import { expect } from 'chai';
import { layoutIn } from '../../../core/files/layout.ts';
import { openLoop } from '../../../core/system/loop.ts';
import { loopsBelow } from '../sandbox/disk/disks.ts';
import { describeAsRoot, Rig } from '../sandbox/rig.ts';

describeAsRoot("a task's own disk", () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  it('is never on two loop devices, and on none once it is released', async () => {
    const { task, worker, said, end } = await rig.start('echo ready; read _');
    await said();
    const device = openLoop(layoutIn(rig.home, task.id).image);
    expect(loopsBelow(rig.root)).to.have.length(1);
    fs.closeSync(device);
    worker.stdin.end('\n');
    await end();
    await rig.sandbox.release(task.id);
    expect(loopsBelow(rig.root)).to.deep.equal([]);
  });

  it('gives back what the task deleted', async () => {
    const task = await rig.done('head -c 40000000 /dev/zero > big; sync big; rm big; echo x > small');
    await rig.sandbox.release(task.id);
    expect(fs.statSync(layoutIn(rig.home, task.id).image).blocks * 512).to.be.below(1_000_000);
  });

  it('is made for the smallest limit and for one larger than any disk', async () => {
    for (const diskBytes of [1, Number.MAX_SAFE_INTEGER]) {
      const task = await rig.done('true', { limits: { diskBytes } });
      expect(fs.existsSync(layoutIn(rig.home, task.id).image)).to.equal(true);
    }
  });
});
