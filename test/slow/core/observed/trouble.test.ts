import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { leaveRoom } from '../../../core/faults.ts';
import { repeat, run, sh, WAIT_FOR_GO } from '../../../core/observed/rig.ts';
import { boxes, needsRoot, until } from '../../../support.ts';

const go = (box, task) => writeFileSync(join(box.home, 'tasks', task.id, 'go'), '');

describe('a watch in trouble', () => {
  needsRoot('watching a task');
  const { start } = boxes();

  it('holds the task while the disk is full, and then records every program', async () => {
    const box = await start({ isolated: true });
    const task = await box.spawn({ command: sh(`${WAIT_FOR_GO}; ${repeat(400, '/bin/true $i')}; boxlog step after`) });
    await task.waitForEvent({ type: 'exec' });
    const makeRoom = leaveRoom(box, 0);
    go(box, task);
    const waiting = () => readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && isHeld(pid, task.id));
    const held = await until('a process to be held', async () => {
      const [pid] = waiting();
      await task.now();
      return (await task.post('/step', { text: 'x' })).status === 507 && pid && waiting()[0] === pid && pid;
    });
    expect(await task.events('exec')).to.have.length(1);
    expect(isHeld(held, task.id)).to.equal(true);
    makeRoom();
    await task.waitForState('done');
    const counted = (await task.events('exec')).slice(1).map(({ argv }) => Number(argv[1]));
    expect(counted).to.eql(Array.from({ length: 400 }, (_, n) => n + 1));
  });

  it('stops its tasks if the watcher dies, and starts another for the next', async () => {
    const env = { NODE_OPTIONS: `--require "${join(import.meta.dirname, 'ending-watcher.cjs')}"` };
    const box = await start({ isolated: true, env });
    const task = await box.spawn({ command: sh(`${WAIT_FOR_GO}; while :; do /bin/echo ran || :; done`) });
    await task.waitForEvent({ type: 'exec' });
    process.kill(box.pid, 'SIGUSR2');
    await until('the signal', () => box.output.includes('the watcher is ending'));
    go(box, task);
    expect((await task.ended()).error).to.match(/can no longer see what it does/);
    expect((await box.api('GET', `/api/tasks/${task.id}/output`)).json.output).not.to.include('ran');
    expect((await run(box, ['true', 'again'])).of('exec').map(({ argv }) => argv)).to.eql([['true', 'again']]);
  });
});

/** Whether this is a process of the task that waits for the watcher. */
function isHeld(pid, task) {
  try {
    const read = (name) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
    return read('cgroup').includes(task) && read('wchan').includes('seccomp');
  } catch {
    return false;
  }
}
