import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'chai';
import { startBox, until } from '../../../../../core/clients/testing/index.ts';
import { folders, isRoot } from '../../../../support.ts';

const isAlive = (pid) => existsSync(`/proc/${pid}/cwd`);
const messageOf = (promise) =>
  promise.then(
    () => 'It resolved.',
    ({ message }) => message,
  );

function descendants(pid) {
  const lists = readdirSync(`/proc/${pid}/task`).map((id) => readFileSync(`/proc/${pid}/task/${id}/children`, 'utf8'));
  return (lists.join(' ').match(/\d+/g) ?? []).flatMap((child) => [child, ...descendants(child)]);
}

describe('the test kit', () => {
  const makeFolder = folders();
  let folder: string;
  beforeEach(() => {
    folder = makeFolder();
  });

  it('has no TCP port, and closes twice with nothing left', async () => {
    const box = await startBox();
    const { brokerPid } = await (await box.spawn()).now();
    const { url, pid } = (await box.api('GET', '/api/status')).json;
    await box.close();
    await box.close();
    expect(url).to.equal(undefined);
    expect([existsSync(box.home), isAlive(pid), isAlive(brokerPid)]).to.eql([false, false, false]);
  });

  it("runs a relative script, and gives a task's output and files", async () => {
    await using box = await startBox({ isolated: isRoot });
    const script = relative('.', join(folder, 'agent.sh'));
    writeFileSync(script, '#!/bin/sh\necho "got $1" | tee made.txt', { mode: 0o755 });
    for (const command of [[script], ['sh', '-e', script]]) {
      const task = await box.spawn({ command: [...command, 'package.json'] });
      await task.waitForState('done');
      expect(await task.output()).to.equal('got package.json\n');
    }
    if (!isRoot) return;
    const task = await box.spawn({ command: ['./agent.sh', 'it'], folder });
    await task.waitForState('done');
    expect((await task.diff()).map(({ path, change }) => [path, change])).to.eql([['made.txt', 'added']]);
    expect(await task.keep()).to.include({ keep: 'kept' });
    expect(readFileSync(join(folder, 'made.txt'), 'utf8')).to.equal('got it\n');
  });

  it('closes at the end of an `await using` block, and leaves a home that it was given', async () => {
    let pid: number | undefined;
    {
      await using box = await startBox({ home: folder });
      pid = box.pid;
    }
    expect(isAlive(pid)).to.equal(false);
    expect(readdirSync(folder)).to.include('log.jsonl');
  });

  it('says why a core did not start', async () => {
    expect(await messageOf(startBox({ apps: ['./no-such-app.mjs'] }))).to.match(/did not start.*no-such-app/s);
  });

  it('says what a wait was for, and does not wait for a state that cannot come', async () => {
    await using box = await startBox();
    const task = await box.fake('fail out of ideas');
    expect(await messageOf(task.waitForState('done'))).to.match(/is failed, not done.*out of ideas/);
    expect(await messageOf(task.waitForEvent({ type: 'cost' }, 20))).to.include('{"type":"cost"}');
  });

  describe('in a test process that is killed', () => {
    /** Resolves once the script has printed. Its temporary folder is ours, and its own settings name another box. */
    async function runUntilItPrints(script) {
      const env = { ...process.env, TMPDIR: folder, BOX_HOME: join(folder, 'real'), BOX_VAULT: join(folder, 'vault') };
      const args = ['--input-type=module', '-e', `import { startBox } from 'boxlog/testing'; ${script}`];
      const child = spawn(process.execPath, args, { env, detached: true, stdio: ['ignore', 'pipe', 'inherit'] });
      await once(child.stdout, 'readable');
      expect(child.stdout.read(), 'the script ended before it printed').not.to.equal(null);
      return child;
    }

    async function expectNothingLeft(child, signal) {
      const processes = descendants(child.pid);
      expect(readdirSync(folder)).to.have.length(1);
      process.kill(-child.pid, signal);
      await until('its processes to end', () => !processes.some(isAlive));
      expect(readdirSync(folder)).to.eql([]);
    }

    for (const [signal, isolated] of [
      ['SIGKILL', false],
      ['SIGINT', false],
      ['SIGKILL', true],
    ]) {
      it(`leaves no process and no file after ${signal}${isolated ? ', with isolation (needs root)' : ''}`, async function () {
        if (isolated && !isRoot) this.skip();
        const child = await runUntilItPrints(`
          const box = await startBox({ isolated: ${isolated}, vault: { A_KEY: 'twelve chars' } });
          const task = await box.fake(['say up', 'sleep 600']);
          await task.waitForEvent({ text: 'up' });
          console.log('ready');`);
        await expectNothingLeft(child, signal);
      });
    }

    it('leaves nothing of a box that was still starting', async () => {
      await expectNothingLeft(await runUntilItPrints(`startBox(); console.log('starting');`), 'SIGKILL');
    });
  });
});
