import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { needsRoot } from '../../../support.ts';

const sourceOf = (path) => JSON.stringify(new URL(`../../../../core/${path}`, import.meta.url).href);

/** Waits for a socket's end on the main thread, as Node does to start a process, just as a worker is being started. */
const CORE = `
import { closeSync, readSync } from 'node:fs';
import { TaskWatch } from ${sourceOf('sandbox/watch/index.ts')};
import { socketPair } from ${sourceOf('system/libc.ts')};
import { adopt } from ${sourceOf('system/spawn.ts')};
const [near, far] = socketPair();
const watch = new TaskWatch({ command: ['task'], observer: { wantsPrograms: true, watchBegan() {} } });
await new Promise((ready) => setTimeout(ready, 500));
const options = { env: {}, stdio: [0, 1, 2], ownSession: true };
const started = watch.spawn(['true', 'task'], options, { holder: process.pid, uid: 65534, env: {} });
await Promise.resolve();
// The main thread is busy for long enough that the starter gets as far as it can.
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
closeSync(far);
readSync(near, Buffer.alloc(1));
console.log('exit', (await adopt(await started).ended).code);
watch.close();`;

describe('starting a watched worker', () => {
  needsRoot('a seccomp listener');

  it('never deadlocks with a main thread that is starting a process of its own', async function () {
    this.timeout(15_000);
    const args = ['--import=tsx', '--input-type=module', '-e', CORE];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 10_000, killSignal: 'SIGKILL' });
    expect(stdout).to.equal('exit 0\n');
  });
});
