import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { describeBothWays, failure, put, Rig } from '../sandbox/rig.ts';
import { sh } from './git.ts';

const MANY = Object.fromEntries(Array.from({ length: 210 }, (_, n) => [`d/${n}`, `${n}\n`]));

describeBothWays('a large view that is not yet on disk', (isolated) => {
  let rig: Rig;
  let folder: string;
  beforeEach(() => {
    rig = new Rig(isolated);
    folder = rig.folder(MANY);
  });
  afterEach(() => rig.close());
  const marks = () => sh(rig.home.root, 'find views -name unflushed');

  it("is flushed before a task's changes are saved, with its files' modes and times", async () => {
    sh(folder, "chmod 751 d/7; touch -d '2001-02-03 04:05:06.789123456' d/7");
    const look = "stat -c '%a %.9Y %s' d/7";
    const task = await rig.done(`${look}; echo more >> d/8`, { folder });
    expect(task.stdout.trim()).to.equal(sh(folder, look));
    expect(marks()).to.equal('');
  });

  it('is never used after a power cut, and its task starts on a new one', async () => {
    const { task, end } = await rig.start('touch early', { folder });
    await end();
    await rig.files.flushView(task.id);
    await rig.sandbox.release(task.id);
    const layer = join(rig.home.root, sh(rig.home.root, 'echo views/*/1'));
    put(layer, { unflushed: 'an earlier boot', 'tree/layer/d/7': '' });
    rig.boot(isolated);
    expect((await failure(rig.files.diff(task))).message).to.match(/never reached the disk/);
    expect((await rig.done('cat d/7', { folder })).stdout).to.equal('7\n');
    const resumed = await (await rig.start('cat d/7; echo new > d/7', {}, task)).finish();
    expect(resumed.stdout).to.equal('7\n');
    await rig.files.keep(resumed);
    expect(fs.readFileSync(join(folder, 'd/7'), 'utf8')).to.equal('new\n');
  });
});
