import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { needsRoot } from '../../support.ts';

const sourceOf = (path) => JSON.stringify(new URL(`../../../core/${path}`, import.meta.url).href);

/** Each `spawn` holds the main thread until a pipe closes, which a worker that is being started may have inherited. */
const CORE = `
import { spawn } from 'node:child_process';
import { TaskWatch } from ${sourceOf('sandbox/watch/index.ts')};
import { adopt } from ${sourceOf('system/spawn.ts')};
const busy = setInterval(() => { for (let n = 0; n < 4; n++) spawn('true', { stdio: 'ignore' }); }, 1);
for (let n = 0; n < 15; n++) {
  const watch = new TaskWatch({ command: ['task'] });
  const options = { env: {}, stdio: [0, 1, 2], ownSession: true };
  await adopt(await watch.spawn(['true', 'task'], options, { holder: process.pid, uid: 65534, env: {} })).ended;
  watch.close();
}
clearInterval(busy);
console.log('all started');`;

describe('starting a watched worker', () => {
  needsRoot('a seccomp listener');

  it('never deadlocks with a main thread that is starting a process of its own', async function () {
    this.timeout(40_000);
    const args = ['--import=tsx', '--input-type=module', '-e', CORE];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 30_000, killSignal: 'SIGKILL' });
    expect(stdout).to.equal('all started\n');
  });
});
