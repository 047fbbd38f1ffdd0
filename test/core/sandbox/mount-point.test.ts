import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { makeLink, openMountPoint, pinned } from '../../../core/sandbox/mount-point.ts';
import { describeAsRoot, failure, Rig } from './rig.ts';

describeAsRoot('paths that users own', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  function launchWith(fields) {
    const { start } = rig.sandbox;
    rig.sandbox.start = (launch) => start({ ...launch, ...fields });
  }

  it('lead root through no link', () => {
    const [elsewhere, link] = [rig.folder({ file: '' }), join(rig.root, 'link')];
    fs.symlinkSync(elsewhere, link);
    expect(() => openMountPoint(link, true)).to.throw(/through a link/);
    expect(() => openMountPoint(join(link, 'a/b'), false)).to.throw(/through a link/);
    expect(() => makeLink('/', join(link, 'a'))).to.throw(/through a link/);
    expect(() => pinned(join(link, 'file'), () => {})).to.throw(/through a link/);
    expect(fs.readdirSync(elsewhere)).to.deep.equal(['file']);
  });

  it("are mounted for a launcher only if they are the launcher's", async () => {
    const folder = rig.folder({ file: 'text' });
    launchWith({ launcherUid: 4242 });
    const refused = await failure(rig.start('true', { mounts: [folder] }));
    expect(refused.message).to.equal(
      `The mount ${folder} does not belong to its launcher, or lies in a folder that they cannot enter.`,
    );
    fs.chownSync(folder, 4242, 4242);
    fs.chmodSync(rig.root, 0o711);
    expect((await rig.done(`cat ${folder}/file`, { mounts: [folder] })).stdout).to.equal('text');
  });

  it("do not redirect the files that are put in a task's home", async () => {
    const target = join(rig.root, 'target');
    launchWith({ homeFiles: { '.key': 'made up' } });
    const first = await rig.start(`cat ~/.key; ln -sf ${target} ~/.key`);
    expect((await first.end()).stdout).to.equal('made up');
    const again = await rig.start('cat ~/.key', {}, first.task);
    expect((await again.end()).stdout).to.equal('made up');
    expect(fs.existsSync(target)).to.equal(false);
  });
});
