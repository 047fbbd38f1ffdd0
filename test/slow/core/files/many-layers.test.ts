import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { layoutIn } from '../../../../core/files/layout.ts';
import { seal } from '../../../../core/files/seal.ts';
import { openView } from '../../../../core/files/view/open.ts';
import { readView } from '../../../../core/files/view/view.ts';
import { makeCopy } from '../../../../core/files/view/working.ts';
import { describeBothWays, Rig } from '../../../core/sandbox/rig.ts';

describeBothWays('many layers', (isolated) => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(isolated, 'a, b:c');
  });
  afterEach(() => rig.close());

  it('take many tasks at once', async () => {
    const w = rig.workspace();
    await Promise.all(Array.from({ length: 30 }, (_, n) => rig.done(`touch ${n}`, w)));
    expect((await rig.done('ls | wc -l', w)).stdout).to.equal('30\n');
  });

  it('work past the 500 that an overlay takes', async () => {
    const w = rig.workspace({ count: '', early: '' });
    await rig.done('rm early', w);
    // Written without running a task, which would take a minute.
    const empty = rig.folder({}, 'empty');
    for (let n = 1; n <= 520; n++) {
      const layout = layoutIn(rig.home, `t${n}`);
      openView(layout, { subject: { base: empty, closed: [], hide: [] } });
      makeCopy(layout, readView(layout));
      for (const name of ['count', `file${n}`]) fs.writeFileSync(join(layout.work, name), String(n));
      seal(layout);
      rig.records.push({ id: layout.id, state: 'done', spec: w, layers: [] });
    }
    const task = await rig.done('test ! -e early; ls | wc -l; cat count; echo more >> file1', w);
    expect(task.stdout).to.equal('521\n520');
    expect(await rig.files.diff(task)).to.deep.equal([{ path: 'file1', change: 'modified' }]);
  }).timeout(120_000);
});
