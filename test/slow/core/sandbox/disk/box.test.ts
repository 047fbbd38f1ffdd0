import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { LoopDisk } from '../../../../../scripts/torture/disks.ts';
import { MIB } from '../../../../../shared/limits.ts';
import { boxes, cleanups, expectRefusal, folders, needsRoot, ok, until } from '../../../../support.ts';

describe('a confined task on a disk in trouble', () => {
  needsRoot('mounting a loop device');
  const { start } = boxes();
  const defer = cleanups();
  const folder = folders();

  async function boxOnLoopDisk() {
    const disk = new LoopDisk(folder(), 200 * MIB);
    defer(() => disk.unmount());
    return { disk, box: await start({ home: disk.path, isolated: true }) };
  }

  it('is done, with its files, if it was finished while the disk was full', async () => {
    const { disk, box } = await boxOnLoopDisk();
    const script = 'echo kept > file; echo wrote; sleep 600';
    const task = await box.spawn({ folder: folder(), command: ['sh', '-c', script] });
    await until('the file', async () => ok(await box.api('GET', `/api/tasks/${task.id}/output`)).output);
    disk.fill();
    expectRefusal(await box.api('POST', `/api/tasks/${task.id}/finish`, { ok: true }), 507, /in force/);
    disk.free();
    const { state, error } = await task.ended();
    expect(state, error).to.equal('done');
    expect((await box.cli(['diff', task.id])).stdout).to.include('+kept');
  });

  it('ends `boxlog run` with an error once the disk has gone read-only', async () => {
    const { disk, box } = await boxOnLoopDisk();
    const script = 'boxlog step begun; until false; do date > file; boxlog step more; done';
    const running = box.cli(['run', '--', 'timeout', '60', 'sh', '-c', script]);
    await until('a step', async () => (await box.events({ type: 'task.step' })).length > 0);
    // As ext4 does by itself when it finds an error.
    execFileSync('mount', ['-o', 'remount,abort', disk.path]);
    const { code, stderr } = await running;
    expect(code).not.to.equal(0);
    expect(stderr).to.match(/The core stopped while task \w+ was running/);
    expect(box.output).to.match(/read-only|fsync of the log failed|could not be cut off/);
  });
});
