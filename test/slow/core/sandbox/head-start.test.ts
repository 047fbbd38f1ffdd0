import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startBox, type TestBox, until } from '../../../../core/clients/testing/index.ts';
import { removeTrees } from '../../../../core/system/files.ts';
import { describeAsRoot, put } from '../../../core/sandbox/rig.ts';

describeAsRoot("what is made ahead of a task's start", () => {
  let box: TestBox;
  let bin: string;
  beforeEach(async () => {
    bin = join(fs.realpathSync(fs.mkdtempSync('/var/tmp/tools-')), 'bin');
    fs.mkdirSync(bin);
    put(bin, { tool: '#!/bin/sh\nAPI_KEY=made-up-key-7731-fern\necho "got $API_KEY"\n' });
    box = await startBox({ isolated: true });
  });
  afterEach(async () => {
    await box.close();
    removeTrees(join(bin, '..'));
  });

  /** The core's descriptors for copies of the toolchain. */
  const looseMounts = () =>
    fs.readdirSync(`/proc/${box.pid}/fd`).filter((fd) => fs.existsSync(`/proc/${box.pid}/fd/${fd}/tool`));

  it('hides keys from tasks that got a head start and from those that did not, and leaves nothing', async () => {
    const script = `sh ${bin}/tool | grep '^got' | grep -v fern && ! ls /copy-0 /dev/part-0`;
    const start = () => box.spawn({ command: ['sh', '-c', script], toolchains: [bin] });
    const tasks = await Promise.all(Array.from({ length: 6 }, start));
    for (const task of tasks) expect(await task.ended()).to.include({ state: 'done' });
    const blanks = () => tasks.filter(({ id }) => fs.existsSync(join(box.home, 'tasks', id, 'blank.img')));
    await until('no image or copy to be left', () => blanks().length + looseMounts().length === 0);
  });
});
