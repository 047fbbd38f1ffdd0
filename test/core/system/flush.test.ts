import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import { eachName } from '../../../core/system/files.ts';
import { flushTrees } from '../../../core/system/flush.ts';
import { faultyDisk } from '../sandbox/disk/disks.ts';
import { describeAsRoot, put, Rig } from '../sandbox/rig.ts';

describeAsRoot('flushing trees', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(false);
  });
  afterEach(() => rig.close());

  it('reaches every name on a file system that lists no types', () => {
    const [image, top] = [join(rig.root, 'image'), put(join(rig.root, 'top'), {})];
    execFileSync('mkfs.ext4', ['-q', '-O', '^filetype', image, '8m'], { stdio: 'ignore' });
    execFileSync('mount', ['-o', 'loop', image, top]);
    rig.cleanups.push(() => execFileSync('umount', [top]));
    const tree = put(join(top, 'tree'), { 'über/ü': '' });
    flushTrees(tree);
    expect([...eachName(tree)]).to.eql([Buffer.from('über').toString('latin1')]);
  });

  for (const count of [3, 600]) {
    it(`tells of a write that failed among ${count} files`, () => {
      const disk = faultyDisk(rig);
      const names = Array.from({ length: count }, (_, n) => [`deep/${n}`, 'x']);
      const tree = put(join(rig.home.root, 'tree'), Object.fromEntries(names));
      flushTrees(tree, join(rig.home.root, 'missing'));
      put(tree, { 'deep/late': Buffer.alloc(3_000_000, 1) });
      disk.fail();
      expect(() => flushTrees(tree)).to.throw(/ENOSPC|EIO|EROFS/);
    });
  }
});
